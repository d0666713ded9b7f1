//go:build unix

package lockwait

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// LockFile is flock(2) with operation. Without LOCK_NB, it waits for at most [Timeout].
func LockFile(file *os.File, operation int) error {
	return Acquire(context.Background(), file.Name(), Timeout, func() (bool, error) {
		err := unix.Flock(int(file.Fd()), operation|unix.LOCK_NB)
		if errors.Is(err, unix.EINTR) || (errors.Is(err, unix.EWOULDBLOCK) && operation&unix.LOCK_NB == 0) {
			return false, nil
		}
		return err == nil, err
	})
}
