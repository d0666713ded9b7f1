package agentrules

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/agent/shellpath"
	"github.com/sluice/sluice/policy/internal/discovery"
	"github.com/sluice/sluice/policy/internal/managed"
	"github.com/sluice/sluice/policy/internal/quarantine"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// Builder adds the path rules of one part of an agent.
type Builder struct {
	Context     *resolution.Context
	Profile     *agent.Profile
	Launch      agent.Launch
	Protector   *quarantine.Protector
	Tools       *discovery.Tools
	Constraints *managed.Constraints
}

// AddRules must follow the default grants, and precede the quarantine's mounts.
func (b *Builder) AddRules() error {
	b.grantOwnPrograms()
	switch b.Launch.Part {
	case agent.Process:
		b.removeWritableSearchDirs()
		if err := b.grantState(); err != nil {
			return err
		}
		if b.Launch.ChannelDir != "" { // a report has none
			b.replaceShells()
		}
	case agent.Commands:
		b.restrictState(slices.Concat(b.Profile.Readable, b.Profile.Exchange))
		for _, text := range b.Profile.Caches {
			if slices.Contains(b.Profile.Readable, text) { // they must see what the agent has unpacked
				b.Tools.GrantPrivateCache(b.Profile.ExpandPath(b.Context.Host, text), newSource(b.Profile))
			}
		}
	case agent.WrappedCommands:
		install := b.Profile.Install
		b.restrictState(slices.Concat(b.Profile.Readable, install.Readable))
		b.grantReadable(slices.Concat(b.Profile.Readable, install.Readable))
		if install.TmpDir == "" {
			return nil
		}
		return b.grantWritable(b.Profile.ExpandPath(b.Context.Host, install.TmpDir))
	}
	b.grantReadable(b.Profile.Readable)
	b.addStartupFile()
	b.mountExchangeDirs()
	return nil
}

func (b *Builder) expandPaths(texts []string) []string {
	return b.Profile.ExpandPaths(b.Context.Host, texts)
}

// findManagedConflict returns an error if the managed settings forbid a grant of path under key.
func (b *Builder) findManagedConflict(key settings.Key, path string) error {
	entry := settings.Entry{Key: key, Text: settings.EscapePath(path), Source: newSource(b.Profile)}
	if source, isForbidden := b.Constraints.Forbids(entry); isForbidden {
		return fmt.Errorf("%s needs %s, which is not in %s %s", b.Profile.Title, path, key.ShortName(), source.Label())
	}
	return nil
}

func (b *Builder) grantWritable(path string) error {
	if err := b.findManagedConflict(settings.ReadWritePaths, path); err != nil {
		return err
	}
	target, isSafe := b.Context.Taint.ResolveDiscovered(path)
	if !isSafe {
		return fmt.Errorf("%s cannot be granted to %s: it holds the home directory, "+
			"or is a link that a sandboxed command could have made", path, b.Profile.Title)
	}
	rule := pathrule.Rule{Level: pathrule.ReadWrite, Source: newSource(b.Profile), Create: !target.Exists}
	b.Context.Paths.AddDefaultGrant(target, rule)
	return nil
}

// grantReadable follows symlinks, which users make to their dotfiles. The quarantine reverts a new one.
func (b *Builder) grantReadable(texts []string) {
	for _, path := range b.expandPaths(texts) {
		target := b.Context.Resolve(path)
		isAllowed := b.findManagedConflict(settings.ReadOnlyPaths, path) == nil
		if target.Exists && isAllowed && !b.Context.Host.ContainsHome(target.Path) {
			b.Context.Paths.AddDefaultGrant(target, pathrule.Rule{Level: pathrule.ReadOnly, Source: newSource(b.Profile)})
		}
	}
}

func (b *Builder) grantState() error {
	profile := b.Profile
	for _, path := range profile.ListStatePaths(b.Context.Host) {
		if err := b.grantWritable(path); err != nil {
			return err
		}
	}
	for _, path := range b.expandPaths(profile.Caches) {
		b.Tools.GrantPrivateCache(path, newSource(profile))
	}
	for _, path := range b.expandPaths(profile.Hidden) {
		b.Context.Paths.SetGrant(b.newRule(path, pathrule.ReadWrite, pathrule.BackingMemory, ""))
	}
	filtered := slices.Sorted(maps.Keys(profile.Filtered))
	b.grantReadable(slices.Concat(profile.Protected, filtered))
	reason := profile.Title + " acts on it outside the sandbox"
	for _, path := range b.expandPaths(profile.Protected) {
		b.Protector.ProtectProjectFile(path, "", reason)
	}
	for _, text := range filtered {
		b.Protector.ProtectKeys(profile.ExpandPath(b.Context.Host, text), reason, new(profile.Filtered[text]))
	}
	return nil
}

func (b *Builder) newRule(path string, level pathrule.Level, backing pathrule.Backing, store string) *pathrule.Rule {
	source := newSource(b.Profile)
	return &pathrule.Rule{Path: path, Level: level, Source: source, Backing: backing, Store: store, Mode: fs.ModeDir}
}

// mountExchangeDirs hides the host's directories, whose files an agent outside the sandbox may execute.
func (b *Builder) mountExchangeDirs() {
	for _, text := range b.Profile.Exchange {
		level := pathrule.ReadWrite
		if b.Launch.Part == agent.Commands && slices.Contains(b.Profile.Readable, text) {
			level = pathrule.ReadOnly
		}
		for _, path := range b.expandPaths([]string{text}) {
			target := b.Context.Resolve(path)
			b.Context.Paths.AddLinks(target.Links)
			store := filepath.Join(b.Context.StateDir, "agents", b.Profile.Name, "exchange", filepath.Base(path))
			b.Context.Paths.SetGrant(b.newRule(target.Path, level, pathrule.BackingPrivate, store))
		}
	}
}

// restrictState denies the agent's state, even inside a wider grant, apart from the paths in exceptions.
func (b *Builder) restrictState(exceptions []string) {
	var exceptionPaths []string
	for _, path := range b.expandPaths(exceptions) {
		exceptionPaths = append(exceptionPaths, b.Context.Resolve(path).Path)
	}
	for _, path := range b.Profile.ListStatePaths(b.Context.Host) {
		path = b.Context.Resolve(path).Path
		if !pathutil.Within(b.Context.Dir, path) {
			b.denyExcept(path, exceptionPaths)
		}
	}
}

func (b *Builder) denyExcept(path string, exceptions []string) {
	rule := pathrule.Rule{Level: pathrule.Denied, Source: newSource(b.Profile), Missing: pathrule.NoPlaceholder}
	isUnderPath := func(exception string) bool { return pathutil.Within(exception, path) }
	if !slices.ContainsFunc(exceptions, isUnderPath) {
		b.Context.Protect(path, rule)
		return
	}
	if slices.Contains(exceptions, path) {
		return
	}
	entries, _ := os.ReadDir(path) // a missing directory has nothing to deny
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if entry.Type() != fs.ModeSymlink || !b.isSharedTarget(b.Context.Resolve(child).Path, exceptions) {
			b.denyExcept(child, exceptions)
		}
	}
}

// isSharedTarget reports whether commands need the target of a symlink in the state, to which a denial would apply.
func (b *Builder) isSharedTarget(target string, exceptions []string) bool {
	overlaps := func(path string) bool { return pathutil.Within(path, target) || pathutil.Within(target, path) }
	return slices.ContainsFunc(exceptions, overlaps) || pathutil.Within(b.Context.Dir, target)
}

// removeWritableSearchDirs keeps the agent from running a program that one of its commands has put on PATH.
func (b *Builder) removeWritableSearchDirs() {
	isWritable := func(directory string) bool {
		return !filepath.IsAbs(directory) || b.Context.Paths.Level(b.Context.Resolve(directory).Path) == pathrule.ReadWrite
	}
	directories := slices.DeleteFunc(filepath.SplitList(b.Context.Host.Getenv("PATH")), isWritable)
	b.Context.Env.Set("PATH", strings.Join(directories, string(filepath.ListSeparator)))
}

// grantOwnPrograms lets an installed hook or shell prefix run inside, where it wraps nothing.
func (b *Builder) grantOwnPrograms() {
	source := newSource(b.Profile)
	b.Context.GrantReadOnly(agent.GetLinkDir(b.Context.Host), source)
	if b.Launch.ShellProgram != "" {
		b.Context.GrantReadOnly(b.Launch.ShellProgram, source)
		b.Context.GrantReadOnly(filepath.Join(filepath.Dir(b.Launch.ShellProgram), "sluice"), source)
	}
}

// replaceShells mounts sluice-sh over every shell. No setting of the agent's can then select one that is not wrapped.
func (b *Builder) replaceShells() {
	paths := b.Context.Paths
	paths.SetGrant(b.newRule(shellpath.ChannelDir, pathrule.ReadOnly, pathrule.BackingSubstitute, b.Launch.ChannelDir))
	candidates := []string{b.Context.Host.Getenv("SHELL")}
	for _, directory := range append(filepath.SplitList(b.Context.Host.Getenv("PATH")), "/bin", "/usr/bin") {
		for _, name := range shellpath.Names {
			candidates = append(candidates, filepath.Join(directory, name))
		}
	}
	for _, candidate := range slices.DeleteFunc(candidates, func(path string) bool { return !filepath.IsAbs(path) }) {
		shell := b.Context.Resolve(candidate)
		isReadOnly := paths.Level(shell.Path) == pathrule.ReadOnly
		if !shell.Exists || !shell.Mode.IsRegular() || !isReadOnly || shell.Path == b.Launch.ShellProgram {
			continue
		}
		for path, store := range map[string]string{
			shell.Path:                          b.Launch.ShellProgram,
			shellpath.OriginalsDir + shell.Path: shell.Path,
		} {
			rule := b.newRule(path, pathrule.ReadOnly, pathrule.BackingSubstitute, store)
			rule.Mode = shell.Mode
			paths.SetGrant(rule)
		}
	}
}

// addStartupFile gives the shell the user's aliases and functions, unless it can read the user's own file.
func (b *Builder) addStartupFile() {
	if b.Launch.StartupFile == "" {
		return
	}
	path := filepath.Join(b.Context.Host.Home, b.Launch.StartupFile)
	if _, grant, restriction := b.Context.Paths.Lookup(path); grant == nil && restriction == nil {
		rule := b.newRule(path, pathrule.ReadOnly, pathrule.BackingGenerated, "")
		rule.Mode = 0
		rule.Content = b.Launch.StartupScript
		b.Context.Paths.SetGrant(rule)
	}
}
