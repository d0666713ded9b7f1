//go:build unix

package replace

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
)

// ErrChanged reports that another process changed a file while it was being replaced. That change is intact.
var ErrChanged = errors.New("another process changed the file")

// Open opens path, and fails if any of its components is a symlink.
func Open(path string, flags int) (*os.File, error) {
	fd, err := nofollow.Open(path, flags)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// OpenDirectory is [Open] for a directory.
func OpenDirectory(path string) (*os.File, error) {
	return Open(path, unix.O_RDONLY|unix.O_DIRECTORY)
}

// StatAt returns the status of name in directory, without following a symlink.
func StatAt(directory *os.File, name string) (*unix.Stat_t, error) {
	status := new(unix.Stat_t)
	err := unix.Fstatat(int(directory.Fd()), name, status, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return nil, &fs.PathError{Op: "stat", Path: filepath.Join(directory.Name(), name), Err: err}
	}
	return status, nil
}

// Temporary is a new file that will replace an existing one.
type Temporary struct {
	*os.File
	directory *os.File
	prefix    string
	name      string // empty while the file has no temporary name
}

// CreateTemporary creates an empty file with mode 0600 in directory, which must stay open.
// Its temporary names start with prefix.
func CreateTemporary(directory *os.File, prefix string) (*Temporary, error) {
	temporary := &Temporary{directory: directory, prefix: prefix}
	fd, err := openUnnamed(directory)
	if err != nil {
		temporary.name = prefix + rand.Text()
		flags := unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
		fd, err = unix.Openat(int(directory.Fd()), temporary.name, flags, 0o600)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "create a file in", Path: directory.Name(), Err: err}
	}
	temporary.File = os.NewFile(uintptr(fd), directory.Name())
	return temporary, nil
}

// Remove closes the file and removes its temporary name. Call it after a successful replacement too.
func (t *Temporary) Remove() {
	t.Close()
	if t.name != "" {
		_ = unix.Unlinkat(int(t.directory.Fd()), t.name, 0) // the replacement has succeeded or failed already
	}
}

// finishWriting gives the file a temporary name if it has none.
func (t *Temporary) finishWriting() error {
	// NFS and FUSE delay write errors until a descriptor is closed.
	duplicate, err := unix.FcntlInt(t.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = unix.Close(duplicate)
	if err != nil || t.name != "" {
		return err
	}
	t.name = t.prefix + rand.Text()
	return t.link(t.directory, t.name)
}

// ReplaceIfUnchanged atomically puts the file at name in its directory. It returns [ErrChanged] if name is no
// longer the file that expected describes.
func (t *Temporary) ReplaceIfUnchanged(name string, expected *unix.Stat_t) error {
	err := t.finishWriting()
	if err != nil {
		return err
	}
	if !isUnchanged(t.directory, name, expected) {
		return ErrChanged
	}
	// Unlike a rename, an exchange can be undone if another process came between the check and the call.
	err = exchangeNames(t.directory, t.name, name)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		fd := int(t.directory.Fd())
		return unix.Renameat(fd, t.name, fd, name)
	}
	if err != nil || isUnchanged(t.directory, t.name, expected) {
		return err
	}
	return errors.Join(ErrChanged, exchangeNames(t.directory, t.name, name))
}

// isUnchanged ignores ctime, which also changes when another name of the inode is replaced.
func isUnchanged(directory *os.File, name string, expected *unix.Stat_t) bool {
	actual, err := StatAt(directory, name)
	if err != nil {
		return false
	}
	return actual.Ino == expected.Ino && actual.Size == expected.Size &&
		actual.Mtim == expected.Mtim && actual.Mode == expected.Mode
}

// ReplaceAll makes each of paths a name of the file. paths[0] must be in the file's directory. All links exist under
// temporary names before the first rename, so a full disk or a read-only directory leaves every path unchanged.
func (t *Temporary) ReplaceAll(paths []string) error {
	err := t.finishWriting()
	if err != nil {
		return err
	}
	type pendingRename struct {
		directoryFD    int
		source, target string
	}
	renames := []pendingRename{{int(t.directory.Fd()), t.name, filepath.Base(paths[0])}}
	for _, path := range paths[1:] {
		directory, err := OpenDirectory(filepath.Dir(path))
		if err != nil {
			return err
		}
		defer directory.Close()
		rename := pendingRename{int(directory.Fd()), t.prefix + rand.Text(), filepath.Base(path)}
		err = t.link(directory, rename.source)
		if err != nil {
			return &fs.PathError{Op: "link", Path: path, Err: err}
		}
		defer func() {
			_ = unix.Unlinkat(rename.directoryFD, rename.source, 0) // fails with ENOENT after the rename
		}()
		renames = append(renames, rename)
	}
	for _, rename := range renames {
		err = unix.Renameat(rename.directoryFD, rename.source, rename.directoryFD, rename.target)
		if err != nil {
			return err
		}
	}
	return nil
}
