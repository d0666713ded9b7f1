//go:build unix

package quarantine

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
)

// Coverage is what the runs that have not finished their checks protect, according to their journals.
type Coverage struct {
	runs []*runCoverage
	// hasUnreadableJournal is set if a run may protect any path.
	hasUnreadableJournal bool
}

// runCoverage indexes the state of one run. Its paths are in lower case, since some file systems ignore case.
type runCoverage struct {
	state *runState
	// accepted has the states that the run has accepted, by exact path.
	accepted map[string][]Entry
	// targetPaths are protected with everything in them, and targetAncestors if they are symlinks.
	targetPaths, targetAncestors map[string]bool
	// workTreeNames are the relative paths that will be protected in a work tree that the run has not found yet.
	workTreeNames map[string]bool
}

// LoadCoverage reads the journals of all runs, including killed ones that were not recovered yet.
func LoadCoverage(host *hostenv.Host) Coverage {
	var coverage Coverage
	for _, path := range listJournals(host) {
		switch state, err := readVersioned[*runState](filepath.Join(path, stateFile)); {
		case err == nil:
			coverage.runs = append(coverage.runs, newRunCoverage(state))
		case !errors.Is(err, fs.ErrNotExist): // without a state, the command has not started or the run has finished
			coverage.hasUnreadableJournal = true
		}
	}
	return coverage
}

func newRunCoverage(state *runState) *runCoverage {
	run := &runCoverage{
		state:           state,
		accepted:        map[string][]Entry{},
		targetPaths:     map[string]bool{},
		targetAncestors: map[string]bool{},
		workTreeNames:   map[string]bool{},
	}
	for _, name := range state.Scope.RelativeHookPaths {
		run.workTreeNames[strings.ToLower(filepath.Clean(name))] = true
	}
	for _, t := range state.ProjectFiles {
		run.addAcceptedStates(t)
		lowerPath := strings.ToLower(t.Path)
		run.targetPaths[lowerPath] = true
		for ancestor := range pathutil.Ancestors(lowerPath) {
			run.targetAncestors[ancestor] = true
		}
		if name, isInWorkTree := strings.CutPrefix(t.Path, t.WorkTree+"/"); isInWorkTree && t.WorkTree != "" {
			run.workTreeNames[strings.ToLower(name)] = true
		}
	}
	for _, t := range state.Pointers {
		run.addAcceptedStates(t)
	}
	for _, directory := range state.GitDirs {
		for _, t := range directory.Targets {
			run.addAcceptedStates(t)
		}
	}
	return run
}

func (r *runCoverage) addAcceptedStates(t *target) {
	for _, states := range []snapshot{t.Baseline, t.Initial} {
		for path, entry := range states {
			r.accepted[path] = append(r.accepted[path], entry)
		}
	}
}

// IsUnchecked reports whether a run protects the file or symlink at path, and has not accepted the state that has mode
// and whose content has the SHA-256 digest. Timestamps cannot tell: a command can rename an old file into position,
// and some paths are examined only at its exit.
func (c Coverage) IsUnchecked(path string, mode fs.FileMode, digest [sha256.Size]byte) bool {
	stored := Entry{Type: RegularFile, Perm: mode.Perm()}
	if mode&fs.ModeSymlink != 0 {
		stored.Type = Symlink
	}
	isStoredState := func(entry Entry) bool {
		return entry.Type == stored.Type && entry.IsExecutable() == stored.IsExecutable() &&
			sha256.Sum256(entry.Content) == digest
	}
	return c.hasUnreadableJournal || slices.ContainsFunc(c.runs, func(run *runCoverage) bool {
		return run.isProtected(path, stored.Type == Symlink) && !slices.ContainsFunc(run.accepted[path], isStoredState)
	})
}

// isProtected reports whether path has a target, or gets one when the run next searches for them.
func (r *runCoverage) isProtected(path string, isSymlink bool) bool {
	scope := &r.state.Scope
	if !scope.IsWritable(path) {
		return false
	}
	if isSymlink && r.targetAncestors[strings.ToLower(path)] {
		return true
	}
	for _, rule := range scope.Search.MatchRules(path) {
		if !scope.IsExempt(path, rule.Path) {
			return true
		}
	}
	for ancestor := range pathutil.Ancestors(path) {
		if r.targetPaths[strings.ToLower(ancestor)] && !scope.IsExempt(path, ancestor) {
			return true
		}
		if ancestor != path && scope.IsWritable(ancestor) && r.isRepositoryFile(ancestor, path, isSymlink) {
			return true
		}
	}
	return false
}

// isRepositoryFile reports whether path is protected because its ancestor directory is a Git directory or a work tree.
func (r *runCoverage) isRepositoryFile(directory, path string, isSymlink bool) bool {
	scope := &r.state.Scope
	name := strings.ToLower(strings.TrimPrefix(path[len(directory):], "/"))
	if entry := gitrepo.FindExecutedPath(directory, filepath.Join(directory, name)); entry != "" {
		isRepository := name == ".git" || strings.EqualFold(filepath.Base(directory), ".git") ||
			r.state.GitDirs[directory] != nil || gitrepo.IsGitDir(directory)
		if isRepository && !scope.IsExempt(path, entry) {
			return true
		}
	}
	for protectedName := range r.workTreeNames {
		isMatch := pathutil.Within(name, protectedName) || (isSymlink && pathutil.Within(protectedName, name))
		if isMatch && !scope.IsExempt(path, filepath.Join(directory, protectedName)) &&
			lstat(filepath.Join(directory, ".git")) != nil {
			return true
		}
	}
	return false
}
