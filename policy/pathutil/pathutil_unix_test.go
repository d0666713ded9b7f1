//go:build unix

package pathutil

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// createTree returns a directory that contains dir/file and several symlinks.
func createTree(t *testing.T) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	requireNoError(t, os.MkdirAll(root+"/dir/sub", 0o755))
	requireNoError(t, os.WriteFile(root+"/dir/file", []byte("1234"), 0o644))
	links := map[string]string{
		"relative": "dir/sub",
		"absolute": root + "/relative",
		"dangling": "missing",
		"loop":     "loop",
	}
	for name, target := range links {
		requireNoError(t, os.Symlink(target, root+"/"+name))
	}
	return root
}

func TestLexicalFunctions(t *testing.T) {
	for path, expected := range map[string]bool{"/a": true, "/a/b": true, "/ab": false, "/": false} {
		if actual := WithinAny(path, []string{"/x", "/a"}); actual != expected || !Within(path, "/") {
			t.Errorf("%s within /a = %t, expected %t, and every path within /", path, actual, expected)
		}
	}
	expected := []string{"/a/b", "/a", "/"}
	if actual := slices.Collect(Ancestors("/a/b")); !slices.Equal(actual, expected) {
		t.Errorf("Ancestors = %q, expected %q", actual, expected)
	}
	if actual := FoldCase("/CAF\u00c9"); actual != "/cafe\u0301" {
		t.Errorf("FoldCase = %q, expected lower case in NFD", actual)
	}
}

func TestResolveFollowsSymlinks(t *testing.T) {
	root := createTree(t)
	cache := StatCache{}
	for _, c := range []struct {
		path, expected string
		linkCount      int
		exists         bool
		err            error
	}{
		{"dir/./file", "dir/file", 0, true, nil},
		{"relative/../file", "dir/file", 1, true, nil},
		{"absolute", "dir/sub", 2, true, nil},
		{"dangling/a/b", "missing/a/b", 1, false, nil},
		{"loop", "loop", maxSymlinks, false, ErrSymlinkLoop},
	} {
		for _, resolve := range []func(string) ResolvedPath{Resolve, cache.Resolve, StatCache(nil).Resolve} {
			actual := resolve(root + "/" + c.path)
			if actual.Path != root+"/"+c.expected || len(actual.Links) != c.linkCount ||
				actual.Exists != c.exists || !errors.Is(actual.Err, c.err) {
				t.Errorf("resolved %+v, expected %+v", actual, c)
			}
		}
	}
	for path, expected := range map[string]bool{"/relative": true, "/relative/.": true, "/relative/x": false} {
		if actual := Resolve(root + path).Links[0].IsLastComponent(); actual != expected {
			t.Errorf("%s: IsLastComponent = %t, expected %t", path, actual, expected)
		}
	}
	requireNoError(t, os.Remove(root+"/dir/file"))
	if !cache.Exists(root+"/dir/file") || Exists(root+"/dir/file") {
		t.Error("expected a removed file to exist in the cache only")
	}
}

func TestReadRegularFileRejectsOtherFiles(t *testing.T) {
	root := createTree(t)
	requireNoError(t, syscall.Mkfifo(root+"/fifo", 0o600))
	for name, expected := range map[string]error{"fifo": ErrNotRegular, "dir": ErrNotRegular, "missing": fs.ErrNotExist} {
		if _, err := ReadRegularFile(root+"/"+name, 4); !errors.Is(err, expected) {
			t.Errorf("%s: error = %v, expected %v", name, err, expected)
		}
	}
	if data, err := ReadRegularFile(root+"/dir/file", 4); string(data) != "1234" || err != nil {
		t.Errorf("read %q, %v; expected 1234", data, err)
	}
	if data, err := ReadRegularFile(root+"/dir/file", 3); err == nil {
		t.Errorf("read %q with a limit of 3 bytes, expected an error", data)
	}
}

func TestWriteFileAtomicallyAppliesModePolicy(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	path := t.TempDir() + "/new/file"
	for _, c := range []struct {
		mode, expected fs.FileMode
		modePolicy     ModePolicy
	}{{0o644, 0o600, KeepMode}, {0o644, 0o644, ExactMode}, {0o600, 0o644, KeepMode}} {
		requireNoError(t, WriteFileAtomically(path, []byte("data"), c.mode, c.modePolicy))
		info, err := os.Stat(path)
		requireNoError(t, err)
		if info.Mode() != c.expected || info.Size() != 4 || !IsReadable(path) || !IsWritable(path) {
			t.Errorf("mode %v and size %d, expected %v and 4", info.Mode(), info.Size(), c.expected)
		}
	}
}

func TestFileStampDetectsChanges(t *testing.T) {
	path := t.TempDir() + "/file"
	missing := ReadFileStamp(path)
	if missing.Exists() || missing.IsStale(path) {
		t.Error("expected a current stamp of a missing file")
	}
	requireNoError(t, os.WriteFile(path, nil, 0o644))
	requireNoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	stamp := ReadFileStamp(path)
	if !missing.IsStale(path) || stamp.IsStale(path) {
		t.Error("expected only the stamp from before the file's creation to be stale")
	}
	requireNoError(t, os.Chmod(path, 0o400))
	if !stamp.IsStale(path) {
		t.Error("IsStale = false after chmod, expected true")
	}
}
