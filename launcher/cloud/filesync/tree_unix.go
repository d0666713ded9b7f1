//go:build unix

package filesync

import (
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// openFile follows no symlink. os.Root follows those that stay inside it, which could lead to a denied file.
func (t *tree) openFile(name string) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC
	descriptor, err := unix.Open(t.root.Name(), flags&^unix.O_NOFOLLOW, 0)
	for component := range strings.SplitSeq(name, "/") {
		if err != nil {
			break
		}
		parent := descriptor
		descriptor, err = unix.Openat(parent, component, flags, 0)
		_ = unix.Close(parent)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(descriptor), name), nil
}
