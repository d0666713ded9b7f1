package lockwait

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

func TestAcquireTimesOutUntilTheHolderReleases(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	holder := flock.New(path)
	err := holder.Lock()
	if err != nil {
		t.Fatal(err)
	}
	waiter := flock.New(path)
	defer waiter.Close()
	err = Acquire(t.Context(), path, time.Millisecond, waiter.TryLock)
	timeoutErr, isTimeout := errors.AsType[*TimeoutError](err)
	if !isTimeout || timeoutErr.Path != path {
		t.Fatalf("Acquire of a held lock returned %v, expected a TimeoutError for %s", err, path)
	}
	time.AfterFunc(10*time.Millisecond, func() { holder.Close() })
	err = Acquire(t.Context(), path, Timeout, waiter.TryLock)
	if err != nil || !waiter.Locked() {
		t.Fatalf("Acquire of a released lock returned %v", err)
	}
}
