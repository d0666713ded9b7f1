//go:build unix

package quarantine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/policy/autoexec"
)

// Limits on what is stored of one protected path.
const (
	maxFileBytes     = 16 << 20
	maxSnapshotBytes = 64 << 20
	maxSnapshotFiles = 10_000
)

var errSnapshotTooLarge = fmt.Errorf(
	"it has more than the limit of %d files or %d MiB", maxSnapshotFiles, maxSnapshotBytes>>20)

// snapshot maps the absolute paths of files and symlinks to their state.
type snapshot map[string]Entry

// scanner reads the state of protected paths. It caches directory lookups, so it serves one pass only.
type scanner struct {
	scope *autoexec.Scope
	stats map[string]*unix.Stat_t // nil for a path that does not exist
	// directories are those under a protected path, which must be watched as a whole.
	directories []string
}

func newScanner(scope *autoexec.Scope) *scanner {
	return &scanner{scope: scope, stats: make(map[string]*unix.Stat_t, 64)}
}

// clearCache clears the cache after the file system has changed.
func (s *scanner) clearCache() { clear(s.stats) }

func isDirectory(stat *unix.Stat_t) bool { return stat != nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR }
func isSymlink(stat *unix.Stat_t) bool   { return stat != nil && stat.Mode&unix.S_IFMT == unix.S_IFLNK }

// formatStamp returns text that changes whenever the file does.
func formatStamp(stat *unix.Stat_t) string {
	if stat == nil {
		return "absent"
	}
	return fmt.Sprintf("%d.%d.%d", stat.Ino, stat.Size, stat.Ctim.Nano())
}

func lstat(path string) *unix.Stat_t {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return nil
	}
	return &stat
}

// lookUp returns the status of path, or nil unless all of its ancestors are real directories.
func (s *scanner) lookUp(path string) *unix.Stat_t {
	stat, cached := s.stats[path]
	if cached {
		return stat
	}
	parent := filepath.Dir(path)
	if parent == path || isDirectory(s.lookUp(parent)) {
		stat = lstat(path)
	}
	if isDirectory(stat) && stat.Mode&0o500 != 0o500 && s.scope.IsWritable(path) {
		_ = nofollow.GrantOwnerAccess(path, 0o500) // fails for another user's, which the command cannot change
	}
	s.stats[path] = stat
	return stat
}

// findExistingAncestor returns path or its nearest ancestor that exists.
func (s *scanner) findExistingAncestor(path string) string {
	for s.lookUp(path) == nil {
		path = filepath.Dir(path)
	}
	return path
}

// captureSnapshot returns the files and symlinks at and under protectedPath that the command can write.
// If an ancestor has become a symlink, it returns that instead.
func (s *scanner) captureSnapshot(protectedPath string) (snapshot, error) {
	existing := s.findExistingAncestor(protectedPath)
	if existing != protectedPath {
		if stat := s.lookUp(existing); isSymlink(stat) && s.scope.IsWritable(existing) {
			return snapshot{existing: readEntry(existing, stat)}, nil
		}
		return nil, nil
	}
	entries := snapshot{}
	totalBytes := 0
	for pending := []string{protectedPath}; len(pending) > 0; pending = pending[1:] {
		path := pending[0]
		stat := s.lookUp(path)
		switch {
		case stat == nil || !s.scope.IsWritable(path) || s.scope.IsExempt(path, protectedPath):
		case isDirectory(stat):
			s.directories = append(s.directories, path)
			names, _ := nofollow.ListNames(path) // it was removed meanwhile, or belongs to another user
			for _, name := range names {
				if !isInert(name) {
					pending = append(pending, filepath.Join(path, name))
				}
			}
		default:
			entries[path] = readEntry(path, stat)
			totalBytes += len(entries[path].Content)
		}
		if len(entries)+len(pending) > maxSnapshotFiles || totalBytes > maxSnapshotBytes {
			return nil, errSnapshotTooLarge
		}
	}
	return entries, nil
}

// setAsideSuffix marks an entry that was renamed because it could not be stored.
const setAsideSuffix = ".sluice-quarantined"

// isInert reports whether no program loads a file with this name: Git's sample hooks, and entries set aside.
func isInert(name string) bool {
	extension := filepath.Ext(name)
	return extension == ".sample" || extension == setAsideSuffix
}

// readPath returns the current state of path.
func readPath(path string) Entry { return readEntry(path, lstat(path)) }

func readEntry(path string, stat *unix.Stat_t) Entry {
	if stat == nil {
		return Entry{}
	}
	entry := Entry{Perm: fs.FileMode(stat.Mode & 0o777), changeTime: stat.Ctim.Nano()}
	var err error
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		var target string
		target, err = os.Readlink(path)
		entry.Type = Symlink
		entry.Content = []byte(target)
	case unix.S_IFREG:
		entry.Type = RegularFile
		entry.Content, err = nofollow.ReadFile(path, maxFileBytes)
	default:
		err = errors.ErrUnsupported
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Entry{}
	}
	if err != nil {
		entry.Type = Opaque
		entry.Content = []byte(formatStamp(stat))
	}
	return entry
}

// writeEntry gives path the state entry, atomically.
func writeEntry(path string, entry Entry) error {
	_ = nofollow.GrantOwnerAccess(filepath.Dir(path), 0o700) // the write reports a directory that stays closed
	if entry.Type != Absent && isDirectory(lstat(path)) {
		removeEmptyDirectories(path)
	}
	switch entry.Type {
	case RegularFile:
		return nofollow.ReplaceWithFile(path, entry.Content, entry.Perm)
	case Symlink:
		return nofollow.ReplaceWithSymlink(path, string(entry.Content))
	case Absent, Opaque:
	}
	if err := nofollow.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// removeEmptyDirectories removes directory if it contains nothing but empty directories.
func removeEmptyDirectories(directory string) {
	names, _ := nofollow.ListNames(directory) // fails for anything but a directory
	for _, name := range names {
		removeEmptyDirectories(filepath.Join(directory, name))
	}
	_ = nofollow.RemoveDir(directory) // one that has content stays
}
