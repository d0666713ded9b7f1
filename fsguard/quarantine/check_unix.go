//go:build unix

package quarantine

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
)

const (
	// maxReverts is how often one path is reverted before the sandbox is killed. Each change is exposed for
	// a moment, so a command that repeated it without limit could have it executed.
	maxReverts = 10
	// maxOpenFiles bounds the quarantined files that are kept open for writes that arrive late.
	maxOpenFiles = 64
	// maxRounds bounds the repetitions of a check in which something changed.
	maxRounds = 8
)

// checkAll repeats until the state is stable, since reverting one path can uncover another.
func (m *Monitor) checkAll(phase checkPhase) {
	if m.journal.hasUpdates() {
		m.reportError(m.acquireJournalsLock())
	}
	var found autoexec.SearchResult
	if phase == duringRun {
		found.Rules = m.searchTrackedDirectories()
	} else {
		found = m.searchSubdirectories()
	}
	for range maxRounds {
		m.mustRepeat = false
		m.synchronizeIndexes(phase) // first, since a saved index may have new gitlinks
		m.findRepositories(phase, found.Repositories)
		m.addNestedFiles(found.Rules)
		repositoryCount := len(m.state.Pointers)
		targetCount := len(m.state.ProjectFiles)
		findingCount := len(m.findings)
		for _, t := range m.listTargets() {
			m.reportError(m.checkTarget(t, phase))
		}
		m.synchronizeRedirects(phase)
		hasGrown := len(m.state.Pointers) != repositoryCount || len(m.state.ProjectFiles) != targetCount
		if !m.mustRepeat && !hasGrown && len(m.findings) == findingCount {
			break
		}
		m.scanner.clearCache()
	}
	m.reportError(m.synchronizeHooks(phase))
	if phase != duringRun {
		m.checkNewCommits()
	}
}

func (m *Monitor) synchronizeRedirects(phase checkPhase) {
	for _, path := range slices.Sorted(maps.Keys(m.state.GitDirs)) {
		directory := m.state.GitDirs[path]
		if directory.Redirect == nil || !isDirectory(m.scanner.lookUp(path)) {
			continue
		}
		err := m.synchronizeRedirect(directory, phase)
		if errors.Is(err, errChanged) {
			m.mustRepeat = true
		} else if phase != duringRun {
			m.reportError(err)
		}
	}
}

func (m *Monitor) checkNewCommits() {
	project := m.state.Scope.Project
	histories := slices.DeleteFunc(slices.Collect(maps.Values(m.state.Histories)), func(h *history) bool {
		return h.IsCopy && h.CommonDir != h.GitDir // a linked worktree's commits are its source's too
	})
	if pointer := m.state.Pointers[project]; m.state.Histories[project] == nil && pointer != nil && pointer.GitDir != "" {
		if created := m.newHistory(project); created != nil {
			histories = append(histories, created)
		}
	}
	for _, h := range histories {
		m.reportError(m.markUnreviewedCommits(h))
	}
}

func (m *Monitor) checkTarget(t *target, phase checkPhase) error {
	if t.Mounted && t.Kind == projectFileKind {
		return nil
	}
	current, err := m.captureTarget(t)
	if err == nil && current.equal(t.Baseline) {
		t.pending = pendingChange{}
		return m.checkPointerDestination(t)
	}
	// A rebase in progress reads its list again after each exec command.
	if phase == duringRun && t.Kind == rebaseTodoKind {
		return nil
	}
	if phase == duringRun && t.Kind == projectFileKind && !t.hasSettled(current, m.isReplayingCommits(t.WorkTree)) {
		return nil
	}
	t.pending = pendingChange{}
	if err := m.acquireJournalsLock(); err != nil {
		return err
	}
	current, err = m.captureTarget(t)
	if err != nil {
		if err = m.setAside(change{target: t, path: t.Path}, err.Error()); err != nil {
			return err
		}
	}
	for _, path := range t.listChangedPaths(current) {
		c := change{target: t, path: path, before: t.Baseline[path], after: current[path]}
		// A deletion or an empty file runs nothing, and may be the first half of a checkout or of a write.
		if phase == duringRun && t.Kind == projectFileKind && len(c.after.Content) == 0 {
			continue
		}
		if phase == duringRun && t.Kind == hooksKind && c.after.Type == Absent {
			continue // the whole repository may be about to go
		}
		err = errors.Join(err, m.handleChange(c))
	}
	return errors.Join(err, m.checkPointerDestination(t))
}

// removeEmptiedDirectories removes the directories that the command created only for files that were quarantined.
func (m *Monitor) removeEmptiedDirectories() {
	for path := range m.revertCounts {
		for _, t := range m.state.ProjectFiles {
			if t.FirstMissing != "" && pathutil.Within(path, t.Path) {
				removeEmptyDirectories(t.FirstMissing)
			}
		}
	}
}

// checkPointerDestination removes an unchanged .git entry that has come to lead to an unprotected directory.
func (m *Monitor) checkPointerDestination(t *target) error {
	if t.Kind != pointerKind {
		return nil
	}
	destination := gitrepo.FindGitDir(filepath.Dir(t.Path))
	entry := t.Baseline[t.Path]
	if destination == t.GitDir || destination == "" || entry.Type == Absent || m.isSafePointer(t.Path, entry) {
		m.isDirty = m.isDirty || destination != t.GitDir
		t.GitDir = destination
		return nil
	}
	if err := m.acquireJournalsLock(); err != nil {
		return err
	}
	return m.revertChange(
		change{target: t, path: t.Path, after: entry},
		"it was removed, because it leads to "+destination,
	)
}

// isOutsideChange reports whether a change cannot be the command's.
func (m *Monitor) isOutsideChange(c change) bool {
	return c.target.Mounted || (!m.endTime.IsZero() && m.readChangeTime(c).After(m.endTime))
}

func (m *Monitor) readChangeTime(c change) time.Time {
	if c.after.Type == Absent {
		return time.Unix(0, m.scanner.lookUp(m.scanner.findExistingAncestor(c.path)).Ctim.Nano())
	}
	return time.Unix(0, c.after.changeTime)
}

func (m *Monitor) handleChange(c change) error {
	m.isDirty = true
	result := decision{keep: c.after}
	if !m.isOutsideChange(c) {
		result = m.decideChange(c)
	}
	if result.keep.equal(c.after) || m.isGrantedToOtherRun(c) {
		c.target.setBaseline(c.path, c.after)
		m.protectSymlinkDestination(c)
		return nil
	}
	if c.target.Kind == configKind && c.after.Type == Symlink && string(c.after.Content) == RedirectTarget {
		// This is a copy of the repository made inside. The next round examines it as a regular file.
		if copied := readPath(filepath.Join(filepath.Dir(c.path), RedirectTarget)); copied.Type == RegularFile {
			m.mustRepeat = true
			return writeEntry(c.path, copied)
		}
	}
	c.before = result.keep
	return m.revertChange(c, result.detail)
}

// protectSymlinkDestination adds a target for what a symlink that Git has checked out leads to.
func (m *Monitor) protectSymlinkDestination(c change) {
	if c.target.Kind != projectFileKind || c.after.Type != Symlink {
		return
	}
	destination := pathutil.Resolve(c.target.Path).Path
	if pathutil.Within(c.path, c.target.Path) {
		destination = pathutil.Resolve(c.path).Path
	}
	if !pathutil.Within(c.path, destination) {
		m.addProjectFile(destination, c.target.WorkTree, c.target.Reason, unknownAge)
	}
}

// revertChange stores c.after, and gives the path the state c.before.
func (m *Monitor) revertChange(c change, detail string) error {
	if c.before.Type == Opaque {
		c.before = Entry{}
	}
	m.revertCounts[c.path]++
	if m.revertCounts[c.path] == maxReverts+1 && m.sandbox != nil && !m.closed {
		m.sandbox.Kill()
		m.reportError(fmt.Errorf("the command was killed because %s was changed more than %d times", c.path, maxReverts))
	}
	m.keepOpen(c)
	storeErr := fmt.Errorf("it is not a readable file of at most %d MiB", maxFileBytes>>20)
	if c.after.Type != Opaque {
		storeErr = m.recordChange(c, detail)
	}
	isStored := storeErr == nil
	if !isStored && c.after.Type != Absent {
		if err := m.setAside(c, storeErr.Error()); err != nil {
			return err
		}
	}
	m.reportError(broadcastUpdate(m.host, m.journal.path, update{Path: c.path, Entry: c.before}))
	c.target.setBaseline(c.path, c.before)
	m.isDirty = true
	m.scanner.clearCache()
	// After errChanged, the next round examines the newer content.
	if err := restoreEntry(c, isStored); err != nil && !errors.Is(err, errChanged) {
		return fmt.Errorf("revert %s: %w", c.path, err)
	}
	return nil
}

// restoreEntry gives a path the state c.before. If isStored is set, it does not overwrite anything but c.after.
func restoreEntry(c change, isStored bool) error {
	if isStored && c.target.Kind == configKind {
		err := writeLockedConfig(c.path, c.after, c.before, revertLockTimeout)
		if !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrPermission) { // a command can block the lock
			return err
		}
	}
	if isStored && !readPath(c.path).equal(c.after) {
		return errChanged
	}
	return writeEntry(c.path, c.before)
}

// recordChange stores a change and reports it.
func (m *Monitor) recordChange(c change, detail string) error {
	if err := saveRecord(m.host, m.newRecord(c)); err != nil {
		return fmt.Errorf("store the change to %s: %w", c.path, err)
	}
	m.addFinding(c, detail)
	return nil
}

func (m *Monitor) newRecord(c change) *Record {
	return &Record{
		Path:        c.path,
		Project:     m.state.Scope.Project,
		Time:        time.Now(),
		Reason:      c.target.Reason,
		Before:      c.before,
		After:       c.after,
		IsGitConfig: c.target.Kind == configKind && c.after.Type == RegularFile,
	}
}

func (m *Monitor) addFinding(c change, detail string) {
	m.findings = append(m.findings, Finding{
		Path:          c.path,
		ProtectedPath: c.target.Path,
		Reason:        c.target.Reason,
		Detail:        detail,
	})
}

// setAside renames an entry that cannot be stored. That loses nothing and needs no free space.
func (m *Monitor) setAside(c change, cause string) error {
	name := fmt.Sprintf("%s.%d%s", filepath.Base(c.path), time.Now().UnixMicro(), setAsideSuffix)
	_ = nofollow.GrantOwnerAccess(filepath.Dir(c.path), 0o700) // the rename reports it
	if err := nofollow.Rename(c.path, name); err != nil {
		return err
	}
	m.addFinding(c, "it was renamed to "+name+", because "+cause)
	m.scanner.clearCache()
	return nil
}

// openFile is a quarantined file that the command may still have open.
type openFile struct {
	file   *os.File
	change change
}

func (m *Monitor) keepOpen(c change) {
	if m.closed || c.after.Type != RegularFile || len(m.openFiles) == maxOpenFiles {
		return
	}
	if file, err := nofollow.OpenFile(c.path, unix.O_RDONLY); err == nil {
		m.openFiles = append(m.openFiles, openFile{file: file, change: c})
	}
}

// storeLateWrites completes the records of files that the command went on writing after they were unlinked.
func (m *Monitor) storeLateWrites() {
	for _, open := range m.openFiles {
		content, err := pathutil.ReadOpenFile(open.file, maxFileBytes)
		open.file.Close()
		partial := m.newRecord(open.change)
		open.change.after = open.change.after.withContent(content)
		if err != nil || open.change.after.equal(partial.After) {
			continue
		}
		if err := saveRecord(m.host, m.newRecord(open.change)); err == nil {
			m.reportError(Discard(m.host, []*Record{partial}))
		}
	}
}
