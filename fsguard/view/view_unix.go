//go:build unix

package view

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/fsguard/store"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
)

// View is file access from outside the sandbox, with the verdicts of a process inside.
//
// The decision follows links and gives a path that has none. That path is then opened by a
// call that refuses every link, so one that is swapped in meanwhile makes the access fail.
type View struct {
	files    *policy.Resolved
	state    *store.Project
	overlays overlayRoots
}

// Open returns the view of files, and prepares the project's private directories.
func Open(host *hostenv.Host, files *policy.Resolved) (*View, error) {
	state, err := store.OpenProject(host, files)
	view := &View{files: files, state: state}
	view.files = files.WithOverlayResolver(view.resolveForLookup)
	return view, err
}

// Close lets the private directories expire again.
func (v *View) Close() {
	v.overlays.close()
	v.state.Close()
}

var (
	errPerCommandMount = errors.New("the path is on a per-command mount, which is not accessible outside that command")
	errNotRegular      = errors.New("not a regular file")
)

// resolveBackingPath returns the path, for nofollow.Open, of what commands see at path, which is free of symlinks.
func (v *View) resolveBackingPath(path string) (string, error) {
	_, grant, restriction := v.files.Paths.Lookup(path)
	switch grant.Backing {
	case pathrule.BackingOverlay:
		if restriction != nil { // a read-only part of a cache is a bind mount of the host's
			return path, nil
		}
		return v.resolveOverlayPath(path, grant)
	case pathrule.BackingHost, pathrule.BackingPrivate, pathrule.BackingCopy:
		return v.files.Paths.HostPath(path), nil
	}
	return "", errPerCommandMount
}

// resolveForLookup lets the path decision follow the symlinks that commands see in a cache.
func (v *View) resolveForLookup(path string) string {
	backingPath, err := v.resolveBackingPath(path)
	if err != nil {
		return path // the access that follows the decision reports the error
	}
	return backingPath
}

// Open opens a regular file or a directory for reading.
func (v *View) Open(name string) (fs.File, error) {
	decision := v.files.Decide(name, pathrule.ReadOnly)
	_, grant, restriction := v.files.Paths.Lookup(decision.Path)
	implicitNames := v.files.Paths.ListImplicitEntries(decision.Path)
	switch {
	case !decision.Allowed && (restriction != nil || implicitNames == nil || grant != nil):
		return nil, &DeniedError{pathrule.Denial{Decision: decision, Access: pathrule.AccessRead}}
	case decision.Allowed && grant.Backing == pathrule.BackingGenerated:
		return &virtualFile{*strings.NewReader(grant.Content), filepath.Base(decision.Path), 0o444}, nil
	case !decision.Allowed || grant.Backing == pathrule.BackingEmpty:
		return &directory{
			File:          &virtualFile{name: filepath.Base(decision.Path), mode: fs.ModeDir | 0o555},
			view:          v,
			path:          decision.Path,
			implicitNames: implicitNames,
		}, nil
	}
	backingPath, err := v.resolveBackingPath(decision.Path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	file, err := openFile(backingPath, decision.Path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		return &directory{File: file, view: v, path: decision.Path, backing: file, implicitNames: implicitNames}, nil
	}
	return file, nil
}

// virtualFile is a file or directory that the host does not have. It is its own FileInfo.
type virtualFile struct {
	strings.Reader
	name string
	mode fs.FileMode
}

func (m *virtualFile) Stat() (fs.FileInfo, error) { return m, nil }
func (m *virtualFile) Close() error               { return nil }
func (m *virtualFile) Name() string               { return m.name }
func (m *virtualFile) Mode() fs.FileMode          { return m.mode }
func (m *virtualFile) ModTime() time.Time         { return time.Time{} }
func (m *virtualFile) IsDir() bool                { return m.mode.IsDir() }
func (m *virtualFile) Sys() any                   { return nil }

// openFile opens path as a file called name. It never waits on a FIFO, and rejects devices.
func openFile(path, name string) (*os.File, error) {
	fd, err := nofollow.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if errors.Is(err, unix.ENXIO) {
		return nil, errNotRegular
	} else if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), name)
	if info, err := f.Stat(); err != nil || (!info.Mode().IsRegular() && !info.IsDir()) {
		f.Close()
		return nil, errNotRegular
	}
	return f, nil
}
