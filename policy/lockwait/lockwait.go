// Package lockwait bounds the wait for a file lock that a user's runs share. A stopped process keeps its locks,
// so a blocking call could wait forever.
package lockwait

import (
	"context"
	"fmt"
	"time"
)

const (
	// Timeout suits a lock that is held for milliseconds.
	Timeout = 10 * time.Second

	minRetryInterval = 100 * time.Microsecond
	maxRetryInterval = 5 * time.Millisecond
)

// TimeoutError reports that another process held the lock at Path for all of Timeout.
type TimeoutError struct {
	Path    string
	Timeout time.Duration
}

func (e *TimeoutError) Error() string {
	const format = "another process has kept %s locked for %s: resume or end any stopped sluice process"
	return fmt.Sprintf(format, e.Path, e.Timeout)
}

// Acquire calls tryLock, which must not block, until it takes the lock at path or fails.
// After timeout it returns a [TimeoutError].
func Acquire(ctx context.Context, path string, timeout time.Duration, tryLock func() (bool, error)) error {
	deadline := time.Now().Add(timeout)
	for interval := minRetryInterval; ; interval = min(2*interval, maxRetryInterval) {
		isLocked, err := tryLock()
		switch {
		case isLocked || err != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case time.Now().After(deadline):
			return &TimeoutError{Path: path, Timeout: timeout}
		}
		time.Sleep(interval)
	}
}
