package pathutil

import (
	"os"

	"golang.org/x/sys/unix"
)

// ReadWithoutSymlinks reads a regular file of at most limit bytes. It fails if a concurrent command has replaced
// a component of path with a symlink since path was resolved.
func ReadWithoutSymlinks(path string, limit int64) ([]byte, error) {
	how := unix.OpenHow{
		Flags:   unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	}
	descriptor, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(descriptor), path)
	defer file.Close()
	return ReadOpenFile(file, limit)
}
