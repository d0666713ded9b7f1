//go:build unix

package hardlink

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/sluice/sluice/policy/lockwait"
)

func TestLockTimesOutWithoutHeartbeat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	holder := flock.New(path)
	defer holder.Close()
	err := holder.Lock()
	if err != nil {
		t.Fatal(err)
	}
	_, err = lockCopying(t.Context(), path, 10*time.Millisecond)
	_, isTimeout := errors.AsType[*lockwait.TimeoutError](err)
	if !isTimeout {
		t.Fatalf("lockCopying returned %v, expected a TimeoutError", err)
	}
}

func TestLockWaitsForRunningHolder(t *testing.T) {
	const timeout = time.Second
	path := filepath.Join(t.TempDir(), "lock")
	unlockHolder, err := lockCopying(t.Context(), path, timeout)
	if err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(timeout*3/2, unlockHolder)
	unlock, err := lockCopying(t.Context(), path, timeout)
	if err != nil {
		t.Fatal(err)
	}
	unlock()
}
