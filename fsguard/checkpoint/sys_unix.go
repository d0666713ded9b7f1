//go:build unix

package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/filelock"
	"github.com/sluice/sluice/fsguard/internal/nofollow"
)

// tryLock opens path with flags and locks it. It returns nil and no error if another descriptor holds the lock.
func tryLock(path string, flags int) (*os.File, error) {
	fd, err := unix.Open(path, flags|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	var stat unix.Stat_t
	err = errors.Join(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.Fstat(fd, &stat))
	if err == nil && stat.Nlink > 0 {
		return os.NewFile(uintptr(fd), path), nil
	}
	unix.Close(fd)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, nil
	}
	return nil, cmp.Or(err, os.ErrNotExist) // its holder has removed it
}

func releaseLock(file *os.File) { filelock.Release(file) }

// sourceFile is a project's file. Unlike os.File it has no poller registration, which would double the system calls
// for a small file, and its reads never wait if a command has replaced it with a FIFO.
type sourceFile int

// openFile reaches path through no symlink.
func openFile(path string) (sourceFile, error) {
	fd, err := nofollow.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	return sourceFile(fd), err
}

func (f sourceFile) Fd() uintptr { return uintptr(f) }
func (f sourceFile) close()      { unix.Close(int(f)) }

func (f sourceFile) Read(p []byte) (int, error) {
	length, err := unix.Read(int(f), p)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%w: %w", errUnreadable, err)
	case length == 0 && len(p) > 0:
		return 0, io.EOF
	}
	return length, nil
}

func readSymlink(path string) (string, error) {
	directory, err := nofollow.Open(filepath.Dir(path), unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return "", err
	}
	defer unix.Close(directory)
	target := make([]byte, unix.PathMax)
	length, err := unix.Readlinkat(directory, filepath.Base(path), target)
	return string(target[:max(length, 0)]), err
}
