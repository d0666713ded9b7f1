//go:build unix

package quarantine

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
)

// maxKnownRepositories bounds the gitlinks outside the search that every launch examines.
const maxKnownRepositories = 200

// age says which part of a newly found repository is the user's own.
type age int

const (
	// existedAtLaunch accepts the repository as it is.
	existedAtLaunch age = iota
	// unknownAge accepts the files that have not changed since launch.
	unknownAge
	// changedDuringRun accepts nothing, since a command may have prepared the repository elsewhere.
	changedDuringRun
)

var gitDirKinds = map[string]targetKind{
	gitrepo.CommonDirFile:      commonDirKind,
	gitrepo.ConfigFile:         configKind,
	gitrepo.WorktreeConfigFile: configKind,
	gitrepo.HooksDir:           hooksKind,
	gitrepo.AlternatesFile:     alternatesKind,
	gitrepo.HTTPAlternatesFile: alternatesKind,
	gitrepo.RemotesDir:         legacyRemotesKind,
	gitrepo.BranchesDir:        legacyRemotesKind,
	gitrepo.RebaseTodoFile:     rebaseTodoKind,
	gitrepo.RebaseStrategyFile: strategyKind,
	gitrepo.ApplyOptionsFile:   applyOptionsKind,
	gitrepo.SequencerOptsFile:  sequencerOptionsKind,
}

// gitDir is a protected Git directory.
type gitDir struct {
	Path string
	// Inode identifies the directory after a rename.
	Inode uint64
	IsNew bool
	// IndexStamp is that of the index when its gitlinks were last read, or at launch.
	IndexStamp string
	Targets    []*target
	// Redirect is nil unless the sandbox has a private copy of the configuration.
	Redirect *redirect
}

func (d *gitDir) findTarget(name string) *target {
	path := filepath.Join(d.Path, name)
	return d.Targets[slices.IndexFunc(d.Targets, func(t *target) bool { return t.Path == path })]
}

// newTarget returns a target whose baseline is the part of its current state that repositoryAge accepts.
func (m *Monitor) newTarget(path string, kind targetKind, repositoryAge age) *target {
	t := &target{Path: path, Kind: kind, Reason: autoexec.GitReason}
	if repositoryAge != changedDuringRun {
		m.captureBaseline(t)
	}
	if repositoryAge == unknownAge {
		maps.DeleteFunc(t.Baseline, func(_ string, entry Entry) bool { return entry.changeTime >= m.state.StartTime })
	}
	m.isDirty = true
	return t
}

// addRepository protects the repository that Git finds in directory.
func (m *Monitor) addRepository(directory string, repositoryAge age) {
	if m.state.Pointers[directory] != nil || !m.state.Scope.IsWritable(directory) {
		return
	}
	pointer := m.newTarget(filepath.Join(directory, ".git"), pointerKind, repositoryAge)
	if repositoryAge != changedDuringRun {
		pointer.GitDir = gitrepo.FindGitDir(directory)
	}
	m.state.Pointers[directory] = pointer
	if repositoryAge != existedAtLaunch {
		m.state.NewWorkTrees[directory] = repositoryAge
	}
	m.addGitDirsOf(directory, repositoryAge)
}

// addGitDirsOf protects the Git directories of the repository in directory.
func (m *Monitor) addGitDirsOf(directory string, repositoryAge age) {
	dotGit := filepath.Join(directory, ".git")
	if isDirectory(m.scanner.lookUp(dotGit)) {
		m.addGitDir(dotGit, repositoryAge)
	} else if m.scanner.lookUp(dotGit) != nil {
		m.addGitDir(gitrepo.FindGitDir(directory), repositoryAge)
	}
	// Git falls back on a bare repository in the directory if .git is not valid.
	if m.scanner.lookUp(filepath.Join(directory, "HEAD")) != nil && gitrepo.IsGitDir(directory) {
		m.addGitDir(directory, repositoryAge)
	}
}

// addGitDir protects a Git directory, and those of its submodules and worktrees.
func (m *Monitor) addGitDir(path string, repositoryAge age) {
	if path == "" || m.visitedGitDirs[path] || !m.state.Scope.IsWritable(path) || !isDirectory(m.scanner.lookUp(path)) {
		return
	}
	m.visitedGitDirs[path] = true
	if m.state.GitDirs[path] == nil && !m.followRename(path) {
		m.state.GitDirs[path] = m.newGitDir(path, repositoryAge)
	} else if repositoryAge == unknownAge {
		repositoryAge = changedDuringRun // its earlier submodules and worktrees were added with it
	}
	var children []string
	if m.scanner.lookUp(filepath.Join(path, gitrepo.CommonDirFile)) != nil && m.hasAcceptedCommonDir(path) {
		children = append(children, gitrepo.FindCommonDir(path))
	}
	if isDirectory(m.scanner.lookUp(filepath.Join(path, "modules"))) {
		modules, err := gitrepo.ListModuleDirs(path)
		m.reportError(err)
		children = append(children, modules...)
	}
	if isDirectory(m.scanner.lookUp(filepath.Join(path, "worktrees"))) {
		worktrees, err := gitrepo.ListWorktreeDirs(path)
		m.reportError(err)
		children = append(children, worktrees...)
	}
	for _, child := range children {
		m.addGitDir(child, repositoryAge)
		if workTree := findWorkTree(child); workTree != "" {
			m.addRepository(workTree, repositoryAge)
		}
	}
}

// hasAcceptedCommonDir reports false if the commondir file of a Git directory is about to be quarantined.
func (m *Monitor) hasAcceptedCommonDir(path string) bool {
	t := m.state.GitDirs[path].findTarget(gitrepo.CommonDirFile)
	current := readPath(t.Path)
	return current.equal(t.Baseline[t.Path]) || isOwnCommonDir(path, current.Content)
}

func (m *Monitor) newGitDir(path string, repositoryAge age) *gitDir {
	directory := &gitDir{Path: path, Inode: m.scanner.lookUp(path).Ino, IsNew: repositoryAge != existedAtLaunch}
	if repositoryAge == existedAtLaunch {
		directory.IndexStamp = formatStamp(m.scanner.lookUp(filepath.Join(path, "index")))
	}
	for _, name := range slices.Sorted(maps.Keys(gitDirKinds)) {
		t := m.newTarget(filepath.Join(path, name), gitDirKinds[name], repositoryAge)
		t.owner = directory
		directory.Targets = append(directory.Targets, t)
	}
	return directory
}

// findWorkTree returns the work tree of a submodule's or linked worktree's Git directory, or "".
func findWorkTree(gitDirPath string) string {
	dotGit := gitrepo.ReadPointer(filepath.Join(gitDirPath, "gitdir"), "")
	workTree := filepath.Dir(dotGit)
	if dotGit == "" {
		workTree = readConfig(gitDirPath).Get("core.worktree")
	}
	if workTree == "" {
		return ""
	}
	if !filepath.IsAbs(workTree) {
		workTree = filepath.Join(gitDirPath, workTree)
	}
	resolved, _ := filepath.EvalSymlinks(workTree) // "" if it does not exist
	return resolved
}

// readConfig returns the entries of a Git directory's configuration, or none if Git cannot read it either.
func readConfig(gitDirPath string) gitconfig.Config {
	text, _ := pathutil.ReadRegularFile(filepath.Join(gitDirPath, gitrepo.ConfigFile), gitrepo.MaxConfigBytes)
	config, _ := gitconfig.Parse(text)
	return config
}

// findRepositories adds the repositories that have appeared since the last pass. found is the result of a search.
func (m *Monitor) findRepositories(phase checkPhase, found []string) {
	clear(m.visitedGitDirs)
	for _, directory := range slices.Sorted(maps.Keys(m.state.Pointers)) {
		m.addGitDirsOf(directory, changedDuringRun)
	}
	for _, root := range m.state.Scope.ScanRoots {
		if phase != duringRun && !m.state.Scope.Search.Covers(root) {
			found = slices.Concat(found, gitrepo.ListTopLevel(root))
		}
	}
	for _, directory := range found {
		m.addRepository(directory, changedDuringRun) // the launch would have found it
	}
	// `git status` enters every gitlink, and so does the one that it starts there.
	for examinedCount := 0; examinedCount != len(m.state.Pointers); {
		examinedCount = len(m.state.Pointers)
		for _, directory := range slices.Sorted(maps.Keys(m.state.Pointers)) {
			m.addGitlinks(directory, phase)
		}
	}
	m.protectNewWorkTrees()
}

// addGitlinks protects the repositories that the index of workTree lists.
func (m *Monitor) addGitlinks(workTree string, phase checkPhase) {
	directory := m.state.GitDirs[gitrepo.FindGitDir(workTree)]
	if directory == nil {
		return
	}
	index := m.scanner.lookUp(filepath.Join(directory.Path, "index"))
	repositoryAge := changedDuringRun
	if formatStamp(index) == directory.IndexStamp {
		if index == nil || phase == duringRun || index.Ctim.Nano() < m.readKnownListTime() {
			return
		}
		repositoryAge = unknownAge // a program outside changed the index after the last run
	}
	directory.IndexStamp = formatStamp(index)
	m.hasReadIndex = true
	format := readConfig(gitrepo.FindCommonDir(directory.Path)).Get("extensions.objectformat")
	gitlinks, _ := gitrepo.ListGitlinks(directory.Path, gitrepo.ObjectFormat(format)) // Git rejects it too
	for _, name := range gitlinks {
		path := filepath.Join(workTree, name)
		if isDirectory(m.scanner.lookUp(path)) {
			m.addRepository(path, repositoryAge)
		}
	}
}

func (m *Monitor) knownListPath() string {
	return filepath.Join(m.host.ProjectState(m.state.Scope.Project), autoexec.KnownRepositoriesFile)
}

// readKnownListTime returns when the list of repositories was written, in nanoseconds, or 0.
func (m *Monitor) readKnownListTime() int64 {
	if stat := lstat(m.knownListPath()); stat != nil {
		return stat.Ctim.Nano()
	}
	return 0
}

// saveKnownList stores the repositories that the next launch must protect without finding them again.
func (m *Monitor) saveKnownList() error {
	var directories []string
	for directory, pointer := range m.state.Pointers {
		if pointer.GitDir != "" && !m.state.Scope.Search.Covers(directory) {
			directories = append(directories, directory)
		}
	}
	slices.SortFunc(directories, func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	})
	directories = directories[:min(len(directories), maxKnownRepositories)]
	path := m.knownListPath()
	known, exists := gitrepo.ReadKnownList(path)
	if exists && slices.Equal(known, directories) {
		if m.hasReadIndex {
			return os.Chtimes(path, time.Time{}, time.Now())
		}
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, gitrepo.FormatKnownList(directories), 0o600)
}
