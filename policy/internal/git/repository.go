package git

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// repository is the location of a work tree's metadata. Its paths are free of symlinks.
type repository struct {
	gitDir string
	// commonDir differs from gitDir in a linked worktree.
	commonDir string
	config    gitconfig.Config
	// links are the symlinks that lead from the project's .git to a separate Git directory.
	links []pathutil.Link
}

// resolvePointer returns the path, free of symlinks, in a .git, commondir or gitdir file, or "".
func resolvePointer(file, prefix string) string {
	path := gitrepo.ReadPointer(file, prefix)
	if path == "" {
		return ""
	}
	return pathutil.Resolve(path).Path
}

// resolveBackPointer returns the path of the .git file of the linked worktree that adminDir describes, or "".
func resolveBackPointer(adminDir string) string {
	return resolvePointer(filepath.Join(adminDir, "gitdir"), "")
}

// resolveRelativeTo returns path, which is absolute or relative to directory, with its symlinks resolved.
func resolveRelativeTo(directory, path string) string {
	if !filepath.IsAbs(path) {
		path = directory + pathutil.Separator + path
	}
	return pathutil.Resolve(path).Path
}

// findRepository returns the project's repository, or nil. A sandboxed command can write a .git file with any path,
// so a Git directory outside the project must refer back to the project, or the .git file must be trusted.
func (s *State) findRepository() (*repository, error) {
	dotGit := filepath.Join(s.ctx.ProjectRoot, ".git")
	_, err := os.Lstat(dotGit)
	if err != nil || s.ctx.Host.ContainsHome(s.ctx.ProjectRoot) {
		return nil, nil
	}
	resolved := s.ctx.Resolve(dotGit)
	gitDir := resolved.Path
	if resolved.Exists && resolved.Mode.IsRegular() {
		gitDir = resolvePointer(dotGit, gitrepo.PointerPrefix)
	}
	candidate := &repository{gitDir: gitDir, commonDir: gitDir}
	if filepath.Base(filepath.Dir(gitDir)) == "worktrees" && s.isProjectAdminDir(gitDir) {
		candidate.commonDir = filepath.Dir(filepath.Dir(gitDir))
	}
	if gitDir != "" && !s.ctx.Host.ContainsHome(candidate.commonDir) {
		candidate.config, err = s.loadConfig(filepath.Join(candidate.commonDir, gitrepo.ConfigFile))
		if err != nil {
			return nil, err
		}
		if s.belongsToProject(candidate) || s.isTrustedSeparateGitDir(candidate) {
			return candidate, nil
		}
		if gitrepo.IsGitDir(gitDir) {
			required := dependency{file: dotGit, directory: gitrepo.FindCommonDir(gitDir), flag: "--rw"}
			s.dependencies = append(s.dependencies, required)
		}
	}
	s.ctx.AddNote("%s leads to %q, which does not point back, so it is not granted", dotGit, gitDir)
	return nil, nil
}

// isProjectAdminDir reports whether the gitdir file in adminDir names the project's .git file. That file may be
// a symlink, which is not followed: a command could create one to the .git file of another worktree.
func (s *State) isProjectAdminDir(adminDir string) bool {
	directory, name := filepath.Split(gitrepo.ReadPointer(filepath.Join(adminDir, "gitdir"), ""))
	return name == ".git" && pathutil.Resolve(directory).Path == s.ctx.ProjectRoot
}

// isHomeRepository reports whether gitDir belongs to a dotfiles repository, whose objects can contain credentials.
func (s *State) isHomeRepository(gitDir string) bool {
	return gitDir == filepath.Join(s.ctx.Host.Home, ".git")
}

// isTrustedSeparateGitDir reports whether the user has moved the project's Git directory to that of candidate,
// with a symlink or with --separate-git-dir. Git stores no reference back to the work tree in that case.
func (s *State) isTrustedSeparateGitDir(candidate *repository) bool {
	gitDir := candidate.gitDir
	isBare := !gitconfig.IsFalse(candidate.config.Get("core.bare"))
	hasOtherWorkTree := filepath.Base(gitDir) == ".git" || candidate.config.Get("core.worktree") != ""
	if isBare || hasOtherWorkTree || !gitrepo.IsGitDir(gitDir) || gitrepo.FindCommonDir(gitDir) != gitDir {
		return false
	}
	// A command can write a file in a subdirectory, or replace a symlink on the way, while .git itself is trusted.
	dotGit := filepath.Join(s.ctx.ProjectRoot, ".git")
	route := s.ctx.Resolve(dotGit)
	if route.Path == dotGit {
		route = s.ctx.Resolve(gitrepo.ReadPointer(dotGit, gitrepo.PointerPrefix))
	}
	hasUntrustedSymlink := slices.ContainsFunc(route.Links, func(link pathutil.Link) bool {
		return !s.trustPointer(link.Path, gitDir)
	})
	candidate.links = route.Links
	// The quarantine accepts a command's pointer to a writable directory, and the user may then move the project.
	isTargetTrusted := s.trustPointer(gitDir, dotGit)
	return route.Path == gitDir && !hasUntrustedSymlink && isTargetTrusted && s.trustPointer(dotGit, gitDir)
}

// belongsToProject reports whether the Git directory of candidate is in the project or refers back to it.
func (s *State) belongsToProject(candidate *repository) bool {
	isLinkedWorktree := candidate.commonDir != candidate.gitDir
	if !isLinkedWorktree && pathutil.Within(candidate.gitDir, s.ctx.ProjectRoot) {
		return true
	}
	if s.isHomeRepository(candidate.commonDir) {
		return false
	}
	if isLinkedWorktree && s.ctx.Exists(filepath.Join(candidate.commonDir, "objects")) {
		return true
	}
	workTree := candidate.config.Get("core.worktree")
	return workTree != "" && resolveRelativeTo(candidate.gitDir, workTree) == s.ctx.ProjectRoot
}

// warnAboutHiddenFiles names the files that the repository's configuration selects, that the command cannot read,
// and that Git skips without an error. They are not granted: a downloaded repository could name any file.
func (s *State) warnAboutHiddenFiles() {
	if !s.ctx.CallsProgram("git") {
		return
	}
	for _, key := range []string{"core.excludesfile", "core.attributesfile"} {
		value := s.repository.config.Get(key)
		if value == "" {
			continue
		}
		file := s.ctx.Resolve(s.expandPath(value, s.ctx.ProjectRoot))
		if file.Exists && s.ctx.Paths.Level(file.Path) == pathrule.Denied {
			s.ctx.AddWarning("Git ignores the repository's %s, because %s is not readable; grant it with --ro",
				key, file.Path)
		}
	}
}

// GrantRepository gives the work tree and Git's metadata the level of the working directory. With only part of
// the work tree, `git switch` in any script would move HEAD, fail to update the other files, and exit 0.
func (s *State) GrantRepository() {
	if s.repository == nil {
		return
	}
	rule := pathrule.Rule{
		Level:  max(s.ctx.Paths.Level(s.ctx.Dir), pathrule.ReadOnly),
		Source: settings.Source{Origin: settings.FromGit},
	}
	s.ctx.Paths.AddDefaultGrant(s.ctx.Resolve(s.ctx.ProjectRoot), rule)
	s.ctx.Paths.AddDefaultGrant(s.ctx.Resolve(s.repository.commonDir), rule)
	s.ctx.Paths.AddLinks(s.repository.links)
	s.grantAlternates(s.repository.commonDir)
}
