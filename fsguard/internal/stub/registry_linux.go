package stub

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/diskspace"
	"github.com/sluice/sluice/fsguard/internal/filelock"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

const recordFormat = "%q %t %q\n"

// Registry keeps track of the stubs that one run uses. Removing one detaches
// the mounts on it in every sandbox, so only the last user may. Each run lists its
// stubs in a record that it keeps locked; the kernel drops the lock if the
// run is killed, and the next run to end takes over what the record lists.
type Registry struct {
	dir    string
	lock   *os.File        // dir, locked while records are read or written
	known  map[string]stub // every run's, read under lock
	record *os.File
}

// NewRegistry returns a registry whose records are in dir.
func NewRegistry(dir string) *Registry { return &Registry{dir: dir} }

// GetRecordsDir returns the directory of all runs' records.
func GetRecordsDir(host *hostenv.Host) string { return filepath.Join(host.StateDir(), "runs") }

// ListPaths returns the stubs that any run has recorded.
func ListPaths(host *hostenv.Host) map[string]bool {
	r := NewRegistry(GetRecordsDir(host))
	defer r.Unlock()
	records, _ := r.readRecords() // the directory exists only after a run has needed a stub
	paths := map[string]bool{}
	for _, stubs := range records {
		for _, s := range stubs {
			paths[s.path] = paths[s.path] || s.content == ""
		}
	}
	return paths
}

// LockFile returns this run's record, or nil if it uses no stub.
func (r *Registry) LockFile() *os.File { return r.record }

// LookUp reports whether path is a stub of any run, and whether that is a file. It follows a call to Acquire.
func (r *Registry) LookUp(path string) (isStub, isFile bool) {
	found, isStub := r.known[path]
	return isStub, found.isFile
}

// Unlock lets other runs continue after the calls to Acquire.
func (r *Registry) Unlock() {
	if r.lock != nil {
		r.lock.Close()
		r.lock = nil
	}
}

// readRecords locks the directory and reads each record in it.
func (r *Registry) readRecords() (map[string][]stub, error) {
	var err error
	r.lock, err = filelock.Open(r.dir, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	paths, err := diskspace.ListRecords(r.dir)
	records := map[string][]stub{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		records[path] = nil
		for line := range strings.Lines(string(data)) {
			var s stub
			if _, err := fmt.Sscanf(line, recordFormat, &s.path, &s.isFile, &s.content); err == nil {
				records[path] = append(records[path], s)
			}
		}
	}
	return records, err
}

// Acquire makes sure that path exists until release. If the command could not
// create the path either, it returns instead the path that stands in the way.
func (r *Registry) Acquire(path string, kind pathrule.Placeholder) (blocker string, err error) {
	if r.known == nil {
		if err := os.MkdirAll(r.dir, 0o700); err != nil {
			return "", err
		}
		records, err := r.readRecords()
		if err != nil {
			return "", err
		}
		r.known = map[string]stub{}
		for _, s := range slices.Concat(slices.Collect(maps.Values(records))...) {
			r.known[s.key()] = s
		}
	}
	var missing []string
	var existing fs.FileInfo
	for dir := range pathutil.Ancestors(path) {
		if existing == nil {
			existing, _ = os.Lstat(dir)
			if existing == nil {
				missing = append(missing, dir)
				continue
			}
			blocker = dir
		}
		if s, ok := r.known[dir]; ok {
			err = errors.Join(err, r.appendToRecord(s))
		}
	}
	if err != nil || len(missing) == 0 {
		return "", err
	}
	if existing.Mode()&fs.ModeSymlink != 0 {
		return "", fmt.Errorf("%s is a symlink that cannot be followed", blocker)
	}
	// The command could open up a directory of its own with chmod, but not another user's.
	accessErr := unix.Access(blocker, unix.W_OK|unix.X_OK)
	hasOtherOwner := int(existing.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()
	if !existing.IsDir() || errors.Is(accessErr, unix.EROFS) || (accessErr != nil && hasOtherOwner) {
		return blocker, nil
	}
	for _, dir := range slices.Backward(missing) {
		s := stub{path: dir, isFile: dir == path && kind == pathrule.FilePlaceholder}
		err := r.createStub(s)
		if diskspace.IsExhausted(err) && !s.isFile {
			// Unlike a directory, an empty file needs no data block. As an ancestor of path, it is a blocker.
			s.isFile = true
			err = r.createStub(s)
			if err == nil && dir != path {
				return dir, nil
			}
		}
		if err != nil {
			return "", err
		}
	}
	return "", nil
}

func (r *Registry) createStub(s stub) error {
	if err := r.appendToRecord(s); err != nil {
		return err
	}
	if err := s.withParentDir(s.create); err != nil {
		return fmt.Errorf("make a stub at %s: %w", s.path, err)
	}
	return nil
}

// ExcludeFromGit adds pattern to Git's excludeFile until release, so that a file stub is not listed or committed.
func (r *Registry) ExcludeFromGit(excludeFile, pattern string) error {
	s := stub{path: excludeFile, isFile: true, content: "\n# A mount-point stub of sluice:\n" + pattern + "\n"}
	if err := r.appendToRecord(s); err != nil {
		return err
	}
	_ = s.editText(func(text string) string { // a repository need not have the file
		if strings.Contains(text, s.content) {
			return text
		}
		return text + s.content
	})
	return nil
}

// appendToRecord records a stub. It comes before the stub is made, so that a kill in between leaves nothing.
func (r *Registry) appendToRecord(s stub) (err error) {
	if r.record == nil {
		r.record, err = r.createRecord()
		if err != nil {
			return err
		}
		if err := unix.Flock(int(r.record.Fd()), unix.LOCK_EX); err != nil {
			return os.NewSyscallError("flock", err)
		}
	}
	r.known[s.key()] = s
	_, err = fmt.Fprintf(r.record, recordFormat, s.path, s.isFile, s.content)
	return err
}

// createRecord creates an empty record, in memory if r.dir is full.
func (r *Registry) createRecord() (*os.File, error) {
	if !diskspace.NeedsMemory(r.dir) {
		return os.CreateTemp(r.dir, "")
	}
	record, err := os.CreateTemp(diskspace.MemoryDir, "sluice")
	if err != nil {
		return nil, err
	}
	if err := diskspace.LinkRecord(record.Name(), r.dir); err != nil {
		return nil, errors.Join(err, record.Close(), os.Remove(record.Name()))
	}
	return record, nil
}

// Release removes the stubs of this run and of dead ones, except those that a live run uses.
func (r *Registry) Release() error {
	defer r.Unlock()
	records, err := r.readRecords()
	if r.record != nil {
		filelock.Release(r.record)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	inUse := map[string]bool{}
	released := map[string]stub{}
	for path, list := range records {
		f, _ := filelock.Open(path, unix.LOCK_EX|unix.LOCK_NB)
		for _, s := range list {
			if f == nil {
				inUse[s.key()] = true
			} else {
				released[s.key()] = s
			}
		}
		if f != nil {
			defer f.Close()
			defer diskspace.RemoveRecord(path)
		}
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(released))) {
		if s := released[path]; !inUse[path] {
			_ = s.withParentDir(s.remove) // one that has been filled or removed is no longer a stub
		}
	}
	return err
}
