//go:build unix

package diskspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// MemoryDir is a tmpfs of the host. A sandbox has its own in its place.
	MemoryDir = "/dev/shm"
	// minFreeBytes is enough for the records of an ordinary run.
	minFreeBytes = 128 << 10
)

// measureFreeBytes returns the space that this user can allocate in directory, if its file system reports a size.
func measureFreeBytes(directory string) (freeBytes uint64, isKnown bool) {
	var stat unix.Statfs_t
	if unix.Statfs(directory, &stat) != nil || stat.Blocks == 0 {
		return 0, false
	}
	if os.Geteuid() == 0 {
		return stat.Bfree * uint64(stat.Bsize), true
	}
	return stat.Bavail * uint64(stat.Bsize), true
}

// IsExhausted reports whether the cause of err is a full file system or an exceeded quota.
func IsExhausted(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// NeedsMemory reports whether the records that belong in directory must go to [MemoryDir].
func NeedsMemory(directory string) bool {
	freeBytes, isKnown := measureFreeBytes(directory)
	return isKnown && freeBytes < minFreeBytes && unix.Access(MemoryDir, unix.W_OK) == nil
}

// LinkRecord makes record, which is in [MemoryDir], an entry of directory under the same name.
func LinkRecord(record, directory string) error {
	return os.Symlink(record, filepath.Join(directory, filepath.Base(record)))
}

// ListRecords returns the paths of the records in directory. It removes each symlink whose target is missing or
// belongs to another user, who can create that name in [MemoryDir] once the record is gone.
func ListRecords(directory string) ([]string, error) {
	entries, err := os.ReadDir(directory)
	var paths []string
	for _, entry := range entries {
		path := filepath.Join(directory, entry.Name())
		if entry.Type() == fs.ModeSymlink && !hasOwnTarget(path) {
			_ = os.Remove(path) // another run may have removed it
			continue
		}
		paths = append(paths, path)
	}
	return paths, err
}

func hasOwnTarget(link string) bool {
	target, err := os.Readlink(link)
	if err != nil {
		return false
	}
	info, err := os.Lstat(target)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

// RemoveRecord removes the record file at path, and its target if it is a symlink.
func RemoveRecord(path string) {
	if target, err := os.Readlink(path); err == nil {
		_ = os.Remove(target) // it lasts until the host restarts
	}
	_ = os.Remove(path) // the next run tries again
}
