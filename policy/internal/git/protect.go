package git

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// protectRepository protects the project's own repository and its submodules.
func (s *State) protectRepository() error {
	dotGit := filepath.Join(s.ctx.ProjectRoot, ".git")
	resolved := s.ctx.Resolve(dotGit)
	s.ctx.Paths.PinLinks(resolved.Links)
	if resolved.Mode.IsRegular() {
		s.mountReadOnly(dotGit, pathrule.NoPlaceholder)
	}
	s.warnAboutHiddenFiles()
	return errors.Join(s.protectWorktrees(), s.protectGitDir(s.repository.commonDir, s.ctx.ProjectRoot))
}

// mountReadOnly makes a path that Git acts on read-only.
func (s *State) mountReadOnly(path string, missing pathrule.Placeholder) {
	s.ctx.Protect(path, pathrule.Rule{
		Level:   pathrule.ReadOnly,
		Source:  settings.Source{Name: autoexec.GitReason},
		Missing: missing,
	})
}

// protectGitDir protects the hooks and configuration of gitDir and of its submodules with mounts.
// Its other entries have no neutral stub, so they are quarantined.
func (s *State) protectGitDir(gitDir, workTree string) error {
	configPath := filepath.Join(gitDir, gitrepo.ConfigFile)
	hooks := filepath.Join(gitDir, gitrepo.HooksDir)
	configEntry := s.ctx.Lstat(configPath)
	isRegularFile := configEntry.Err == nil && configEntry.Mode.IsRegular()
	if isRegularFile && s.ctx.Host.HasMounts() && s.protector.NeedsProtection(configPath) {
		s.redirectedGitDirs = append(s.redirectedGitDirs, gitDir)
	}
	s.mountReadOnly(hooks, pathrule.DirPlaceholder)
	if s.ctx.Resolve(configPath).Exists {
		s.mountReadOnly(configPath, pathrule.NoPlaceholder)
	}
	if !s.ctx.Host.HasMounts() { // a Seatbelt profile denies a missing path without a stub
		for _, name := range []string{gitrepo.ConfigFile, gitrepo.CommonDirFile} {
			s.mountReadOnly(filepath.Join(gitDir, name), pathrule.NoPlaceholder)
		}
	}
	if err := s.protectReferences(gitDir, workTree); err != nil {
		return err
	}
	modules, err := gitrepo.ListModuleDirs(gitDir)
	if err != nil {
		return fmt.Errorf("cannot protect Git's configuration: %w", err)
	}
	for _, module := range modules {
		err = errors.Join(err, s.protectGitDir(module, ""))
	}
	return err
}

// protectNestedRepository protects what a repository other than the project's refers to. It adds no mount,
// which would keep a command from deleting the repository.
func (s *State) protectNestedRepository(directory string) {
	gitDir := gitrepo.FindGitDir(directory)
	if gitDir == "" {
		return
	}
	workTree := directory
	if gitDir == directory {
		workTree = ""
	}
	// A test fixture with a broken configuration must not stop every launch. Git cannot use that repository either.
	if err := s.protectReferences(gitrepo.FindCommonDir(gitDir), workTree); err != nil {
		s.ctx.AddNote("%v", err)
	}
	if workTree != "" {
		s.protectAutoExecuted(directory, workTree)
	}
}

// protectReferences protects the files that the configuration and hooks of gitDir refer to.
// An empty workTree is taken from core.worktree.
func (s *State) protectReferences(gitDir, workTree string) error {
	paths := []string{filepath.Join(gitDir, gitrepo.ConfigFile), filepath.Join(gitDir, gitrepo.WorktreeConfigFile)}
	if s.repository != nil && gitDir == s.repository.commonDir && gitDir != s.repository.gitDir {
		paths = append(paths, filepath.Join(s.repository.gitDir, gitrepo.WorktreeConfigFile))
	}
	var loaded expandedConfig
	for _, path := range paths {
		if err := s.loadWithIncludes(&loaded, path, 0); err != nil {
			return err
		}
	}
	if configured := loaded.entries.Get("core.worktree"); workTree == "" && configured != "" {
		workTree = resolveRelativeTo(gitDir, configured)
	}
	for _, include := range loaded.includes {
		s.protectReference(include, workTree)
	}
	hookDirs := []string{filepath.Join(gitDir, gitrepo.HooksDir)}
	for _, hooksPath := range listHooksPaths(slices.Concat(s.userConfig, loaded.entries)) {
		base := workTree
		if base == "" {
			base = gitDir
		}
		hookDir := s.ctx.Resolve(s.ctx.Host.Abs(hooksPath, base)).Path
		hookDirs = append(hookDirs, hookDir)
		if !pathutil.Within(base, hookDir) && !pathutil.Within(gitDir, hookDir) {
			s.protectReference(hookDir, workTree)
			continue
		}
		for _, name := range hookNames {
			s.protectReference(filepath.Join(hookDir, name), workTree)
		}
	}
	for _, hookDir := range hookDirs {
		s.protectHookTargets(hookDir, workTree)
	}
	return nil
}

// expandedConfig is a set of configuration files with everything that they include.
type expandedConfig struct {
	entries  gitconfig.Config
	includes []string
}

// loadWithIncludes adds the file at path to loaded, and masks the tokens in it. Conditions of includes are ignored.
func (s *State) loadWithIncludes(loaded *expandedConfig, path string, depth int) error {
	if !s.ctx.Resolve(path).Exists {
		return nil
	}
	config, err := s.loadConfig(path)
	if err != nil {
		return err
	}
	s.maskRepositoryConfig(path, config)
	loaded.entries = append(loaded.entries, config...)
	for _, entry := range config {
		if !isInclude(entry) {
			continue
		}
		include := s.ctx.Host.Abs(entry.Value, filepath.Dir(path))
		if slices.Contains(loaded.includes, include) {
			continue
		}
		loaded.includes = append(loaded.includes, include)
		// Git stops with an error instead of reading a file at a greater depth.
		if depth < gitrepo.MaxIncludeDepth {
			err = errors.Join(err, s.loadWithIncludes(loaded, include, depth+1))
		}
	}
	return err
}

// protectReference protects a path that Git's configuration or a hook refers to.
func (s *State) protectReference(path, workTree string) {
	resolved := s.ctx.Resolve(path).Path
	isInGitDir := pathutil.Within(resolved, filepath.Join(workTree, ".git"))
	if workTree == "" || !pathutil.Within(resolved, workTree) || isInGitDir {
		workTree = ""
	}
	s.protector.ProtectProjectFile(path, workTree, autoexec.GitReason)
}
