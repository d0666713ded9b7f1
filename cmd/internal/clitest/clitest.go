// Package clitest has the fixtures that the tests of the commands share. They change the state of the process, so a
// test that uses them must not be parallel.
package clitest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// CreateProject makes an empty home directory the user's home, and a project in it the working directory. It returns
// both paths.
func CreateProject(t *testing.T) (home, project string) {
	t.Helper()
	// The sandbox has a private /tmp, which would hide a home directory there.
	home, err := os.MkdirTemp("/var/tmp", "sluice-test-")
	if err == nil {
		home, err = filepath.EvalSymlinks(home)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { removeTree(home) })
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if name != "" && name != "GOCOVERDIR" {
			t.Setenv(name, "") // registers the value to restore
			os.Unsetenv(name)
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin")
	project = filepath.Join(home, "project")
	if err := os.Mkdir(project, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(project)
	return home, project
}

// removeTree also removes the work directories of overlay mounts, which have mode 0.
func removeTree(root string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(root)
}

// WriteFile creates path and its parent directories.
func WriteFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// CaptureStream returns what action writes to *stream, which is os.Stdout or os.Stderr.
func CaptureStream(t *testing.T, stream **os.File, action func()) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	original := *stream
	*stream = file
	defer func() { *stream = original }()
	action()
	data, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// ExpectContains fails the test for each element of expected that is not a substring of actual.
func ExpectContains(t *testing.T, actual string, expected ...string) {
	t.Helper()
	for _, substring := range expected {
		if !strings.Contains(actual, substring) {
			t.Errorf("expected %q in:\n%s", substring, actual)
		}
	}
}
