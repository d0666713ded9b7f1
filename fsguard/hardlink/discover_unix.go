//go:build unix

package hardlink

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/replace"
	"github.com/sluice/sluice/policy/pathutil"
)

// A directory is recorded if it leads to a manifest or to an install directory. These constants bound the others,
// since each costs one stat call on every launch.
const (
	// shallowDirectoryCount is the total up to which directories are recorded breadth-first.
	shallowDirectoryCount = 16
	// topLevelDirectoryCount is that total for the direct subdirectories of the root.
	topLevelDirectoryCount = 32
	// newDirectoryCount is how many new subdirectories of a changed directory are recorded beyond that total.
	newDirectoryCount = 8
)

// isGone reports whether err means that a path is no longer the file or directory that was listed.
func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// isInaccessible reports whether err means that no process of this user can list a directory by its path.
func isInaccessible(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENAMETOOLONG) || errors.Is(err, unix.ENOTCONN)
}

// listDirectory returns the open directory at path, which the caller must close, and its entries.
func listDirectory(path string) (*os.File, []fs.DirEntry, error) {
	directory, err := replace.OpenDirectory(path)
	if err != nil {
		return nil, nil, err
	}
	entries, err := directory.ReadDir(0)
	if err != nil {
		directory.Close()
		return nil, nil, err
	}
	return directory, entries, nil
}

// discovery updates a record's list of install directories. It reads directories only.
type discovery struct {
	*record
	root     string
	progress *progress
	// visited has the state of each ordinary directory from before it was listed. Install directories have
	// markers of their own, and a Git directory changes with every commit, so neither is ordinary.
	visited map[string]marker
}

// refresh searches the recorded directories that have changed, and reports whether there were any.
func (d *discovery) refresh(ctx context.Context) (bool, error) {
	var changed []marker
	for _, directory := range d.directories {
		if !directory.isCurrent() {
			changed = append(changed, directory)
		}
	}
	for _, previous := range changed {
		err := d.searchChanged(ctx, previous)
		if err != nil {
			return false, err
		}
	}
	return len(changed) > 0, nil
}

// searchChanged searches the subdirectories that can have appeared since the state previous.
func (d *discovery) searchChanged(ctx context.Context, previous marker) error {
	delete(d.directories, previous.path)
	children, err := d.visit(previous.path)
	if err != nil {
		return err
	}
	current, isOrdinary := d.visited[previous.path]
	if isOrdinary && current.inode == 0 {
		maps.DeleteFunc(d.installs, func(path string, _ *install) bool { return pathutil.Within(path, previous.path) })
		return nil
	}
	d.recordDirectory(previous.path)
	var added []string
	for _, child := range children {
		_, isRecorded := d.directories[child]
		if isRecorded {
			continue
		}
		// Both mkdir and rename set the child's ctime.
		if current.inode != previous.inode || readMarker(child).ctime >= previous.ctime {
			added = append(added, child)
		}
	}
	return d.search(ctx, added)
}

// search visits the trees at roots breadth-first.
func (d *discovery) search(ctx context.Context, roots []string) error {
	queue := roots
	for index := 0; index < len(queue); index++ {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		children, err := d.visit(queue[index])
		if err != nil {
			return err
		}
		limit := shallowDirectoryCount
		if filepath.Dir(queue[index]) == d.root {
			limit = topLevelDirectoryCount
		}
		if index < min(len(roots), newDirectoryCount) || len(d.directories) < limit {
			d.recordDirectory(queue[index])
		}
		queue = append(queue, children...)
	}
	return nil
}

// recordDirectory records path and its ancestors, as far as they are ordinary directories that were visited.
func (d *discovery) recordDirectory(path string) {
	for ancestor := range pathutil.Ancestors(path) {
		state, isOrdinary := d.visited[ancestor]
		_, isRecorded := d.directories[ancestor]
		if isOrdinary && !isRecorded {
			d.directories[ancestor] = state
		}
	}
}

// visit classifies the directory at path, and returns the subdirectories that remain to be searched.
func (d *discovery) visit(path string) ([]string, error) {
	d.progress.addScanned(1)
	d.visited[path] = readMarker(path)
	directory, entries, err := listDirectory(path)
	if isGone(err) || isInaccessible(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	directory.Close()
	if isGitDirectory(entries) {
		delete(d.visited, path)
		return d.visitGitDirectory(path), nil
	}
	rule := matchRule(path, entries)
	if rule == nil {
		delete(d.installs, path)
	} else {
		d.addInstall(path, rule)
	}
	// A project can be its own virtual environment, and then still has other install directories.
	if hasEntry(entries, manifestNames...) && !hasInstallName(path) {
		d.recordDirectory(path)
	} else if rule != nil {
		delete(d.visited, path)
		return nil, nil
	}
	var children []string
	for _, entry := range entries {
		if entry.IsDir() {
			children = append(children, filepath.Join(path, entry.Name()))
		}
	}
	return children, nil
}

// visitGitDirectory returns the directories that hold the Git directories of submodules.
func (d *discovery) visitGitDirectory(path string) []string {
	for _, rule := range installRules {
		if rule.isGitData() {
			d.addInstall(filepath.Join(path, rule.gitSubdirectory), rule)
		}
	}
	// The modules directory is recorded even while it does not exist, since its parent is not recorded.
	modules := filepath.Join(path, "modules")
	d.visited[modules] = readMarker(modules)
	d.recordDirectory(modules)
	children := []string{modules}
	worktrees, _ := os.ReadDir(filepath.Join(path, "worktrees")) // most repositories have none
	for _, worktree := range worktrees {
		worktreeModules := filepath.Join(path, "worktrees", worktree.Name(), "modules")
		if readMarker(worktreeModules).inode != 0 {
			children = append(children, worktreeModules)
		}
	}
	return children
}

func (d *discovery) addInstall(path string, rule *installRule) {
	d.recordDirectory(filepath.Dir(path))
	known := d.installs[path]
	if known == nil || known.rule != rule {
		d.installs[path] = &install{path: path, rule: rule}
	}
}
