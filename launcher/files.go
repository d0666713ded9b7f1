package launcher

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/sluice/sluice/fsguard/view"
	"github.com/sluice/sluice/launcher/event"
	"github.com/sluice/sluice/policy"
)

// DeniedError is a file access or a connection that the policy denies. It matches [fs.ErrPermission].
type DeniedError struct{ Event }

func (e *DeniedError) Error() string { return e.Summary() }
func (e *DeniedError) Unwrap() error { return fs.ErrPermission }

// withView runs operation on the files as a command that starts now would see them.
func (s *Session) withView(operation func(*view.View) error) error {
	return s.withViewFiles(func(p *policy.Policy, files *policy.Resolved) error {
		return s.operateOnView(p, files, operation)
	})
}

func (s *Session) operateOnView(p *policy.Policy, files *policy.Resolved, operation func(*view.View) error) error {
	fileView, err := view.Open(p.Host, files)
	if err != nil {
		return err
	}
	defer fileView.Close()
	if s.sandbox.Capabilities().Mounts {
		s.sandbox.AttachView(fileView)
	}
	err = operation(fileView)
	if denied, ok := errors.AsType[*view.DeniedError](err); ok {
		return &DeniedError{s.recorder.recordCallerEvent(event.FromFileDenial(denied.Denial))}
	}
	return err
}

// Open opens a file or directory for reading, if a command of the session could, and shows what
// that command would see. Here and in the other file methods, a relative name starts at the session's root.
func (s *Session) Open(name string) (f fs.File, err error) {
	err = s.withView(func(v *view.View) error {
		f, err = v.Open(name)
		return err
	})
	return f, err
}

func withOpenFile[T any](s *Session, name string, read func(fs.File) (T, error)) (result T, err error) {
	f, err := s.Open(name)
	if err != nil {
		return result, err
	}
	defer f.Close()
	return read(f)
}

// ReadFile returns a file's content.
func (s *Session) ReadFile(name string) ([]byte, error) {
	return withOpenFile(s, name, func(f fs.File) ([]byte, error) { return io.ReadAll(f) })
}

// Stat describes a file.
func (s *Session) Stat(name string) (fs.FileInfo, error) { return withOpenFile(s, name, fs.File.Stat) }

// ReadDir lists a directory, sorted by name.
func (s *Session) ReadDir(name string) ([]fs.DirEntry, error) {
	return withOpenFile(s, name, func(f fs.File) ([]fs.DirEntry, error) {
		if dir, ok := f.(fs.ReadDirFile); ok {
			return dir.ReadDir(0)
		}
		return nil, &fs.PathError{Op: "list", Path: name, Err: errors.New("not a directory")}
	})
}

func (s *Session) replaceFile(name string, edit func(io.Reader) ([]byte, error)) error {
	s.editMu.Lock()
	defer s.editMu.Unlock()
	return s.withViewFiles(func(p *policy.Policy, files *policy.Resolved) error {
		return s.recordEdit(p, files, func() error {
			return s.operateOnView(p, files, func(v *view.View) error { return v.Replace(name, p.Host.Home, edit) })
		})
	})
}

// WriteFile creates or replaces a file atomically, with any directories that are missing. A file that exists keeps its
// mode, extended attributes, ACL and hard links inside the project. A file that a package manager has linked to its
// store becomes a private copy. Any other hard link outside the project, or at a path that is not writable,
// is an error.
func (s *Session) WriteFile(name string, data []byte) error {
	return s.replaceFile(name, func(io.Reader) ([]byte, error) { return data, nil })
}

// maxEditBytes is the size limit of EditFile.
const maxEditBytes = 64 << 20

// EditFile replaces a file's content with the result of edit, in the same way as [Session.WriteFile].
// The file must exist, and be at most 64 MiB.
func (s *Session) EditFile(name string, edit func(old []byte) ([]byte, error)) error {
	return s.replaceFile(name, func(old io.Reader) ([]byte, error) {
		if old == nil {
			return nil, fs.ErrNotExist
		}
		data, err := io.ReadAll(io.LimitReader(old, maxEditBytes+1))
		if len(data) > maxEditBytes {
			err = errors.New("larger than the limit of 64 MiB")
		}
		if err != nil {
			return nil, err
		}
		return edit(data)
	})
}

// FS returns the files under a directory, as a command of the session sees them.
func (s *Session) FS(dir string) fs.FS { return sessionFS{s, dir} }

type sessionFS struct {
	session *Session
	dir     string
}

func (f sessionFS) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	return f.session.Open(filepath.Join(f.dir, name))
}
