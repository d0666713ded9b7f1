//go:build unix

package fsguard

import (
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
)

// RecreateNoFollow replaces path with an empty private file, and opens it for appending. It follows no symlink.
func RecreateNoFollow(path string) (*os.File, error) {
	directory, err := nofollow.Open(filepath.Dir(path), unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: err}
	}
	defer unix.Close(directory)
	_ = unix.Unlinkat(directory, filepath.Base(path), 0) // O_EXCL reports a failure
	const flags = unix.O_WRONLY | unix.O_APPEND | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
	fd, err := unix.Openat(directory, filepath.Base(path), flags, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}
