package replace

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// testACL is u::rwx,u:4242:r--,g::r-x,m::r-x,o::--- in the kernel's format.
var testACL = []byte("\x02\x00\x00\x00" + "\x01\x00\x07\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\x92\x10\x00\x00" +
	"\x04\x00\x05\x00\xff\xff\xff\xff" + "\x10\x00\x05\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff")

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func createFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "file")
	requireNoError(t, os.WriteFile(path, []byte("old"), 0o640))
	return path
}

func prepareReplacement(t *testing.T, path string) (*Temporary, *unix.Stat_t) {
	directory, err := OpenDirectory(filepath.Dir(path))
	requireNoError(t, err)
	t.Cleanup(func() { directory.Close() })
	source, err := Open(path, unix.O_RDONLY)
	requireNoError(t, err)
	defer source.Close()
	status, err := StatAt(directory, filepath.Base(path))
	requireNoError(t, err)
	temporary, err := CreateTemporary(directory, ".temporary-")
	requireNoError(t, err)
	_, err = temporary.WriteString("new")
	requireNoError(t, err)
	requireNoError(t, temporary.CopyMetadata(source))
	return temporary, status
}

func readAttribute(path, name string) ([]byte, error) {
	return readSized(func(buffer []byte) (int, error) { return unix.Getxattr(path, name, buffer) })
}

func TestReplacementKeepsAttributesACLAndMode(t *testing.T) {
	path := createFile(t)
	attributes := map[string][]byte{"user.origin": []byte("store"), aclAttribute: testACL}
	for name, value := range attributes {
		requireNoError(t, unix.Setxattr(path, name, value, 0))
	}
	requireNoError(t, unix.Chmod(path, 0o2750))
	temporary, before := prepareReplacement(t, path)
	defer temporary.Remove()
	requireNoError(t, temporary.ReplaceAll([]string{path}))
	for name, expected := range attributes {
		actual, err := readAttribute(path, name)
		if !bytes.Equal(actual, expected) {
			t.Errorf("%s is %q, %v; expected %q", name, actual, err, expected)
		}
	}
	var after unix.Stat_t
	requireNoError(t, unix.Stat(path, &after))
	if after.Mode != before.Mode || after.Ino == before.Ino {
		t.Errorf("mode %o and inode %d became %o and %d", before.Mode, before.Ino, after.Mode, after.Ino)
	}
}

func TestReplacementDoesNotInheritDefaultACL(t *testing.T) {
	path := createFile(t)
	requireNoError(t, unix.Setxattr(filepath.Dir(path), "system.posix_acl_default", testACL, 0))
	temporary, _ := prepareReplacement(t, path)
	defer temporary.Remove()
	requireNoError(t, temporary.ReplaceAll([]string{path}))
	actual, err := readAttribute(path, aclAttribute)
	if !errors.Is(err, errNoAttribute) {
		t.Errorf("the ACL is %q, %v; expected none", actual, err)
	}
}

func TestReplaceIfUnchangedKeepsConcurrentWrite(t *testing.T) {
	path := createFile(t)
	temporary, status := prepareReplacement(t, path)
	requireNoError(t, os.WriteFile(path, []byte("concurrent"), 0o600))
	err := temporary.ReplaceIfUnchanged("file", status)
	temporary.Remove()
	if !errors.Is(err, ErrChanged) {
		t.Errorf("got %v, expected ErrChanged", err)
	}
	content, err := os.ReadFile(path)
	requireNoError(t, err)
	entries, err := os.ReadDir(filepath.Dir(path))
	if string(content) != "concurrent" || len(entries) != 1 {
		t.Errorf("the content is %q, and the directory has %v, %v", content, entries, err)
	}
}
