//go:build unix

package pathrule

import (
	"errors"
	"os"
	"testing"

	"github.com/sluice/sluice/policy/pathutil"
)

func TestKnownDirectoryIsNotExaminedUntilCleared(t *testing.T) {
	root := pathutil.Resolve(t.TempDir()).Path
	directory := root + "/directory"
	if err := os.Mkdir(directory, 0o700); err != nil {
		t.Fatal(err)
	}
	knownDirs := map[string]bool{}
	plain := new(RuleSet)
	cached := plain.WithKnownDirectories(knownDirs)
	checkTarget := func(name string, rules *RuleSet, expected string) {
		t.Helper()
		if actual := rules.Decide(directory+"/file", ReadOnly).Path; actual != expected {
			t.Errorf("%s: Path = %q, expected %q", name, actual, expected)
		}
	}
	checkTarget("a directory", cached, directory+"/file")
	if err := errors.Join(os.Remove(directory), os.Symlink("target", directory)); err != nil {
		t.Fatal(err)
	}
	checkTarget("a known directory", cached, directory+"/file")
	checkTarget("the original rules", plain, root+"/target/file")
	clear(knownDirs)
	checkTarget("after clear", cached, root+"/target/file")
	checkTarget("a symlink, which is never known", cached, root+"/target/file")
}
