//go:build unix

package nofollow

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/policy/pathutil"
)

// OpenFile is [Open] for a file. It does not block on a FIFO.
func OpenFile(path string, flags int) (*os.File, error) {
	fd, err := Open(path, flags|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// ReadFile returns the content of a regular file of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := OpenFile(path, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return pathutil.ReadOpenFile(file, limit)
}

// ListNames returns the names in directory.
func ListNames(directory string) ([]string, error) {
	file, err := OpenFile(directory, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(0)
}

// MakeDir opens directory after creating the parts of it that are missing, and returns its descriptor.
func MakeDir(directory string) (int, error) {
	fd, err := Open(directory, unix.O_RDONLY|unix.O_DIRECTORY)
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	parent, err := MakeDir(filepath.Dir(directory))
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	err = unix.Mkdirat(parent, filepath.Base(directory), 0o777)
	if err == nil {
		inheritOwner(parent, filepath.Base(directory))
	} else if !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	return Open(directory, unix.O_RDONLY|unix.O_DIRECTORY)
}

// inheritOwner gives what root has created to the owner of its directory.
func inheritOwner(directory int, name string) {
	var stat unix.Stat_t
	if os.Geteuid() == 0 && unix.Fstat(directory, &stat) == nil {
		// A file system without owners refuses, and needs none.
		_ = unix.Fchownat(directory, name, int(stat.Uid), int(stat.Gid), unix.AT_SYMLINK_NOFOLLOW)
	}
}

// withParent calls operate with the descriptor of path's directory and path's last element.
func withParent(operation, path string, operate func(directory int, name string) error) error {
	directory, err := Open(filepath.Dir(path), unix.O_RDONLY|unix.O_DIRECTORY)
	if err == nil {
		defer unix.Close(directory)
		err = operate(directory, filepath.Base(path))
	}
	if err != nil {
		return &fs.PathError{Op: operation, Path: path, Err: err}
	}
	return nil
}

// CreateFile creates a file with exactly the permissions perm. It fails with [fs.ErrExist] if path exists.
func CreateFile(path string, content []byte, perm fs.FileMode) error {
	return createFile(path, content, perm, func(file *os.File) error { return file.Chmod(perm) })
}

func createFile(path string, content []byte, perm fs.FileMode, finish func(*os.File) error) error {
	return withParent("create", path, func(directory int, name string) error {
		fd, err := unix.Openat(directory, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(perm.Perm()))
		if err != nil {
			return err
		}
		inheritOwner(directory, name)
		file := os.NewFile(uintptr(fd), path)
		_, err = file.Write(content)
		err = errors.Join(err, finish(file), file.Close())
		if err != nil {
			_ = unix.Unlinkat(directory, name, 0) // err says more
		}
		return err
	})
}

// ReplaceWithFile atomically puts a regular file at path, and creates its missing directories.
func ReplaceWithFile(path string, content []byte, perm fs.FileMode) error {
	return replaceAtomically(path, func(temporary string) error { return CreateFile(temporary, content, perm) })
}

// ReplaceWithStream is ReplaceWithFile for content that writeContent produces. It overwrites temporaryName in the
// same directory.
func ReplaceWithStream(path, temporaryName string, perm fs.FileMode, writeContent func(io.Writer) error) error {
	return replaceThrough(path, temporaryName, func(temporary string) error {
		_ = Remove(temporary) // it exists only after a kill, and createFile reports one that remains
		return createFile(temporary, nil, 0o600, func(file *os.File) error {
			return errors.Join(writeContent(file), file.Chmod(perm))
		})
	})
}

// ReplaceWithUmask is ReplaceWithFile with the umask applied to perm.
func ReplaceWithUmask(path string, content []byte, perm fs.FileMode) error {
	return replaceAtomically(path, func(temporary string) error {
		return createFile(temporary, content, perm, func(*os.File) error { return nil })
	})
}

// ReplaceWithSymlink atomically puts a symlink to target at path, and creates its missing directories.
func ReplaceWithSymlink(path, target string) error {
	return replaceAtomically(path, func(temporary string) error {
		return withParent("symlink", temporary, func(directory int, name string) error {
			defer inheritOwner(directory, name)
			return unix.Symlinkat(target, directory, name)
		})
	})
}

func replaceAtomically(path string, create func(temporary string) error) error {
	return replaceThrough(path, ".sluice-"+rand.Text(), create)
}

func replaceThrough(path, temporaryName string, create func(temporary string) error) error {
	directory, err := MakeDir(filepath.Dir(path))
	if err != nil {
		return &fs.PathError{Op: "create the directory of", Path: path, Err: err}
	}
	unix.Close(directory)
	temporary := filepath.Join(filepath.Dir(path), temporaryName)
	if err := create(temporary); err != nil {
		return err
	}
	if err := Rename(temporary, filepath.Base(path)); err != nil {
		return errors.Join(err, Remove(temporary))
	}
	return nil
}

// Rename gives path another name in the same directory.
func Rename(path, newName string) error {
	return withParent("rename", path, func(directory int, name string) error {
		return unix.Renameat(directory, name, directory, newName)
	})
}

// Remove unlinks a file or a symlink.
func Remove(path string) error {
	return withParent("remove", path, func(directory int, name string) error {
		return unix.Unlinkat(directory, name, 0)
	})
}

// RemoveDir removes an empty directory.
func RemoveDir(path string) error {
	return withParent("remove", path, func(directory int, name string) error {
		return unix.Unlinkat(directory, name, unix.AT_REMOVEDIR)
	})
}

// GrantOwnerAccess adds the permissions in perm to path, if it lacks any. A command can chmod its own files
// to keep them from being read or replaced.
func GrantOwnerAccess(path string, perm fs.FileMode) error {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	mode := uint32(stat.Mode) & 0o7777 //nolint:unconvert // it has 16 bits on macOS
	if mode&uint32(perm) == uint32(perm) {
		return nil
	}
	if err := chmod(path, mode|uint32(perm)); err != nil {
		return &fs.PathError{Op: "chmod", Path: path, Err: err}
	}
	return nil
}
