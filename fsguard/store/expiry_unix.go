//go:build unix

package store

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/filelock"
)

const (
	// Expiry is how long a project's private directories outlast its last run.
	Expiry        = 14 * 24 * time.Hour
	sweepInterval = 24 * time.Hour
)

// deleteExpiredProjects empties, once a day, the directories of projects that have expired. It
// runs beside a command and may be cut short, so it first moves what it deletes
// to where the next sweep finds it.
func deleteExpiredProjects(stateDir string, now time.Time) {
	trash := filepath.Join(stateDir, "trash")
	projects := filepath.Join(stateDir, "projects")
	markerPath := filepath.Join(stateDir, "swept")
	if info, err := os.Stat(markerPath); err == nil && now.Sub(info.ModTime()) < sweepInterval {
		return
	}
	entries, _ := os.ReadDir(projects)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > Expiry {
			_ = moveProjectToTrash(filepath.Join(projects, entry.Name()), trash) // a project in use stays
		}
	}
	if RemoveAll(trash) == nil {
		_ = os.WriteFile(markerPath, []byte(now.Format(time.DateOnly)), 0o600)
	}
}

// moveProjectToTrash moves the content of an unused project directory into trash. The
// directory stays, since a starting run may be waiting for its lock.
func moveProjectToTrash(project, trash string) error {
	dir, err := filelock.Open(project, unix.LOCK_EX|unix.LOCK_NB)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil || len(names) == 0 {
		return err
	}
	_, err = moveToTrash(project, names, trash)
	return err
}

// moveToTrash moves the named entries of parent into a new directory in trashDir, which it returns.
func moveToTrash(parent string, names []string, trashDir string) (string, error) {
	if err := os.MkdirAll(trashDir, 0o700); err != nil {
		return "", err
	}
	destination, err := os.MkdirTemp(trashDir, "")
	if err != nil {
		return "", err
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(parent, name), filepath.Join(destination, name)); err != nil {
			return "", err
		}
	}
	return destination, nil
}

// RemoveAll also removes read-only directories, such as those of Go's module cache.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		return os.Remove(path)
	}
	_ = os.Chmod(path, 0o700)
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = root.Chmod(name, 0o700) // RemoveAll reports what this could not open up
		}
		return nil
	})
	return os.RemoveAll(path)
}
