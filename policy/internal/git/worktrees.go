package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

// protectWorktrees protects the linked worktrees that the command cannot write. To Git inside they would
// look deleted, and `git worktree prune` and `git gc` would remove their HEAD and index.
func (s *State) protectWorktrees() error {
	adminDirs, err := gitrepo.ListWorktreeDirs(s.repository.commonDir)
	if err != nil {
		return fmt.Errorf("cannot protect Git's worktrees: %w", err)
	}
	for _, adminDir := range adminDirs {
		if adminDir == s.repository.gitDir {
			s.mountReadOnly(filepath.Join(adminDir, gitrepo.CommonDirFile), pathrule.NoPlaceholder)
			s.mountReadOnly(filepath.Join(adminDir, "gitdir"), pathrule.NoPlaceholder)
			continue
		}
		dotGit := resolveBackPointer(adminDir)
		isOutsideSandbox := dotGit != "" && !s.ctx.Paths.IsWritableOnHost(dotGit) && mayExist(dotGit)
		if !isOutsideSandbox || !s.ctx.Paths.IsWritableOnHost(adminDir) {
			continue
		}
		source := settings.Source{Name: "its worktree " + filepath.Dir(dotGit) + " is outside the sandbox"}
		s.ctx.Protect(adminDir, pathrule.Rule{
			Level:   pathrule.ReadOnly,
			Source:  source,
			Missing: pathrule.NoPlaceholder,
		})
		// `git gc` fails if it cannot lock the worktree's HEAD to expire its reflog.
		s.SetConfig("gc.reflogExpire", "never")
		s.SetConfig("gc.reflogExpireUnreachable", "never")
		s.SetConfig("maintenance.reflog-expire.enabled", "false")
		isHidden := s.ctx.Paths.Level(dotGit) == pathrule.Denied || s.ctx.Paths.HostPath(dotGit) != dotGit
		if isHidden && resolvePointer(dotGit, gitrepo.PointerPrefix) == adminDir {
			s.ctx.ReplaceFile(dotGit, formatPointer(dotGit, adminDir), settings.Source{Origin: settings.FromGit})
		}
	}
	return nil
}

// formatPointer returns the content of a .git file at dotGit that refers to adminDir. The path is relative if it is
// on the host, because `git worktree repair` rewrites a file that differs from worktree.useRelativePaths.
func formatPointer(dotGit, adminDir string) string {
	relativePath, err := filepath.Rel(filepath.Dir(dotGit), adminDir)
	hostPath := gitrepo.ReadPointer(dotGit, gitrepo.PointerPrefix)
	if err == nil && hostPath == filepath.Dir(dotGit)+string(filepath.Separator)+relativePath {
		return gitrepo.PointerPrefix + relativePath + "\n"
	}
	return gitrepo.PointerPrefix + adminDir + "\n"
}

// listWritableWorktrees returns the project's linked worktrees that the command can write.
func (s *State) listWritableWorktrees() []string {
	var workTrees []string
	adminDirs, _ := gitrepo.ListWorktreeDirs(s.repository.commonDir) // protectWorktrees has reported it
	for _, adminDir := range adminDirs {
		dotGit := resolveBackPointer(adminDir)
		if dotGit != "" && s.ctx.Paths.IsWritableOnHost(dotGit) && mayExist(dotGit) {
			workTrees = append(workTrees, filepath.Dir(dotGit))
		}
	}
	return workTrees
}

// mayExist reports false only if path is known to be missing.
func mayExist(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
