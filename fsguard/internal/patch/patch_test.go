//go:build unix

package patch

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func generateVersion(random *rand.Rand) *Version {
	fragments := []string{"a\n", "b\n", "\n", "c\r\n", "-- d\n", "++ e\n", "no line end", "\xff", "\x00"}
	modes := []fs.FileMode{0o644, 0o644, 0o755, fs.ModeSymlink | 0o777}
	targets := []string{"target", "../other"}
	version := &Version{Mode: modes[random.IntN(len(modes))]}
	switch {
	case random.IntN(6) == 0:
		return nil
	case version.Mode&fs.ModeSymlink != 0:
		version.Content = []byte(targets[random.IntN(len(targets))])
		return version
	}
	for range random.IntN(8) {
		version.Content = append(version.Content, fragments[random.IntN(len(fragments))]...)
	}
	return version
}

func writeVersion(path string, version *Version) error {
	switch {
	case version == nil:
		return nil
	case version.Mode&fs.ModeSymlink != 0:
		return os.Symlink(string(version.Content), path)
	}
	return os.WriteFile(path, version.Content, version.Mode)
}

func matchesVersion(path string, expected *Version) bool {
	info, err := os.Lstat(path)
	if err != nil || expected == nil {
		return err != nil && expected == nil
	}
	if target, err := os.Readlink(path); err == nil {
		return expected.Mode&fs.ModeSymlink != 0 && target == string(expected.Content)
	}
	content, err := os.ReadFile(path)
	return err == nil && bytes.Equal(content, expected.Content) && info.Mode()&0o100 == expected.Mode&0o100
}

func TestGitAppliesRandomDiffs(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 1))
	names := []string{"plain", "with space", "quote\"", "tab\t", "line\nend", "é", "\xff", "-dash"}
	for range 150 {
		diff := Diff{Name: names[random.IntN(len(names))], Before: generateVersion(random), After: generateVersion(random)}
		dir := t.TempDir()
		path := filepath.Join(dir, diff.Name)
		if err := writeVersion(path, diff.Before); err != nil {
			t.Fatal(err)
		}
		text := ""
		if diff.Before != nil || diff.After != nil {
			text = diff.Format(AsLiteral, "")
		}
		cmd := exec.Command("git", "apply", "--allow-empty", "--whitespace=nowarn")
		cmd.Dir = dir
		cmd.Stdin = strings.NewReader(text)
		if output, err := cmd.CombinedOutput(); err != nil || !matchesVersion(path, diff.After) {
			t.Fatalf("git apply (%v) did not turn %+v into %+v:\n%s\n%q", err, diff.Before, diff.After, output, text)
		}
	}
}

func TestCountLinesIgnoresHeaders(t *testing.T) {
	diff := Diff{
		Name:   "a",
		Before: &Version{Content: []byte("-- x\ny\n")},
		After:  &Version{Content: []byte("y\n++ z\nw\n")},
	}
	if addedCount, removedCount := CountLines(diff.Format(AsNotice, "")); addedCount != 2 || removedCount != 1 {
		t.Errorf("counts are +%d -%d, expected +2 -1", addedCount, removedCount)
	}
}
