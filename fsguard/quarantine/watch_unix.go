//go:build unix

package quarantine

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
)

const (
	// watchDelay spares a short command the cost of the watches. The check at its exit covers that time.
	watchDelay = 20 * time.Millisecond
	// pollInterval covers directories that cannot be watched, and is the period of the heartbeat.
	pollInterval = 500 * time.Millisecond
)

// Sandbox is what a monitor needs from the running sandbox.
type Sandbox interface {
	// Unmount lifts the read-only mounts at paths.
	Unmount(paths []string) error
	// MountReadOnly makes path read-only.
	MountReadOnly(path string) error
	// Retain keeps a descriptor open until the command's last process has exited.
	Retain(fd int)
	// Kill ends every process.
	Kill()
}

// Watch examines the protected paths whenever one changes, until Close.
func (m *Monitor) Watch(sandbox Sandbox) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sandbox = sandbox
	m.watchers.Go(m.watchPaths)
	if m.GitStartDir() != "" {
		m.watchers.Go(m.awaitGitStart)
	}
}

func (m *Monitor) stopWatchers() {
	close(m.stopWatching)
	// This reader ends the wait in awaitGitStart.
	if directory := m.GitStartDir(); directory != "" {
		if reader, err := openGitStartReader(directory); err == nil {
			defer reader.Close()
		}
	}
	m.watchers.Wait()
}

func (m *Monitor) watchPaths() {
	var notifier *changeNotifier
	defer func() { notifier.close() }()
	lastMessage := ""
	for delay := watchDelay; ; {
		select {
		case <-m.stopWatching:
			return
		case <-notifier.changes():
		case <-time.After(delay):
		}
		if notifier == nil {
			notifier = newChangeNotifier(m.sandbox)
		}
		err := m.runPass(func() {
			m.journal.recordHeartbeat()
			m.protectHiddenWorktrees()
			m.checkAll(duringRun)
			delay = pollInterval
			if m.hasPendingChanges() {
				delay = settleInterval
			}
			if notifier.add(m.listWatchedNames()) {
				delay = 0 // a change before a watch existed causes no event
			}
		})
		if err != nil && err.Error() != lastMessage {
			lastMessage = err.Error()
			m.reporter.OnError(err)
		}
	}
}

func (m *Monitor) hasPendingChanges() bool {
	return slices.ContainsFunc(m.state.ProjectFiles, func(t *target) bool { return t.pending.state != nil }) ||
		slices.ContainsFunc(m.state.Indexes, func(index *privateIndex) bool { return index.isPending })
}

// anyName stands for every entry of a directory.
const anyName = ""

// listWatchedNames maps directories to the names in them whose change can affect a protected path.
func (m *Monitor) listWatchedNames() map[string][]string {
	names := map[string][]string{}
	addPath := func(path string) {
		for ancestor := range pathutil.Ancestors(path) {
			parent := filepath.Dir(ancestor)
			if isDirectory(m.scanner.lookUp(parent)) && m.state.Scope.IsWritable(parent) {
				names[parent] = append(names[parent], filepath.Base(ancestor))
			}
		}
	}
	for _, t := range m.listTargets() {
		if t.Kind != rebaseTodoKind {
			addPath(t.Path)
		}
	}
	for directory := range m.state.Pointers {
		addPath(filepath.Join(directory, "HEAD"))
	}
	for path := range m.state.GitDirs {
		addPath(filepath.Join(path, "index"))
		for _, name := range []string{"worktrees", "modules"} {
			addPath(filepath.Join(path, name))
			names[filepath.Join(path, name)] = []string{anyName}
		}
	}
	for _, index := range m.state.Indexes {
		addPath(index.HostPath)
		addPath(index.PrivatePath)
	}
	for _, directory := range m.scanner.directories {
		names[directory] = []string{anyName}
	}
	return names
}

// protectHiddenWorktrees makes a worktree that a program outside has added read-only. To Git inside it looks
// deleted, so `git worktree prune` would remove its HEAD and index.
func (m *Monitor) protectHiddenWorktrees() {
	scope := &m.state.Scope
	for path := range m.state.GitDirs {
		if !isDirectory(m.scanner.lookUp(filepath.Join(path, "worktrees"))) {
			continue
		}
		adminDirs, _ := gitrepo.ListWorktreeDirs(path) // findRepositories reports it
		for _, adminDir := range adminDirs {
			dotGit := gitrepo.ReadPointer(filepath.Join(adminDir, "gitdir"), "")
			if dotGit == "" || !scope.IsWritable(adminDir) {
				continue
			}
			workTree := filepath.Dir(pathutil.Resolve(dotGit).Path)
			if scope.IsWritable(workTree) || workTree == scope.Project {
				continue
			}
			if _, err := os.Lstat(dotGit); err != nil || scope.IsExempt(adminDir, adminDir) {
				continue
			}
			if err := m.sandbox.MountReadOnly(adminDir); err != nil {
				m.reportError(err)
				continue
			}
			// Its files are examined once more: the command may have created it.
			m.checkWorktreeOnce(adminDir)
			scope.Writable[adminDir] = false
			m.isDirty = true
		}
	}
}

func (m *Monitor) checkWorktreeOnce(adminDir string) {
	clear(m.visitedGitDirs)
	m.addGitDir(adminDir, changedDuringRun)
	if directory := m.state.GitDirs[adminDir]; directory != nil {
		for _, t := range directory.Targets {
			m.reportError(m.checkTarget(t, afterCommand))
		}
		delete(m.state.GitDirs, adminDir)
	}
}
