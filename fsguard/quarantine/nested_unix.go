//go:build unix

package quarantine

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/pathutil"
)

const (
	// minSearchInterval is the shortest period of the searches during a run.
	minSearchInterval = time.Second
	// searchIntervalFactor lengthens the period in a large project, so that searches take 2% of the time at most.
	searchIntervalFactor = 50
)

// searchTrackedDirectories returns the new rules in directories that Git tracked at launch, if a search is due.
// An editor or an agent may be open there. Other directories wait for the command's exit, because test suites
// create repositories and settings in temporary directories and delete them again.
func (m *Monitor) searchTrackedDirectories() []autoexec.Rule {
	startTime := time.Now()
	if m.measureRunTime() < minSearchInterval || startTime.Before(m.nextSearchTime) {
		return nil
	}
	result, _ := m.state.Scope.Search.Run() // the search at exit reports it
	m.nextSearchTime = startTime.Add(max(minSearchInterval, searchIntervalFactor*time.Since(startTime)))
	return slices.DeleteFunc(m.selectNewRules(result.Rules), func(rule autoexec.Rule) bool {
		if _, isCached := m.trackedDirs[rule.Directory]; !isCached {
			m.trackedDirs[rule.Directory] = m.wasTrackedDirectory(rule.Directory)
		}
		return !m.trackedDirs[rule.Directory]
	})
}

// selectNewRules returns the rules whose paths have no target.
func (m *Monitor) selectNewRules(rules []autoexec.Rule) []autoexec.Rule {
	if len(rules) == 0 {
		return nil
	}
	hasTarget := map[string]bool{}
	for _, t := range m.state.ProjectFiles {
		hasTarget[t.Path] = true
	}
	return slices.DeleteFunc(slices.Clone(rules), func(rule autoexec.Rule) bool { return hasTarget[rule.Path] })
}

// searchSubdirectories returns what exists at any depth, also in directories that the command has made unreadable.
func (m *Monitor) searchSubdirectories() autoexec.SearchResult {
	attempted := map[string]bool{}
	for {
		result, err := m.state.Scope.Search.Run()
		m.reportError(err)
		attemptCount := len(attempted)
		for _, directory := range result.UnreadableDirs {
			if stat := lstat(directory); stat != nil && stat.Ctim.Nano() >= m.state.StartTime {
				attempted[directory] = true
				m.scanner.clearCache()
				m.scanner.lookUp(directory) // restores the owner's access
			}
		}
		if len(attempted) == attemptCount {
			return result
		}
	}
}

// findInnermostWorkTree returns the innermost work tree that contains directory, or "".
func (m *Monitor) findInnermostWorkTree(directory string) string {
	for ancestor := range pathutil.Ancestors(directory) {
		hasPointer := m.state.Pointers[ancestor] != nil && m.scanner.lookUp(filepath.Join(ancestor, ".git")) != nil
		if hasPointer || m.state.Histories[ancestor] != nil {
			return ancestor
		}
	}
	return ""
}

// isInProjectOrRepository reports false for the rest of a granted directory, which may be a tool's cache.
func (m *Monitor) isInProjectOrRepository(directory string) bool {
	return pathutil.Within(directory, m.state.Scope.Project) || m.findInnermostWorkTree(directory) != ""
}

// addNestedFiles adds a target for each of rules that has none. Its path did not exist at launch.
func (m *Monitor) addNestedFiles(rules []autoexec.Rule) {
	for _, rule := range m.selectNewRules(rules) {
		if !m.isInProjectOrRepository(rule.Directory) {
			continue
		}
		t := m.addProjectFile(rule.Path, m.findInnermostWorkTree(rule.Directory), rule.Reason, changedDuringRun)
		if t == nil {
			continue
		}
		t.Directory = rule.Directory
		t.FirstMissing = t.Path
		if parent := filepath.Dir(t.Path); parent != t.Directory {
			t.FirstMissing = parent
		}
		m.inheritBaseline(t)
	}
}

func (m *Monitor) readDirectoryInode(directory string) uint64 {
	if stat := m.scanner.lookUp(directory); isDirectory(stat) {
		return stat.Ino
	}
	return 0
}

// inheritBaseline gives t the state that it had at launch, if its directory had another path then.
func (m *Monitor) inheritBaseline(t *target) {
	inode := m.readDirectoryInode(t.Directory)
	index := slices.IndexFunc(m.state.ProjectFiles, func(source *target) bool {
		return inode != 0 && source.DirectoryInode == inode && m.isDirectoryGone(source) &&
			source.Path == source.Directory+t.Path[len(t.Directory):]
	})
	if index < 0 {
		return
	}
	source := m.state.ProjectFiles[index]
	t.Initial = source.Initial.move(source.Directory, t.Directory)
	t.Baseline = maps.Clone(t.Initial)
	// A relative symlink has another destination now, which is protected when the symlink is accepted as a change.
	maps.DeleteFunc(t.Baseline, func(_ string, entry Entry) bool { return entry.Type == Symlink })
}

// isDirectoryGone reports whether the subdirectory that t configures was removed or renamed.
func (m *Monitor) isDirectoryGone(t *target) bool {
	if t.Directory == "" {
		return false
	}
	inode := m.readDirectoryInode(t.Directory)
	return inode == 0 || (t.DirectoryInode != 0 && inode != t.DirectoryInode)
}
