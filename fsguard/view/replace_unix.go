//go:build unix

package view

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/fsguard/internal/replace"
	"github.com/sluice/sluice/policy/pathrule"
)

// temporaryPrefix starts the name of a file that is being written.
const temporaryPrefix = ".sluice-"

// Replace gives a file new content atomically. The file keeps its mode, extended attributes, ACL and hard links
// inside the project. If it is missing, it is made with its directories, and edit gets a nil reader.
// home is the user's home directory.
func (v *View) Replace(name, home string, edit func(old io.Reader) ([]byte, error)) error {
	decision := v.files.Decide(name, pathrule.ReadWrite)
	if !decision.Allowed {
		return &DeniedError{pathrule.Denial{Decision: decision, Access: pathrule.AccessWrite}}
	}
	err := v.replacePath(decision.Path, home, edit)
	_, hasPath := errors.AsType[*fs.PathError](err)
	if err != nil && !hasPath {
		return &fs.PathError{Op: "write", Path: name, Err: err}
	}
	return err
}

func (v *View) replacePath(path, home string, edit func(old io.Reader) ([]byte, error)) error {
	old, err := v.openForReplace(path)
	if err != nil {
		return err
	}
	var content io.Reader
	if old != nil {
		defer old.Close()
		content = old
	}
	data, err := edit(content)
	if err != nil {
		return err
	}
	hostPath, err := v.resolveBackingPath(path)
	if err != nil {
		return err
	}
	if old == nil {
		return nofollow.ReplaceWithUmask(hostPath, data, 0o666)
	}
	names, err := v.listNamesToReplace(path, hostPath, home, old)
	if err != nil {
		return err
	}
	return replaceNames(names, data, old)
}

// openForReplace opens the regular file at path. It returns nil if there is none.
func (v *View) openForReplace(path string) (*os.File, error) {
	opened, err := v.Open(path)
	// A denial is for the host's file behind a private directory.
	_, isDenied := errors.AsType[*DeniedError](err)
	if errors.Is(err, fs.ErrNotExist) || isDenied {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	file, isHostFile := opened.(*os.File)
	info, err := opened.Stat()
	if err == nil && info.IsDir() {
		err = unix.EISDIR
	} else if err == nil && (!isHostFile || info.Mode()&0o222 == 0) {
		err = unix.EACCES
	}
	if err != nil {
		opened.Close()
		return nil, err
	}
	return file, nil
}

// replaceNames makes each of paths a name of one new file that has data and the metadata of old.
func replaceNames(paths []string, data []byte, old *os.File) error {
	fd, err := nofollow.MakeDir(filepath.Dir(paths[0]))
	if err != nil {
		return err
	}
	directory := os.NewFile(uintptr(fd), filepath.Dir(paths[0]))
	defer directory.Close()
	var status unix.Stat_t
	err = unix.Fstat(int(old.Fd()), &status)
	if err == nil && int(status.Uid) != os.Geteuid() && os.Geteuid() != 0 {
		// A rename would bypass the mode of another user's file.
		err = unix.Faccessat(fd, filepath.Base(paths[0]), unix.W_OK, 0)
	}
	if err != nil {
		return err
	}
	temporary, err := replace.CreateTemporary(directory, temporaryPrefix)
	if err != nil {
		return err
	}
	defer temporary.Remove()
	_, err = temporary.Write(data)
	if err != nil {
		return &fs.PathError{Op: "write", Path: paths[0], Err: errors.Unwrap(err)}
	}
	err = temporary.CopyMetadata(old)
	if err != nil {
		return err
	}
	return temporary.ReplaceAll(paths)
}
