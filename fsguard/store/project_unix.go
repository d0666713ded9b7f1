//go:build unix

package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/filelock"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

// Project is the project's private directory, locked against expiry while a run uses it.
type Project struct {
	// overlayResult is nil unless a command must wait for it.
	overlayResult <-chan error
	dir           *os.File
	copies        []string
	// trashDir holds directories that are being deleted.
	trashDir string
}

func OpenProject(host *hostenv.Host, files *policy.Resolved) (*Project, error) {
	if err := os.MkdirAll(files.StateDir, 0o700); err != nil {
		return nil, err
	}
	dir, err := filelock.Open(files.StateDir, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	s := &Project{dir: dir, trashDir: filepath.Join(filepath.Dir(host.ProjectsDir()), "trash")}
	now := time.Now()
	err = os.Chtimes(files.StateDir, now, now)
	for _, rule := range files.Paths.Rules() {
		switch {
		case rule.Backing == pathrule.BackingCopy:
			err = errors.Join(err, os.WriteFile(rule.Store, []byte(rule.Content), 0o600))
			s.copies = append(s.copies, rule.Store)
		case rule.Store != "" && rule.Backing != pathrule.BackingSubstitute:
			err = errors.Join(err, ensurePrivateDir(rule.Store, rule.Source.Origin == settings.FromSystem))
		case rule.Create:
			err = errors.Join(err, os.MkdirAll(rule.Path, 0o777))
		}
	}
	for _, mark := range files.ListMarkers() {
		err = errors.Join(err, mark.Set())
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	go deleteExpiredProjects(filepath.Dir(host.ProjectsDir()), now)
	return s, nil
}

func (s *Project) Close() {
	for _, path := range s.copies {
		_ = os.Remove(path) // it holds no secret, and expires with the rest
	}
	for _, f := range s.ListLocks() {
		filelock.Release(f)
	}
}

func (s *Project) ListLocks() []*os.File { return []*os.File{s.dir} }

// ensurePrivateDir makes a private directory, or mends its mode after a command's chmod.
func ensurePrivateDir(path string, isTmp bool) error {
	mode := fs.FileMode(0o700)
	if isTmp {
		mode = fs.ModeSticky | 0o777
	}
	if info, err := os.Lstat(path); err == nil && info.Mode() == fs.ModeDir|mode {
		return nil
	}
	return errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, mode))
}
