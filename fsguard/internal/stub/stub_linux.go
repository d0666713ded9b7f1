package stub

import (
	"errors"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/policy/pathutil"
)

// stub is a directory or an empty file made on the host only to be mounted on.
type stub struct {
	path   string
	isFile bool
	// content is set instead for text that was added to the file at path.
	content string
}

// key identifies a stub among those of all runs.
func (s stub) key() string { return s.path + s.content }

// withParentDir calls do on the stub's directory, reached through no symlink.
func (s stub) withParentDir(operate func(dirfd int, name string) error) error {
	dirfd, err := mount.OpenPath(unix.AT_FDCWD, filepath.Dir(s.path))
	if err != nil {
		return err
	}
	defer unix.Close(dirfd)
	return operate(dirfd, filepath.Base(s.path))
}

func (s stub) create(dirfd int, name string) error {
	if s.isFile {
		return mount.CreateFileStub(dirfd, name)
	}
	return unix.Mkdirat(dirfd, name, 0o777)
}

func (s stub) remove(dirfd int, name string) error {
	if !s.isFile {
		return unix.Unlinkat(dirfd, name, unix.AT_REMOVEDIR)
	}
	var stat unix.Stat_t
	if err := unix.Fstatat(dirfd, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	isUntouchedStub := stat.Size == 0 && (stat.Mtim.Sec == mount.StubTime || stat.Mode&0o777 == 0)
	// The first release recorded its commondir stubs with their content.
	holdsOnlyContent := s.content != "" && filepath.Base(s.path) == "commondir" && stat.Size == int64(len(s.content))
	if isUntouchedStub || holdsOnlyContent {
		return unix.Unlinkat(dirfd, name, 0)
	}
	if s.content == "" {
		return nil
	}
	return s.editText(func(text string) string { return strings.Replace(text, s.content, "", 1) })
}

const maxExcludeBytes = 16 << 20

// editText changes the file in place, because a rename would detach the mounts that other sandboxes have on it.
func (s stub) editText(edit func(text string) string) error {
	file, err := nofollow.OpenFile(s.path, unix.O_RDWR)
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := pathutil.ReadOpenFile(file, maxExcludeBytes)
	if err != nil {
		return err
	}
	edited := edit(string(content))
	if _, err := file.WriteAt([]byte(edited), 0); err != nil {
		return errors.Join(err, file.Truncate(int64(len(content)))) // a full disk must not leave part of a pattern
	}
	return file.Truncate(int64(len(edited)))
}
