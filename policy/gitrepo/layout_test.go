package gitrepo

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestFindExecutedPath(t *testing.T) {
	for path, expected := range map[string]string{
		"/no-such-dir/hooks/pre-commit": "/no-such-dir/hooks",
		"/no-such-dir/config":           "/no-such-dir/config",
		"/no-such-dir/.git":             "/no-such-dir/.git",
		"/no-such-dir/configuration":    "",
		"/no-such-dir/index":            "",
	} {
		if actual := FindExecutedPath("/no-such-dir", path); actual != expected {
			t.Errorf("FindExecutedPath(%s) = %q, expected %q", path, actual, expected)
		}
	}
}

func TestKnownListRoundTrips(t *testing.T) {
	file := filepath.Join(t.TempDir(), "repositories")
	if _, found := ReadKnownList(file); found {
		t.Error("a missing file is reported as a list, expected none")
	}
	expected := []string{"/a", "/line\nbreak", "/caf\xe9"}
	if err := os.WriteFile(file, FormatKnownList(expected), 0o600); err != nil {
		t.Fatal(err)
	}
	if actual, found := ReadKnownList(file); !found || !slices.Equal(actual, expected) {
		t.Errorf("ReadKnownList = %q, %t; expected %q", actual, found, expected)
	}
}
