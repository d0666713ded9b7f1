package filesync

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

const (
	maxSymlinkBytes = 4096
	// maxFileSyncs is the number of files up to which each gets its own fsync.
	maxFileSyncs = 64
)

var errConflict = errors.New("the path has another change")

// outcome is what the destination has done with a transfer.
type outcome struct {
	// Applied has the version that each changed path now has. It is the zero value for a deletion.
	Applied   map[string]version
	Conflicts []string
	Failures  []Failure
	// Repositories is keyed like [snapshot.Repositories].
	Repositories map[string]repositoryOutcome
}

// isComplete reports whether the destination has every change.
func (o *outcome) isComplete() bool { return len(o.Conflicts)+len(o.Failures) == 0 }

type applier struct {
	*tree
	outcome
	approver      *approver
	syncsEachFile bool
}

// applyFiles reads what sendFiles wrote. Each file is replaced atomically, and only if it still has the version Before.
// With a nil approver, changes to protected files are subject to the quarantine.
func (t *tree) applyFiles(input *decoder, changes []fileChange, approver *approver) (outcome, error) {
	a := applier{tree: t, approver: approver, syncsEachFile: len(changes) <= maxFileSyncs}
	a.Applied = map[string]version{}
	blockingDeletions, otherDeletions := splitDeletions(changes)
	for _, change := range blockingDeletions {
		a.recordResult(change, a.deleteFile(change))
	}
	for _, change := range changes {
		if !change.After.exists() {
			continue
		}
		content := input.openBlob()
		writeErr := a.writeFile(&change, content)
		if errors.Is(writeErr, syscall.ENOSPC) || errors.Is(writeErr, syscall.EDQUOT) {
			return a.outcome, fmt.Errorf("write %s: %w", change.Path, getCause(writeErr))
		}
		if err := content.discardRest(); err != nil {
			return a.outcome, err
		}
		a.recordResult(change, writeErr)
	}
	// These come last, so that an interrupted transfer leaves a renamed file under at least one of its names.
	for _, change := range otherDeletions {
		a.recordResult(change, a.deleteFile(change))
	}
	if a.syncsEachFile {
		return a.outcome, nil
	}
	return a.outcome, t.flushFileSystem()
}

// splitDeletions separates the deletions that let a file replace a directory, or the reverse, from the others.
func splitDeletions(changes []fileChange) (blocking, other []fileChange) {
	isNewFile := map[string]bool{}
	isParent := map[string]bool{}
	for _, change := range changes {
		if change.After.exists() && !change.Before.exists() {
			// A file system may ignore letter case.
			isNewFile[strings.ToLower(change.Path)] = true
			for parent := path.Dir(change.Path); parent != "." && !isParent[parent]; parent = path.Dir(parent) {
				isParent[parent] = true
			}
		}
	}
	for _, change := range changes {
		if change.After.exists() {
			continue
		}
		isBlocking := isParent[change.Path]
		for name := strings.ToLower(change.Path); name != "."; name = path.Dir(name) {
			isBlocking = isBlocking || isNewFile[name]
		}
		if isBlocking {
			blocking = append(blocking, change)
		} else {
			other = append(other, change)
		}
	}
	return blocking, other
}

// getCause omits the name of a temporary file from err.
func getCause(err error) error {
	if errno, isErrno := errors.AsType[syscall.Errno](err); isErrno {
		return errno
	}
	return err
}

func (a *applier) recordResult(change fileChange, err error) {
	switch {
	case err == nil:
		a.Applied[change.Path] = change.After
	case errors.Is(err, errConflict):
		a.Conflicts = append(a.Conflicts, change.Path)
	default:
		a.Failures = append(a.Failures, Failure{Path: change.Path, Reason: getCause(err).Error()})
	}
}

func (a *applier) checkUnchanged(change fileChange) error {
	current, err := a.readVersion(change.Path)
	if err == nil && current != change.Before && current != change.After {
		return errConflict
	}
	return err
}

func (a *applier) deleteFile(change fileChange) error {
	if err := a.checkUnchanged(change); err != nil {
		return err
	}
	if status, err := a.readStatus(change.Path); getKind(status) == kindAbsent {
		return err
	}
	if err := a.approver.commitChange(change, nil, func() error { return a.root.Remove(change.Path) }); err != nil {
		return err
	}
	for parent := path.Dir(change.Path); parent != "." && a.root.Remove(parent) == nil; parent = path.Dir(parent) {
		a.directories.Delete(parent)
	}
	return nil
}

// createDirectory returns errConflict if a file or a symlink is in the way.
func (t *tree) createDirectory(name string) error {
	if isDirectory, err := t.isDirectory(name); isDirectory || err != nil {
		return err
	}
	if err := t.createDirectory(path.Dir(name)); err != nil {
		return err
	}
	err := t.root.Mkdir(name, 0o777)
	if errors.Is(err, fs.ErrExist) {
		return errConflict
	}
	return err
}

// writeFile sets change.After to the version that it has received, since the source may have changed after its scan.
func (a *applier) writeFile(change *fileChange, content io.Reader) error {
	if err := a.createDirectory(path.Dir(change.Path)); err != nil {
		return err
	}
	temporaryPath := path.Join(path.Dir(change.Path), temporaryPrefix+rand.Text())
	var received bytes.Buffer
	if a.approver.needsApproval(change.Path) {
		content = io.TeeReader(content, &received)
	}
	err := a.writeTemporaryFile(temporaryPath, change, content)
	if err == nil {
		err = a.checkUnchanged(*change)
	}
	if err == nil {
		err = a.removeEmptyDirectory(change.Path)
	}
	if err == nil {
		rename := func() error { return a.root.Rename(temporaryPath, change.Path) }
		err = a.approver.commitChange(*change, received.Bytes(), rename)
	}
	if err != nil {
		_ = a.root.Remove(temporaryPath)
	}
	return err
}

// removeEmptyDirectory returns errConflict if name is a directory that contains a file.
func (a *applier) removeEmptyDirectory(name string) error {
	if isDirectory, err := a.isDirectory(name); !isDirectory {
		return err
	}
	entries, err := fs.ReadDir(a.root.FS(), name)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			return errConflict
		}
		if err := a.removeEmptyDirectory(path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	a.directories.Delete(name)
	return a.root.Remove(name)
}

func (a *applier) writeTemporaryFile(name string, change *fileChange, content io.Reader) (err error) {
	kind := change.After.Kind
	if kind == kindSymlink {
		var target strings.Builder
		change.After, err = copyAndHash(&target, io.LimitReader(content, maxSymlinkBytes), kind)
		if err != nil {
			return err
		}
		return a.root.Symlink(target.String(), name)
	}
	file, err := a.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, setExecutable(0o666, kind))
	if err != nil {
		return err
	}
	if previous, _ := a.readStatus(change.Path); previous.Exists() && previous.Mode.IsRegular() {
		mode := previous.Mode.Perm()
		if getKind(previous) != kind {
			mode = setExecutable(mode, kind)
		}
		_ = file.Chmod(mode) // some file systems have no modes
	}
	change.After, err = copyAndHash(file, content, kind)
	if err == nil && a.syncsEachFile {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// setExecutable lets those who can read a file of kindExecutable execute it, and nobody any other.
func setExecutable(mode fs.FileMode, kind fileKind) fs.FileMode {
	if kind == kindExecutable {
		return mode | 0o100 | mode&0o444>>2
	}
	return mode &^ 0o111
}
