//go:build unix

package quarantine

import (
	"errors"
	"path/filepath"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/policy/autoexec"
)

// privateHooks is a writable copy of a hooks directory. It replaces the read-only mount when the command starts Git,
// as every hook installer does to locate the directory. The host's directory changes only through a review.
type privateHooks struct {
	Directory string
	// Copied is the state of the host's directory that the copy was last updated from.
	Copied snapshot
	// Recorded is the state of the copy, by the host's paths, that needs no new record.
	Recorded snapshot
}

// captureDirectory returns the state of directory, whether or not the command can write it.
func captureDirectory(directory string) (snapshot, error) {
	return newScanner(&autoexec.Scope{Writable: map[string]bool{directory: true}}).captureSnapshot(directory)
}

// createPrivateHooks fills the private hooks directory, and returns the read-only mounts to remove.
// A directory that cannot be copied stays read-only.
func (m *Monitor) createPrivateHooks() []string {
	hostDir := m.state.Scope.PrivateHooksDir
	if hostDir == "" {
		return nil
	}
	hooks := &privateHooks{Directory: m.LocatePrivateCopies().HookDirs[hostDir], Recorded: snapshot{}}
	if _, err := hooks.copyHostChanges(hostDir); err != nil || copyInertFiles(hostDir, hooks.Directory) != nil {
		return nil
	}
	m.state.Hooks = hooks
	return []string{hostDir}
}

// copyInertFiles copies Git's sample hooks, which a snapshot omits.
func copyInertFiles(sourceDir, destinationDir string) error {
	names, err := nofollow.ListNames(sourceDir)
	for _, name := range names {
		if !isInert(name) {
			continue
		}
		if entry := readPath(filepath.Join(sourceDir, name)); entry.Type == RegularFile {
			err = errors.Join(err, nofollow.CreateFile(filepath.Join(destinationDir, name), entry.Content, entry.Perm))
		}
	}
	return err
}

// copyHostChanges updates the copy with the changes to hostDir, and reports whether there were any.
func (h *privateHooks) copyHostChanges(hostDir string) (bool, error) {
	current, err := captureDirectory(hostDir)
	if err != nil {
		return false, err
	}
	changedPaths := (&target{Baseline: h.Copied}).listChangedPaths(current)
	for _, path := range changedPaths {
		if err := writeEntry(filepath.Join(h.Directory, path[min(len(hostDir), len(path)):]), current[path]); err != nil {
			return false, err
		}
		h.Recorded[path] = current[path]
		if current[path].Type == Absent || current[path].Type == Opaque {
			delete(h.Recorded, path)
		}
	}
	h.Copied = current
	return len(changedPaths) > 0, nil
}

// synchronizeHooks copies changes made outside while the command runs, and then quarantines the command's changes.
func (m *Monitor) synchronizeHooks(phase checkPhase) error {
	hooks := m.state.Hooks
	if hooks == nil {
		return nil
	}
	hostDir := m.state.Scope.PrivateHooksDir
	if phase == duringRun {
		hasChanged, err := hooks.copyHostChanges(hostDir)
		m.isDirty = m.isDirty || hasChanged
		return err
	}
	t := &target{Path: hostDir, Kind: hooksKind, Reason: autoexec.GitReason, Baseline: hooks.Recorded}
	private, err := captureDirectory(hooks.Directory)
	if err != nil {
		m.addFinding(change{target: t, path: hostDir}, "it was not saved, because "+err.Error())
		return nil
	}
	private = private.move(hooks.Directory, hostDir)
	for _, path := range t.listChangedPaths(private) {
		c := change{target: t, path: path, before: readPath(path), after: private[path]}
		err = errors.Join(err, m.handleHookChange(c))
	}
	if err == nil && !private.equal(hooks.Recorded) {
		hooks.Recorded = private
		m.isDirty = true
	}
	return err
}

// handleHookChange quarantines a change to the private hooks directory. c.before is the state on the host.
func (m *Monitor) handleHookChange(c change) error {
	switch {
	case c.after.equal(c.before):
		return nil
	case c.after.Type == Opaque:
		m.addFinding(c, "it was not saved, because it is a special or oversized file")
		return nil
	case c.after.Type == RegularFile && filepath.Dir(c.path) == c.target.Path && isNewLFSHook(c):
		return writeEntry(c.path, c.after)
	}
	return m.recordChange(c, "")
}
