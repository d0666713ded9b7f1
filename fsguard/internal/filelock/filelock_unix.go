//go:build unix

package filelock

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/policy/lockwait"
)

// Open opens path and locks it. operation is that of flock(2).
func Open(path string, operation int) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := lockwait.LockFile(file, operation); err != nil {
		file.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return file, nil
}

// Release unlocks file explicitly, since other processes may share the descriptor, and closes it.
func Release(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
	file.Close()
}
