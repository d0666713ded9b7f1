//go:build unix

package hardlink

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/sluice/sluice/policy/lockwait"
)

// heartbeatsPerTimeout is how often the holder sets the lock file's mtime within a waiter's timeout.
const heartbeatsPerTimeout = 10

// lockCopying excludes the copying of this user's other runs. The lock is not per project, because the root of one
// run can contain that of another. Copying can take minutes, so the wait fails only after timeout without a heartbeat.
func lockCopying(ctx context.Context, path string, timeout time.Duration) (unlock func(), err error) {
	err = os.MkdirAll(filepath.Dir(path), 0o700)
	if err != nil {
		return nil, err
	}
	lock := flock.New(path)
	for {
		previous := readMarker(path)
		err = lockwait.Acquire(ctx, path, timeout, lock.TryLock)
		if err == nil {
			break
		}
		_, isTimeout := errors.AsType[*lockwait.TimeoutError](err)
		if !isTimeout || readMarker(path).ctime == previous.ctime {
			return nil, err
		}
	}
	stop := make(chan struct{})
	go sendHeartbeats(path, timeout/heartbeatsPerTimeout, stop)
	return func() {
		close(stop)
		lock.Close()
	}, nil
}

func sendHeartbeats(path string, interval time.Duration, stop <-chan struct{}) {
	for {
		_ = os.Chtimes(path, time.Time{}, time.Now()) // without it, a waiter times out
		select {
		case <-stop:
			return
		case <-time.After(interval):
		}
	}
}
