//go:build unix

package quarantine

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
)

// protectNewWorkTrees adds the project files of each work tree that has appeared since launch.
func (m *Monitor) protectNewWorkTrees() {
	for _, workTree := range slices.Sorted(maps.Keys(m.state.NewWorkTrees)) {
		gitDirPath := gitrepo.FindGitDir(workTree)
		if gitDirPath == "" || !gitrepo.IsGitDir(gitDirPath) {
			continue // Git is still creating it
		}
		repositoryAge := m.state.NewWorkTrees[workTree]
		delete(m.state.NewWorkTrees, workTree)
		m.isDirty = true
		commonDir := gitrepo.FindCommonDir(gitDirPath)
		for _, source := range slices.Sorted(maps.Keys(m.state.Histories)) {
			if source != workTree && m.state.Histories[source].CommonDir == commonDir {
				m.copyProjectFiles(source, workTree, repositoryAge)
				break
			}
		}
		for _, hookPath := range m.state.Scope.RelativeHookPaths {
			m.addProjectFile(filepath.Join(workTree, hookPath), workTree, autoexec.GitReason, repositoryAge)
		}
	}
}

// copyProjectFiles protects in workTree what is protected in source, a work tree of the same repository.
// The content that source had at launch is accepted there too. It returns the new targets.
func (m *Monitor) copyProjectFiles(source, workTree string, repositoryAge age) []*target {
	var copies []*target
	if original := m.state.Histories[source]; original != nil && m.state.Histories[workTree] == nil {
		if copied := m.newHistory(workTree); copied != nil {
			copied.TipsFile = original.TipsFile
			copied.IsCopy = true
			m.state.Histories[workTree] = copied
		}
	}
	for _, original := range m.state.ProjectFiles {
		if original.WorkTree != source || !pathutil.Within(original.Path, source) {
			continue
		}
		path := filepath.Join(workTree, original.Path[len(source):])
		t := m.addProjectFile(path, workTree, original.Reason, repositoryAge)
		if t == nil {
			continue
		}
		if pathutil.Within(original.Directory, source) {
			t.Directory = filepath.Join(workTree, original.Directory[len(source):])
		}
		if t.Baseline == nil {
			t.Initial = original.Initial.move(source, workTree)
			copies = append(copies, t)
		}
	}
	return copies
}

// addProjectFile returns the new target, or nil if path has one already or cannot be written.
func (m *Monitor) addProjectFile(path, workTree, reason string, fileAge age) *target {
	isProtected := slices.ContainsFunc(m.state.ProjectFiles, func(t *target) bool { return t.Path == path })
	if isProtected || !m.state.Scope.IsWritable(path) {
		return nil
	}
	t := m.newTarget(path, projectFileKind, fileAge)
	t.Reason = reason
	t.WorkTree = workTree
	m.state.ProjectFiles = append(m.state.ProjectFiles, t)
	return t
}

// followRename moves the state of a Git directory that was renamed to path, so that it keeps the user's hooks.
func (m *Monitor) followRename(path string) bool {
	for oldPath, directory := range m.state.GitDirs {
		if directory.Inode != m.scanner.lookUp(path).Ino || m.isAtSamePath(directory) {
			continue
		}
		for _, t := range directory.Targets {
			t.move(oldPath, path)
		}
		delete(m.state.GitDirs, oldPath)
		directory.Path = path
		m.state.GitDirs[path] = directory
		if filepath.Base(oldPath) == ".git" && filepath.Base(path) == ".git" {
			for _, t := range m.copyProjectFiles(filepath.Dir(oldPath), filepath.Dir(path), changedDuringRun) {
				t.Baseline = t.Initial
			}
		}
		m.isDirty = true
		m.mustRepeat = true // another repository may have taken oldPath
		return true
	}
	return false
}

// isAtSamePath reports whether a Git directory has been neither removed nor replaced.
func (m *Monitor) isAtSamePath(directory *gitDir) bool {
	stat := m.scanner.lookUp(directory.Path)
	return stat != nil && stat.Ino == directory.Inode
}

// isReplayingCommits reports whether a rebase, cherry-pick or revert is in progress in workTree.
func (m *Monitor) isReplayingCommits(workTree string) bool {
	h := m.state.Histories[workTree]
	return h != nil && slices.ContainsFunc([]string{"rebase-merge", "rebase-apply", "sequencer"}, func(name string) bool {
		return m.scanner.lookUp(filepath.Join(h.GitDir, name)) != nil
	})
}
