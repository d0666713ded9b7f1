package quarantine

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
)

// BuildScope returns the scope without the fields that describe Git repositories.
func (p *Protector) BuildScope() autoexec.Scope {
	scope := autoexec.Scope{Project: p.ctx.ProjectRoot, Writable: map[string]bool{}, Exempt: p.exemptPaths}
	scope.Search = p.Search
	for path := range p.ctx.Paths.RulePaths() {
		isWritable := p.ctx.Paths.IsWritableOnHost(path) || p.IsMountedUntilGit(path)
		if isWritable || p.ctx.Paths.IsWritableOnHost(filepath.Dir(path)) {
			scope.Writable[path] = isWritable
		}
	}
	scope.Rules = slices.SortedFunc(maps.Values(p.rules), func(a, b autoexec.Rule) int {
		return strings.Compare(a.Path, b.Path)
	})
	return scope
}

// IsMountedUntilGit reports whether path has a read-only mount that is removed when the command starts Git.
func (p *Protector) IsMountedUntilGit(path string) bool { return p.rules[path].MountedUntilGit }

// FindRule returns the rule that covers path, which is free of symlinks.
func (p *Protector) FindRule(path string) (autoexec.Rule, bool) {
	scope := autoexec.Scope{Exempt: p.exemptPaths}
	for ancestor := range pathutil.Ancestors(path) {
		rule, found := p.rules[ancestor]
		if found && !scope.IsExempt(path, ancestor) {
			return rule, true
		}
	}
	for _, rule := range p.Search.MatchRules(path) {
		isCovered := len(rule.Path) <= len(path) // otherwise path is only its parent
		if isCovered && !scope.IsExempt(path, rule.Path) && p.isInProjectOrRepository(rule.Directory) {
			return rule, true
		}
	}
	for ancestor := range pathutil.Ancestors(path) {
		protectedPath := gitrepo.FindExecutedPath(ancestor, path)
		if protectedPath == "" || scope.IsExempt(path, protectedPath) {
			continue
		}
		if filepath.Base(protectedPath) == ".git" || filepath.Base(ancestor) == ".git" || gitrepo.IsGitDir(ancestor) {
			return autoexec.Rule{Path: protectedPath, Reason: autoexec.GitReason}, true
		}
	}
	return autoexec.Rule{}, false
}

// isInProjectOrRepository reports false for the rest of a granted directory, which may be a tool's cache.
func (p *Protector) isInProjectOrRepository(directory string) bool {
	for ancestor := range pathutil.Ancestors(directory) {
		if ancestor == p.ctx.ProjectRoot || (p.Search.Covers(ancestor) && p.ctx.Exists(ancestor+"/.git")) {
			return true
		}
	}
	return false
}

// ListGroups returns the table of auto-executed files as it applies to the project: without the paths that the user's
// rules grant, and with groups for Git's other files and for projectFile, the name of sluice's project settings file.
func (p *Protector) ListGroups(projectFile string) []autoexec.Group {
	var groups []autoexec.Group
	isListed := map[string]bool{}
	isUnprotected := func(name string) bool {
		path := pathutil.Resolve(filepath.Join(p.ctx.ProjectRoot, name)).Path
		isListed[path] = true
		_, isQuarantined := p.rules[path]
		return !isQuarantined && p.ctx.Paths.GetRestriction(path) == nil
	}
	for group := range autoexec.AllGroups() {
		group.Paths = slices.DeleteFunc(slices.Clone(group.Paths), isUnprotected)
		group.PersonalPaths = slices.DeleteFunc(slices.Clone(group.PersonalPaths), isUnprotected)
		groups = append(groups, group)
	}
	gitGroup := autoexec.Group{Program: "Git"}
	sluiceGroup := autoexec.Group{Program: "sluice"}
	for _, path := range slices.Sorted(maps.Keys(p.rules)) {
		name, _ := filepath.Rel(p.ctx.ProjectRoot, path) // both are absolute
		if name == projectFile {
			sluiceGroup.Paths = append(sluiceGroup.Paths, name)
		} else if p.rules[path].Reason == autoexec.GitReason && !isListed[path] {
			gitGroup.Paths = append(gitGroup.Paths, name)
		}
	}
	groups = append(groups, gitGroup, sluiceGroup)
	return slices.DeleteFunc(groups, func(group autoexec.Group) bool {
		return len(group.Paths)+len(group.PersonalPaths) == 0
	})
}

// IsExempt reports whether a user's read/write entry names exactly path.
func (p *Protector) IsExempt(path string) bool { return slices.Contains(p.exemptPaths, path) }
