package git

import (
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// ProtectExecutedFiles protects every file in the writable grants that a program outside the sandbox executes
// without a prompt. It must follow all grants.
func (s *State) ProtectExecutedFiles() error {
	s.warnAboutMissingDependencies()
	if s.repository != nil {
		if err := s.protectRepository(); err != nil {
			return err
		}
	}
	found, err := s.searchUserDirectories()
	if err != nil {
		return err
	}
	for _, directory := range s.repositories {
		if directory != s.ctx.ProjectRoot && s.ctx.Paths.IsWritableOnHost(directory) {
			s.protectNestedRepository(directory)
		}
	}
	if s.repository == nil { // the command may run `git init`
		for _, hookPath := range s.listRelativeHookPaths() {
			s.protector.ProtectProjectFile(filepath.Join(s.ctx.ProjectRoot, hookPath), "", autoexec.GitReason)
		}
	}
	for directory := range pathutil.Ancestors(s.ctx.Dir) {
		s.protectAutoExecuted(directory, s.WorkTree())
		if directory == s.ctx.ProjectRoot {
			break
		}
	}
	for _, rule := range found.Rules {
		rule.WorkTree = s.findInnermostWorkTree(rule.Directory)
		if rule.WorkTree != "" || pathutil.Within(rule.Directory, s.ctx.ProjectRoot) {
			s.protector.ProtectNestedFile(rule)
		}
	}
	return nil
}

// findInnermostWorkTree returns the innermost work tree that contains directory, or "".
func (s *State) findInnermostWorkTree(directory string) string {
	for ancestor := range pathutil.Ancestors(directory) {
		if _, isFound := slices.BinarySearch(s.repositories, ancestor); isFound && s.ctx.Exists(ancestor+"/.git") {
			return ancestor
		}
	}
	return ""
}

func (s *State) protectAutoExecuted(directory, workTree string) {
	s.protector.ProtectAutoExecuted(directory, workTree, slices.Contains(s.workTreesWithHooks, directory))
}

// MountQuarantinedFiles covers the existing quarantined paths with read-only mounts, and makes Git signal its start
// by including a FIFO. It must follow all other rules.
func (s *State) MountQuarantinedFiles() {
	s.selectPrivateHooksDir()
	s.selectPrivateIndexes()
	if s.protector.MountUntilGitStarts() || s.privateHooksDir != "" {
		s.SetConfig("include.path", filepath.Join(autoexec.GitStartDir, autoexec.GitStartFile))
	}
}

// BuildQuarantineScope returns what must be monitored while the command runs.
func (s *State) BuildQuarantineScope() autoexec.Scope {
	scope := s.protector.BuildScope()
	scope.ScanRoots = s.scanRoots
	scope.Repositories = s.repositories
	scope.RedirectedGitDirs = s.redirectedGitDirs
	scope.PrivateHooksDir = s.privateHooksDir
	scope.PrivateIndexes = s.privateIndexes
	scope.HookTemplates = s.listHookTemplates()
	scope.RelativeHookPaths = s.listRelativeHookPaths()
	return scope
}

// searchUserDirectories finds the repositories and the protected files in the writable grants.
// Of a grant that contains the home directory, it searches only the top level.
func (s *State) searchUserDirectories() (autoexec.SearchResult, error) {
	repositories, _ := gitrepo.ReadKnownList(filepath.Join(s.ctx.StateDir, autoexec.KnownRepositoriesFile))
	search := autoexec.Search{CacheDir: s.ctx.StateDir}
	for _, path := range s.listUserDirectories() {
		containsPath := func(root string) bool { return pathutil.Within(path, root) }
		if !s.ctx.Host.ContainsHome(path) && !slices.ContainsFunc(search.Roots, containsPath) {
			search.Roots = append(search.Roots, path)
		}
		if path != s.ctx.Dir && slices.ContainsFunc(s.scanRoots, containsPath) {
			continue
		}
		s.scanRoots = append(s.scanRoots, path)
		if !search.Covers(path) {
			repositories = append(repositories, gitrepo.ListTopLevel(path)...)
		}
	}
	s.protector.Search = search
	found, err := search.Run()
	repositories = append(repositories, found.Repositories...)
	if s.repository != nil {
		repositories = append(repositories, s.ctx.ProjectRoot)
		repositories = append(repositories, s.listWritableWorktrees()...)
	}
	slices.Sort(repositories)
	s.repositories = slices.Compact(repositories)
	return found, err
}

// listUserDirectories returns, sorted, the writable directories of the project and of the user's rules.
func (s *State) listUserDirectories() []string {
	var directories []string
	for path, grant := range s.ctx.Paths.Grants() {
		origin := grant.Source.Origin
		isUserGrant := grant.Source.IsUserDefined() || origin == settings.FromWorkingDir || origin == settings.FromGit
		if isUserGrant && grant.IsDir() && s.ctx.Paths.IsWritableOnHost(path) {
			directories = append(directories, path)
		}
	}
	slices.Sort(directories)
	return directories
}
