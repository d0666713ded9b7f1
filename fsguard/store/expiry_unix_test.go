//go:build unix

package store

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/fsguard/internal/filelock"
)

func TestExpiredProjectsAreEmptiedUnlessLocked(t *testing.T) {
	stateDir := t.TempDir()
	now := time.Now()
	ages := map[string]time.Duration{"recent": Expiry - time.Hour, "expired": Expiry + time.Hour, "locked": 2 * Expiry}
	for name, age := range ages {
		project := filepath.Join(stateDir, "projects", name)
		err := errors.Join(
			os.MkdirAll(project+"/tmp/read-only/child", 0o700),
			os.Chmod(project+"/tmp/read-only", 0o500),
			os.Chtimes(project, now, now.Add(-age)),
		)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = RemoveAll(project) })
	}
	lock, err := filelock.Open(filepath.Join(stateDir, "projects", "locked"), syscall.LOCK_SH)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	deleteExpiredProjects(stateDir, now)
	for name := range ages {
		_, err := os.Stat(filepath.Join(stateDir, "projects", name, "tmp"))
		if expectsKept := name != "expired"; (err == nil) != expectsKept {
			t.Errorf("project %s: got error %v, expected it to be kept: %t", name, err, expectsKept)
		}
	}
}
