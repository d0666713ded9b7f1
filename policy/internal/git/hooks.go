package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
)

// hookNames are the hooks of githooks(5).
var hookNames = []string{
	"applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg",
	"commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "pre-receive", "update",
	"proc-receive", "post-receive", "post-update", "reference-transaction", "push-to-checkout", "pre-auto-gc",
	"post-rewrite", "sendemail-validate", "post-index-change",
}

// protectHookTargets protects the files that the symlinks in hookDir lead to.
func (s *State) protectHookTargets(hookDir, workTree string) {
	entries, _ := os.ReadDir(hookDir) // Git finds no hook in a missing directory
	for _, entry := range entries {
		if !slices.Contains(hookNames, entry.Name()) {
			continue
		}
		s.workTreesWithHooks = append(s.workTreesWithHooks, workTree)
		if entry.Type() == fs.ModeSymlink {
			s.protectReference(filepath.Join(hookDir, entry.Name()), workTree)
		}
	}
}

// listRelativeHookPaths returns the hooks that the user's own core.hooksPath gives every work tree.
func (s *State) listRelativeHookPaths() []string {
	var paths []string
	for _, hookDir := range listHooksPaths(s.userConfig) {
		switch {
		case !filepath.IsLocal(hookDir) || strings.HasPrefix(hookDir, "~"):
		case filepath.Clean(hookDir) == ".":
			paths = append(paths, hookNames...)
		default:
			paths = append(paths, hookDir)
		}
	}
	return paths
}

// listHookTemplates returns the directories of hooks that the user has configured for new repositories.
func (s *State) listHookTemplates() []string {
	var hookDirs []string
	for _, template := range []string{s.ctx.Host.Getenv("GIT_TEMPLATE_DIR"), s.userConfig.Get("init.templatedir")} {
		if template == "" || s.isUserConfigTainted {
			continue
		}
		hookDir := filepath.Join(s.expandPath(template, pathutil.Separator), gitrepo.HooksDir)
		if s.ctx.Taint.IsTrustedPath(hookDir) {
			hookDirs = append(hookDirs, hookDir)
		}
	}
	return hookDirs
}
