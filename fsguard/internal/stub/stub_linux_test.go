package stub

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/policy/pathrule"
)

func TestReleaseRemovesOnlyUnusedStubs(t *testing.T) {
	for script, expectsKept := range map[string]bool{
		"true":                 false,
		"touch $0; chmod 0 $0": false, // as after SIGKILL during its creation
		"echo content >$0":     true,
		"touch $0":             true,
	} {
		path := filepath.Join(t.TempDir(), "stub")
		registry := NewRegistry(t.TempDir())
		_, err := registry.Acquire(path, pathrule.FilePlaceholder)
		registry.Unlock()
		if err = errors.Join(err, exec.Command("sh", "-ec", script, path).Run(), registry.Release()); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Lstat(path); (err == nil) != expectsKept {
			t.Errorf("%s: got error %v, expected the file to be kept: %t", script, err, expectsKept)
		}
	}
}
