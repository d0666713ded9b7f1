package policy

import (
	"slices"

	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
)

// ListCheckpointRoots returns the project's root, and its Git directory if that is outside and files make it writable.
// canChangeProject is false if files grant no write in the project. files is nil for an unconfined command,
// and then roots is nil too.
func (p *Policy) ListCheckpointRoots(files *Resolved) (roots []string, canChangeProject bool) {
	root := p.Project.Root
	if files == nil {
		return nil, !p.Host.ContainsHome(root)
	}
	isWritable := files.Paths.IsWritableOnHost
	isWritablePart := func(path string) bool { return pathutil.Within(path, root) && isWritable(path) }
	if !isWritable(root) &&
		(p.Host.ContainsHome(root) || !slices.ContainsFunc(slices.Collect(files.Paths.RulePaths()), isWritablePart)) {
		return nil, false
	}
	roots = []string{root}
	if gitDir := gitrepo.FindGitDir(root); gitDir != "" {
		commonDir := pathutil.Resolve(gitrepo.FindCommonDir(gitDir)).Path
		if !pathutil.Within(commonDir, root) && !pathutil.Within(root, commonDir) && isWritable(commonDir+"/refs") &&
			gitrepo.IsGitDir(commonDir) {
			roots = append(roots, commonDir)
		}
	}
	return roots, true
}
