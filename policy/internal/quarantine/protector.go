// Package quarantine decides which of a command's writable paths are subject to review, because a program outside
// the sandbox executes them. It produces the [autoexec.Scope] that package fsguard/quarantine enforces.
package quarantine

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// Protector collects the quarantine rules of one command.
type Protector struct {
	// Search covers the directories in which files are protected at any depth.
	Search autoexec.Search

	ctx   *resolution.Context
	rules map[string]autoexec.Rule
	// exemptPaths are the paths that a user's read/write rule grants by name.
	exemptPaths []string
}

// NewProtector returns a Protector without rules.
func NewProtector(ctx *resolution.Context) *Protector {
	return &Protector{ctx: ctx, rules: make(map[string]autoexec.Rule, 64)}
}

// AddExemption removes the protection from the path of a user's read/write rule. If the path is a symlink,
// its target stays protected, because a command may have created the symlink.
func (p *Protector) AddExemption(granted pathutil.ResolvedPath) {
	path := granted.Path
	for _, link := range granted.Links {
		if link.IsLastComponent() || p.ctx.Taint.IsTainted(link.Path) {
			path = filepath.Join(link.Path, link.Remainder)
			break
		}
	}
	p.exemptPaths = append(p.exemptPaths, path)
}

// NeedsProtection reports whether the command can write path on the host, and no rule of the user's names it.
func (p *Protector) NeedsProtection(path string) bool {
	return p.ctx.Paths.IsWritableOnHost(path) && !slices.Contains(p.exemptPaths, path)
}

// ProtectProjectFile quarantines changes to a path that Git may have to replace. A permanent mount would leave
// a checkout incomplete, and a missing path would need a visible stub. workTree is "" outside a work tree.
func (p *Protector) ProtectProjectFile(path, workTree, reason string) {
	for _, protected := range p.listResolvedPaths(path) {
		isInOtherWorkTree := workTree == "" && p.rules[protected].WorkTree != ""
		if p.NeedsProtection(protected) && !isInOtherWorkTree {
			p.rules[protected] = autoexec.Rule{Path: protected, Reason: reason, WorkTree: workTree}
		}
	}
}

// ProtectKeys quarantines the changes to the file at path that filter does not accept. The file is never mounted.
func (p *Protector) ProtectKeys(path, reason string, filter *autoexec.KeyFilter) {
	p.ProtectProjectFile(path, "", reason)
	if rule, isProtected := p.rules[p.ctx.Resolve(path).Path]; isProtected {
		rule.Filter = filter
		p.rules[rule.Path] = rule
	}
}

// listResolvedPaths returns where path leads, and the symlinks on the way.
func (p *Protector) listResolvedPaths(path string) []string {
	resolved := p.ctx.Resolve(path)
	paths := []string{resolved.Path}
	for _, link := range resolved.Links {
		paths = append(paths, link.Path)
	}
	return paths
}

// ProtectNestedFile adds a rule that a search has found, unless its path has one. It is never mounted,
// because a mount would keep a command from removing or renaming rule.Directory.
func (p *Protector) ProtectNestedFile(rule autoexec.Rule) {
	for _, rule.Path = range p.listResolvedPaths(rule.Path) {
		if _, hasRule := p.rules[rule.Path]; !hasRule && p.NeedsProtection(rule.Path) {
			p.rules[rule.Path] = rule
		}
	}
}

// protectPersonalFile protects a path that Git never replaces. If it exists, it is mounted for the whole run,
// except in a nested work tree, whose removal a mount would block.
func (p *Protector) protectPersonalFile(path, workTree, reason string) {
	p.ProtectProjectFile(path, workTree, reason)
	if p.ctx.Resolve(path).Exists && !p.isNestedWorkTree(workTree) {
		p.ctx.Protect(path, pathrule.Rule{
			Level:   pathrule.ReadOnly,
			Source:  settings.Source{Name: reason},
			Missing: pathrule.NoPlaceholder,
		})
	}
}

func (p *Protector) isNestedWorkTree(workTree string) bool {
	return workTree != "" && workTree != p.ctx.ProjectRoot
}

// ProtectAutoExecuted protects the paths of [autoexec.AllGroups] under directory, which is in workTree or,
// if that is "", in none. hasGitHook is set if directory is a work tree that has a hook installed.
func (p *Protector) ProtectAutoExecuted(directory, workTree string, hasGitHook bool) {
	if p.ctx.Paths.Level(directory) != pathrule.ReadWrite || p.ctx.Host.ContainsHome(directory) {
		return
	}
	for group := range autoexec.AllGroups() {
		if group.NeedsGitHook && !hasGitHook {
			continue
		}
		reason := group.FormatReason()
		for _, name := range group.Paths {
			p.ProtectProjectFile(filepath.Join(directory, name), workTree, reason)
		}
		for _, name := range group.PersonalPaths {
			p.protectPersonalFile(filepath.Join(directory, name), workTree, reason)
		}
	}
}

// MountUntilGitStarts covers the existing quarantined paths with read-only mounts until the command starts Git.
// While a mount is in place, any change must come from outside the sandbox, and so is kept.
// It reports whether a mount waits for Git, which must then be configured to open [autoexec.GitStartFile].
func (p *Protector) MountUntilGitStarts() bool {
	if !p.ctx.Host.HasMounts() || p.ctx.CallsProgram("git") {
		return false
	}
	waitsForGit := false
	for _, path := range slices.Sorted(maps.Keys(p.rules)) {
		rule := p.rules[path]
		if rule.Directory != "" || rule.Filter != nil {
			continue
		}
		entry := p.ctx.Lstat(path)
		if entry.Err != nil || entry.Target != "" || p.isNestedWorkTree(rule.WorkTree) || !p.canMountTemporarily(path) {
			continue
		}
		source := settings.Source{Origin: settings.FromProtection, Name: rule.Reason}
		p.ctx.Paths.AddRestriction(&pathrule.Rule{
			Path:    path,
			Level:   pathrule.ReadOnly,
			Source:  source,
			Missing: pathrule.NoPlaceholder,
			Mode:    entry.Mode,
		}, nil)
		rule.MountedUntilGit = rule.WorkTree != ""
		p.rules[path] = rule
		waitsForGit = waitsForGit || rule.MountedUntilGit
	}
	return waitsForGit
}

// canMountTemporarily reports whether path is writable and has no rule at or under it.
// The mount of such a rule would be removed together with the mount of path.
func (p *Protector) canMountTemporarily(path string) bool {
	isUnderPath := func(other string) bool { return pathutil.Within(other, path) }
	for other := range p.ctx.Paths.RulePaths() {
		if isUnderPath(other) {
			return false
		}
	}
	return p.ctx.Paths.IsWritableOnHost(path) && !slices.ContainsFunc(p.exemptPaths, isUnderPath)
}
