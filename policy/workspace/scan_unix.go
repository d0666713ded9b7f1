//go:build unix

package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/policy/pathutil"
)

const (
	// clockTick exceeds the granularity of a kernel's file timestamps.
	clockTick = 20 * time.Millisecond
	// coarseClockTick applies to a file system that stores whole seconds.
	coarseClockTick = 2 * time.Second
	maxScanThreads  = 8
	// maxQueuedDirs bounds the directories that are open and wait for a thread.
	maxQueuedDirs = 32
)

// scanner is one scan. It only reads the index.
type scanner struct {
	ctx       context.Context
	index     *Index
	startTime int64
	// queue has the scans of directories, and pendingDirs counts those that have not finished.
	queue       chan func()
	pendingDirs sync.WaitGroup
	// queuedCount is how many scans were queued. Each of the first few starts a goroutine.
	queuedCount atomic.Int32
	entryCount  atomic.Int64

	mu      sync.Mutex
	changes []Change
	err     error
}

// Scan returns the differences between the index and the file system, sorted by path. It does not apply them.
// In a change, After has no Content, and Before may have the same Status if it was Racy or Provisional.
func (x *Index) Scan(ctx context.Context) ([]Change, error) {
	s := &scanner{ctx: ctx, index: x, startTime: time.Now().UnixNano()}
	s.queue = make(chan func(), maxQueuedDirs)
	if dirty, isComplete := x.watcher.takeDirtyPaths(); isComplete {
		s.scanDirtyPaths(dirty)
	} else {
		for _, root := range x.roots {
			s.scanEntry(unix.AT_FDCWD, "", root.name, root, true)
		}
	}
	s.pendingDirs.Wait()
	close(s.queue)
	if s.err != nil {
		x.Invalidate()
		return nil, s.err
	}
	slices.SortFunc(s.changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return s.changes, nil
}

// scanDirtyPaths examines each path, with everything under it if its value is true.
func (s *scanner) scanDirtyPaths(dirty map[string]bool) {
	covered := map[string]bool{}
	for _, path := range slices.Sorted(maps.Keys(dirty)) {
		isCovered := false
		for ancestor := range pathutil.Ancestors(path) {
			isCovered = isCovered || covered[ancestor]
		}
		parentPath, _ := splitPath(path)
		parent := s.index.findNode(parentPath)
		old := s.index.findNode(path)
		hasParent := parent != nil && parent.Mode.IsDir() && !parent.Has(Omitted)
		if !isCovered && (old != nil || hasParent) {
			covered[path] = s.scanEntry(unix.AT_FDCWD, "", path, old, dirty[path])
		}
	}
}

func (s *scanner) addChange(path string, old *node, after Entry) {
	change := Change{Path: path, After: after}
	if old != nil {
		change.Before = old.Entry
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changes = append(s.changes, change)
}

func (s *scanner) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cmp.Or(s.err, err)
}

func (s *scanner) removeChildren(path string, old *node) {
	if old == nil {
		return
	}
	for _, child := range old.children {
		s.addChange(path+"/"+child.name, child, Entry{})
		s.removeChildren(path+"/"+child.name, child)
	}
}

func convertStatus(stat *unix.Stat_t) Status {
	mode := fs.FileMode(stat.Mode) & fs.ModePerm
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	default: // a socket, a FIFO or a device has no content to index
		return Status{}
	}
	if stat.Mode&unix.S_ISUID != 0 {
		mode |= fs.ModeSetuid
	}
	if stat.Mode&unix.S_ISGID != 0 {
		mode |= fs.ModeSetgid
	}
	if stat.Mode&unix.S_ISVTX != 0 {
		mode |= fs.ModeSticky
	}
	return Status{
		Mode:       mode,
		Size:       stat.Size,
		ModTime:    stat.Mtim.Nano(),
		ChangeTime: stat.Ctim.Nano(),
		Inode:      max(stat.Ino, 1),
	}
}

func readStatus(directoryFD int, name string) (Status, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(directoryFD, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fstatat(directoryFD, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	}
	switch {
	case err == nil:
		return convertStatus(&stat), nil
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
		return Status{}, nil
	}
	return Status{}, err
}

// ReadStatus returns the status of path, or the zero value if it is missing or is a special file.
func ReadStatus(path string) (Status, error) { return readStatus(unix.AT_FDCWD, path) }

func (s *scanner) newEntry(status Status) Entry {
	tick := clockTick
	if status.ChangeTime%int64(time.Second) == 0 {
		tick = coarseClockTick
	}
	if status.Exists() && status.ChangeTime >= s.startTime-int64(tick) {
		return Entry{Status: status, Flags: Racy}
	}
	return Entry{Status: status}
}

// scanEntry compares the entry name in directoryFD with old, which may be nil. Its path is prefix followed by name.
// It reports whether it has also covered everything under that path.
func (s *scanner) scanEntry(directoryFD int, prefix, name string, old *node, isRecursive bool) bool {
	status, err := readStatus(directoryFD, name)
	if err != nil { // the entry keeps its state, and its directory's mode shows the cause
		return true
	}
	var before Entry
	if old != nil {
		before = old.Entry
	}
	isUnchanged := status == before.Status && !before.Has(Racy|Provisional|Unreadable)
	if isUnchanged && (!status.Mode.IsDir() || before.Has(Omitted)) {
		return true
	}
	path := prefix + name
	after := s.newEntry(status)
	isSameDirectory := status.Mode.IsDir() && before.Mode.IsDir() && status.Inode == before.Inode
	action := Include
	if isSameDirectory && before.Has(Omitted) {
		action = Omit
	} else if status.Exists() && !isSameDirectory && !slices.Contains(s.index.roots, old) {
		action = s.index.Options.Select(path, status.Mode.IsDir())
	}
	switch {
	case action == Ignore:
		after = Entry{}
	case action == Omit:
		after.Flags = Omitted
	case isSameDirectory && !isRecursive && status.Mode == before.Mode && !before.Has(Unreadable):
		after.Flags = Racy // its entries are not listed now
		s.addChange(path, old, after)
		return false
	case status.Mode.IsDir():
		s.scanDirectory(directoryFD, name, path, old, after, isUnchanged)
		return true
	}
	s.removeChildren(path, old)
	if before.Exists() || after.Exists() {
		s.addChange(path, old, after)
	}
	return true
}

// scanDirectory examines the entries of a directory, in another goroutine unless the queue is full.
func (s *scanner) scanDirectory(parentFD int, name, path string, old *node, after Entry, isUnchanged bool) {
	isWatched := s.index.watcher != nil
	isDirectory := func(child *node) bool { return child.Mode.IsDir() }
	if isUnchanged && !isWatched && s.index.Options.NamesOnly && !slices.ContainsFunc(old.children, isDirectory) {
		return
	}
	fd, err := unix.Openat(parentFD, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	switch {
	case err == nil:
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ENOMEM):
		s.fail(&fs.PathError{Op: "open", Path: path, Err: err})
		return
	default:
		after.Flags |= Unreadable
		s.addChange(path, old, after)
		return
	}
	scan := func() {
		defer s.pendingDirs.Done()
		if isWatched {
			// An entry that was created before the watch shows only in the directory's status.
			s.index.watcher.addDirectory(fd, path)
			current, _ := readStatus(fd, ".") // after an error the directory is listed
			isUnchanged = isUnchanged && current == after.Status
		}
		if isUnchanged {
			defer unix.Close(fd)
			s.scanKnownEntries(fd, path, old)
			return
		}
		s.addChange(path, old, after)
		s.listEntries(fd, path, old)
	}
	s.pendingDirs.Add(1)
	select {
	case s.queue <- scan:
		if count := int(s.queuedCount.Add(1)); count <= maxScanThreads && count <= runtime.GOMAXPROCS(0) {
			go s.runQueuedScans()
		}
	default:
		scan()
	}
}

func (s *scanner) runQueuedScans() {
	for scan := range s.queue {
		scan()
	}
}

// countEntries reports whether the scan may go on to examine count more entries.
func (s *scanner) countEntries(count int) bool {
	err := s.ctx.Err()
	if limit := s.index.Options.MaxEntries; s.entryCount.Add(int64(count)) > int64(limit) && limit > 0 {
		err = ErrTooManyEntries
	}
	if err != nil {
		s.fail(err)
	}
	return err == nil
}

func (s *scanner) scanKnownEntries(fd int, path string, old *node) {
	if !s.countEntries(len(old.children)) {
		return
	}
	prefix := path + "/"
	for _, child := range old.children {
		if !s.index.Options.NamesOnly || child.Mode.IsDir() {
			s.scanEntry(fd, prefix, child.name, child, true)
		}
	}
}

// listEntries reads the directory fd, and closes it.
func (s *scanner) listEntries(fd int, path string, old *node) {
	directory := os.NewFile(uintptr(fd), path)
	defer directory.Close()
	entries, err := directory.ReadDir(0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.fail(err)
	}
	if !s.countEntries(len(entries)) {
		return
	}
	prefix := path + "/"
	listed := make(map[string]bool, len(entries))
	for _, entry := range entries {
		child := old.getChild(entry.Name())
		isNewFile := child == nil && !entry.IsDir()
		if s.index.Options.NamesOnly && isNewFile && s.index.Options.Select(prefix+entry.Name(), false) == Ignore {
			continue
		}
		listed[entry.Name()] = true
		s.scanEntry(fd, prefix, entry.Name(), child, true)
	}
	if old == nil {
		return
	}
	for _, child := range old.children {
		if !listed[child.name] {
			s.addChange(prefix+child.name, child, Entry{})
			s.removeChildren(prefix+child.name, child)
		}
	}
}
