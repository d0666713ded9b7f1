package workspace

import (
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/pathutil"
)

// ErrTooManyEntries is returned by a scan that exceeds [Options.MaxEntries].
var ErrTooManyEntries = errors.New("the project has too many files")

// Action is what a scan does with a new entry.
type Action int

// The actions.
const (
	Include Action = iota
	// Omit indexes a directory without its entries.
	Omit
	Ignore
)

// Options select what an index holds.
type Options struct {
	// Select is asked about each path that is not yet indexed. It is called from several goroutines.
	Select func(path string, isDir bool) Action
	// NamesOnly makes a scan revalidate only directories, so it finds no change to a file but its creation or removal.
	NamesOnly bool
	// MaxEntries bounds the entries that one scan examines. 0 means no bound.
	MaxEntries int
}

// Index is a tree of entries under some root directories. It is not safe for concurrent use.
type Index struct {
	Options Options

	// roots have their absolute paths as names.
	roots   []*node
	watcher *watcher // nil unless the index is watched

	// lastParent is the directory at lastParentPath, which consecutive changes usually share.
	lastParent     *node
	lastParentPath string
}

type node struct {
	name string
	Entry
	children []*node // sorted by name
}

func (n *node) findChild(name string) (index int, isFound bool) {
	if count := len(n.children); count > 0 && n.children[count-1].name < name {
		return count, false
	}
	return slices.BinarySearchFunc(n.children, name, func(child *node, name string) int {
		return strings.Compare(child.name, name)
	})
}

// getChild returns nil if n is nil or has no such child.
func (n *node) getChild(name string) *node {
	if n == nil {
		return nil
	}
	if index, isFound := n.findChild(name); isFound {
		return n.children[index]
	}
	return nil
}

func splitPath(path string) (parent, name string) {
	index := strings.LastIndexByte(path, '/')
	return path[:max(index, 0)], path[index+1:]
}

// Roots returns the directories that the index covers.
func (x *Index) Roots() []string {
	var paths []string
	for _, root := range x.roots {
		paths = append(paths, root.name)
	}
	return paths
}

// SetRoots makes the index cover paths, which are free of symlinks and do not contain each other.
// It keeps the entries of those that it already covers.
func (x *Index) SetRoots(paths []string) {
	var roots []*node
	for _, path := range paths {
		root := x.findNode(path)
		if root == nil || root.name != path {
			root = &node{name: path}
		}
		roots = append(roots, root)
	}
	x.roots = roots
	x.lastParent = nil
	x.Invalidate()
}

func (x *Index) findNode(path string) *node {
	for _, root := range x.roots {
		if !pathutil.Within(path, root.name) {
			continue
		}
		found := root
		for name := range strings.FieldsFuncSeq(path[len(root.name):], func(c rune) bool { return c == '/' }) {
			found = found.getChild(name)
		}
		return found
	}
	return nil
}

// Lookup returns the entry at the absolute path.
func (x *Index) Lookup(path string) Entry {
	if found := x.findNode(path); found != nil {
		return found.Entry
	}
	return Entry{}
}

// Apply stores the new state of each of changes, which are sorted by path.
func (x *Index) Apply(changes []Change) {
	for index := range changes {
		x.ApplyChange(&changes[index])
	}
}

// ApplyChange stores the new state of one path. It does nothing if the path's parent is not an indexed directory.
func (x *Index) ApplyChange(change *Change) {
	if change.After.Has(Provisional) && x.watcher != nil {
		x.watcher.markDirty(change.Path, false)
	}
	parentPath, name := splitPath(change.Path)
	if x.lastParent == nil || x.lastParentPath != parentPath {
		x.lastParent = x.findNode(parentPath)
		x.lastParentPath = parentPath
	}
	parent := x.lastParent
	if parent == nil {
		if root := x.findNode(change.Path); root != nil {
			root.setEntry(&change.After)
		}
		return
	}
	index, isFound := parent.findChild(name)
	switch {
	case isFound && change.After.Exists():
		parent.children[index].setEntry(&change.After)
	case isFound:
		parent.children = slices.Delete(parent.children, index, index+1)
	case change.After.Exists() && parent.Mode.IsDir():
		parent.children = slices.Insert(parent.children, index, &node{name: name, Entry: change.After})
	}
}

func (n *node) setEntry(entry *Entry) {
	n.Entry = *entry
	if !entry.Mode.IsDir() || entry.Has(Omitted) {
		n.children = nil
	}
}

// All yields each path and its entry, a directory before what it contains.
func (x *Index) All() iter.Seq2[string, Entry] {
	return func(yield func(string, Entry) bool) {
		for _, root := range x.roots {
			if root.Exists() && !root.walk(root.name, yield) {
				return
			}
		}
	}
}

func (n *node) walk(path string, yield func(string, Entry) bool) bool {
	if !yield(path, n.Entry) {
		return false
	}
	for _, child := range n.children {
		if !child.walk(path+"/"+child.name, yield) {
			return false
		}
	}
	return true
}

// AppendSnapshot appends the encoding of the changes that turn an empty index with the same roots into x.
func (x *Index) AppendSnapshot(data []byte) []byte {
	var changes []Change
	for path, entry := range x.All() {
		changes = append(changes, Change{Path: path, After: entry})
	}
	return AppendChanges(data, changes)
}

// Watch makes the scans after the next examine only what the kernel has reported as changed. Where that is not
// possible, as on macOS, on a network file system or past the limit on watches, they stay full scans.
func (x *Index) Watch() {
	if x.watcher == nil {
		x.watcher = newWatcher()
	}
}

// Invalidate makes the next scan a full one. Call it if the changes from a scan were not applied.
func (x *Index) Invalidate() {
	if x.watcher != nil {
		x.watcher.isComplete = false
	}
}

// Close stops watching.
func (x *Index) Close() {
	if x.watcher != nil {
		x.watcher.close()
		x.watcher = nil
	}
}
