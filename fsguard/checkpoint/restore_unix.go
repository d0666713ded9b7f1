//go:build unix

package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/fsguard/internal/progress"
	"github.com/sluice/sluice/policy/workspace"
)

const (
	// restoreName is the same for every file, so that completing an interrupted undo removes what that left.
	restoreName    = temporaryPrefix + "undo"
	permissionBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky
	// maxReportedErrors bounds the length of an undo's error.
	maxReportedErrors = 10
)

// restorer applies an undo's steps. It reaches no path through a symlink.
type restorer struct {
	*reader
	// modes holds the final mode of each directory that has been restored, or made writable for its entries' sake.
	modes  map[string]fs.FileMode
	errors []error
}

// applySteps continues after an error with one path. It needs the lock.
func (r *reader) applySteps(ctx context.Context, steps []workspace.Change, terminal io.Writer) error {
	w := &restorer{reader: r, modes: map[string]fs.FileMode{}}
	var doneCount atomic.Int64
	defer progress.Show(terminal, func() string {
		return fmt.Sprintf("restoring files: %d of %d", doneCount.Load(), len(steps))
	})()
	for _, step := range steps {
		w.makeAncestorsWritable(step.Path)
	}
	for _, step := range slices.Backward(steps) {
		if step.Before.Exists() && (!step.After.Exists() || step.Before.Mode.IsDir() != step.After.Mode.IsDir()) {
			w.recordError(step.Path, w.removePath(step))
		}
	}
	for _, step := range steps {
		if step.After.Exists() && ctx.Err() == nil {
			w.recordError(step.Path, w.createPath(step))
		}
		doneCount.Add(1)
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(w.modes))) {
		w.recordError(path, changeDirMode(path, w.modes[path]))
	}
	return errors.Join(append(w.errors, ctx.Err())...)
}

func (w *restorer) recordError(path string, err error) {
	if err != nil && len(w.errors) < maxReportedErrors {
		w.errors = append(w.errors, fmt.Errorf("restore %s: %w", w.store.getRelativePath(path), err))
	}
}

func (w *restorer) makeAncestorsWritable(path string) {
	const ownerAccess = 0o700
	directory := filepath.Dir(path)
	entry := w.store.index.Lookup(directory)
	if _, isDone := w.modes[directory]; isDone || !entry.Mode.IsDir() || entry.Mode&ownerAccess == ownerAccess {
		return
	}
	w.makeAncestorsWritable(directory)
	w.modes[directory] = entry.Mode
	w.recordError(directory, nofollow.GrantOwnerAccess(directory, ownerAccess))
}

// checkUnchanged fails if the file at step.Path has been written since the undo's checkpoint.
func checkUnchanged(step workspace.Change) error {
	current, err := workspace.ReadStatus(step.Path)
	isReplaced := current.Inode != step.Before.Inode || current.ModTime != step.Before.ModTime
	if err == nil && current.Exists() && !current.Mode.IsDir() && isReplaced {
		return errors.New("another program has just changed it")
	}
	return err
}

func (w *restorer) removePath(step workspace.Change) error {
	if !step.Before.Mode.IsDir() {
		if err := checkUnchanged(step); err != nil {
			return err
		}
		return ignoreMissing(nofollow.Remove(step.Path))
	}
	err := nofollow.RemoveDir(step.Path)
	if err == nil {
		delete(w.modes, step.Path)
	}
	if errors.Is(err, unix.ENOTEMPTY) && !step.After.Exists() { // it holds later work, or something omitted
		return nil
	}
	return ignoreMissing(err)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (w *restorer) createPath(step workspace.Change) error {
	if step.After.Mode.IsDir() {
		if step.Before.Mode.IsDir() { // it may not even be readable
			w.modes[step.Path] = step.After.Mode
			return nofollow.GrantOwnerAccess(step.Path, 0o700)
		}
		fd, err := nofollow.MakeDir(step.Path)
		if err != nil {
			return err
		}
		w.modes[step.Path] = step.After.Mode
		return unix.Close(fd)
	}
	if err := checkUnchanged(step); err != nil {
		return err
	}
	if step.After.Mode&fs.ModeSymlink != 0 {
		target, err := w.readContent(step.After)
		if err != nil {
			return err
		}
		return nofollow.ReplaceWithSymlink(step.Path, string(target))
	}
	return nofollow.ReplaceWithStream(step.Path, restoreName, step.After.Mode&permissionBits, func(file io.Writer) error {
		return w.objects.CopyObject(file, step.After.Content)
	})
}

func changeDirMode(path string, mode fs.FileMode) error {
	directory, err := nofollow.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer directory.Close()
	return directory.Chmod(mode & permissionBits)
}
