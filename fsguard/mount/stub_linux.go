package mount

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// createStub creates the mount-point stub of s again, and returns its type.
func createStub(s Step) (uint16, error) {
	if !s.IsFileStub {
		return unix.S_IFDIR, mkdirAll(s.Path)
	}
	if err := mkdirAll(filepath.Dir(s.Path)); err != nil && !errors.Is(err, unix.EEXIST) {
		return 0, err
	}
	parent, err := OpenPath(unix.AT_FDCWD, filepath.Dir(s.Path))
	if err != nil {
		return 0, err
	}
	defer unix.Close(parent)
	return unix.S_IFREG, CreateFileStub(parent, filepath.Base(s.Path))
}

// StubTime is the modification time, in seconds since 1970, that tells a file stub from a user's empty file.
const StubTime = 315_532_801

// CreateFileStub creates an empty file to mount on. It is private, since `cp` keeps the mode of a file that exists.
// Until it has StubTime its mode is 0, which identifies a stub whose creator was killed.
func CreateFileStub(dirfd int, name string) error {
	fd, err := unix.Openat(dirfd, name, unix.O_RDONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	times := []unix.Timespec{{Sec: StubTime}, {Sec: StubTime}}
	if err := unix.UtimesNanoAt(dirfd, name, times, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	_ = unix.Fchmod(fd, 0o600) // a file system without modes may refuse
	return nil
}

func mkdirAll(path string) error {
	parent, err := OpenPath(unix.AT_FDCWD, filepath.Dir(path))
	if errors.Is(err, unix.ENOENT) {
		if err = mkdirAll(filepath.Dir(path)); err == nil {
			parent, err = OpenPath(unix.AT_FDCWD, filepath.Dir(path))
		}
	}
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	return unix.Mkdirat(parent, filepath.Base(path), 0o777)
}
