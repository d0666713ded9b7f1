// Package pathentry converts the path entries of the settings into grants and restrictions.
package pathentry

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/internal/managed"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathglob"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// keysByLevel maps a level to the setting that lists its paths.
var keysByLevel = [...]settings.Key{
	pathrule.Denied:    settings.DeniedPaths,
	pathrule.ReadOnly:  settings.ReadOnlyPaths,
	pathrule.ReadWrite: settings.ReadWritePaths,
}

// request is a settings entry with one of its paths resolved.
type request struct {
	settings.Entry
	level  pathrule.Level
	target pathutil.ResolvedPath
	// isClipped marks the part of a wider entry that is inside the managed allowlists.
	isClipped bool
	// isMatch marks a path that a pattern matches.
	isMatch bool
}

func (r *request) newRule() *pathrule.Rule {
	rule := &pathrule.Rule{Path: r.target.Path, Level: r.level, Source: r.Source, Text: r.Text, Mode: r.target.Mode}
	rule.Masked = r.Key == settings.MaskedPaths
	rule.IsMatch = r.isMatch
	return rule
}

// getLevel returns the level of the paths in the list key. A masked file is denied until it has been parsed.
func getLevel(key settings.Key) pathrule.Level {
	if key == settings.MaskedPaths {
		return pathrule.Denied
	}
	return pathrule.Level(slices.Index(keysByLevel[:], key))
}

// Config is the input of [Resolve].
type Config struct {
	Settings    *settings.Settings
	Constraints *managed.Constraints
	// EnclosingRoots are the work trees that contain the project, from the innermost to the outermost.
	EnclosingRoots []string
	// CommandDir is the directory in which the command starts, or "" for the policy's working directory.
	CommandDir string
	// Finder searches for the matches of patterns. It may be nil.
	Finder *pathglob.Finder
}

// Requests are the path entries of the settings, resolved for one command.
type Requests struct {
	Patterns *Patterns

	ctx    *resolution.Context
	config Config

	// rules are the grants and denials.
	rules []request
	// excludedReadOnly are the read-only entries outside the managed allowlists, which still lower writable grants.
	excludedReadOnly []request
	// restrictions only lower the levels that all other rules give.
	restrictions []request
}

// Resolve resolves the path entries without adding a rule to ctx. An entry can yield several rules:
// one for each whitespace variant, and one for each parent directory in which a relative restriction applies.
func Resolve(ctx *resolution.Context, config Config) (*Requests, error) {
	requests := &Requests{ctx: ctx, config: config}
	requests.Patterns = &Patterns{finder: cmp.Or(config.Finder, new(pathglob.Finder))}
	for _, key := range append(keysByLevel[:], settings.MaskedPaths) {
		for _, entry := range config.Settings.List(key) {
			if err := requests.addEntry(entry, true); err != nil {
				return nil, err
			}
		}
	}
	for _, entry := range config.Settings.Untrusted.Paths {
		err := requests.addEntry(entry, false)
		if err != nil && entry.Key != settings.ReadWritePaths { // only an invalid restriction is an error
			return nil, err
		}
	}
	if err := requests.resolvePatterns(); err != nil {
		return nil, err
	}
	requests.rules, requests.excludedReadOnly = clipToAllowlists(config.Constraints, requests.rules)
	return requests, nil
}

func (r *Requests) addEntry(entry settings.Entry, isTrusted bool) error {
	if pathglob.IsPattern(entry) {
		if isLiteral, err := r.addPattern(entry, isTrusted); !isLiteral {
			return err
		}
	}
	variants, err := r.resolveEntry(entry, entry.Source.BaseDir(r.ctx.Dir))
	if err != nil || !isTrusted {
		r.restrictions = append(r.restrictions, variants...)
		return err
	}
	primary := variants[0]
	if primary.level != pathrule.Denied && pathutil.Within(primary.target.Path, "/proc") {
		return entry.Source.Errorf(
			"%s: the sandbox has its own /proc, and the host's cannot be granted", entry.Key.ShortName())
	}
	r.rules = append(r.rules, primary)
	switch primary.level {
	case pathrule.Denied:
		r.rules = append(r.rules, variants[1:]...)
		r.rules = append(r.rules, r.resolveInParentDirs(entry)...)
	case pathrule.ReadOnly:
		r.restrictions = append(r.restrictions, variants[1:]...)
		r.restrictions = append(r.restrictions, r.resolveInParentDirs(entry)...)
	case pathrule.ReadWrite:
	}
	return nil
}

// resolveEntry returns a request for each path that entry may mean, relative to baseDir. There is at least one.
func (r *Requests) resolveEntry(entry settings.Entry, baseDir string) ([]request, error) {
	paths, err := r.expandVariants(entry.Text, baseDir)
	if err != nil {
		return nil, entry.Source.Errorf("%s: %q: %w", entry.Key.ShortName(), entry.Text, err)
	}
	var variants []request
	for _, path := range paths {
		variants = append(variants, request{Entry: entry, level: getLevel(entry.Key), target: r.ctx.Resolve(path)})
	}
	return variants, nil
}

// expandVariants returns the absolute paths that text may mean if its whitespace is unintended. The first is the most
// literal one that exists, or else the trimmed one; a grant uses only that, and a restriction uses all.
//
// The trimmed path is always included. Otherwise a command could disable the denial ".env " by creating that name.
func (r *Requests) expandVariants(text, baseDir string) ([]string, error) {
	trimmedPath, err := r.ctx.Host.ExpandPath(textutil.TrimInvisible(text), baseDir)
	var candidates []string
	for _, variant := range textutil.ListWhitespaceVariants(text) {
		path, variantErr := r.ctx.Host.ExpandPath(variant, baseDir)
		switch {
		case variantErr != nil:
		case strings.Contains(variant, "$"): // a variable's value can have unintended whitespace too
			candidates = append(candidates, textutil.ListWhitespaceVariants(path)...)
		default:
			candidates = append(candidates, path)
		}
	}
	paths := slices.DeleteFunc(slices.Clone(candidates), func(path string) bool { return !r.ctx.Resolve(path).Exists })
	switch {
	case len(paths) == 0 && err != nil:
		return nil, err
	case len(paths) == 0:
		paths = append([]string{trimmedPath}, candidates...)
	case err == nil:
		paths = append(paths, trimmedPath)
	}
	var uniquePaths []string
	for _, path := range paths {
		if !slices.Contains(uniquePaths, path) {
			uniquePaths = append(uniquePaths, path)
		}
	}
	return uniquePaths, nil
}

// resolveInParentDirs resolves a relative restriction from a file that applies to every project in the other
// directories that it covers, so that it does not depend on the directory in which a command starts.
// In the root of a work tree it also covers a path that does not exist yet.
func (r *Requests) resolveInParentDirs(entry settings.Entry) []request {
	if entry.Source.Origin == settings.FromProject || entry.Source.Origin == settings.FromFlag {
		return nil
	}
	text, _ := r.ctx.Host.ExpandVariables(textutil.TrimInvisible(entry.Text)) // resolveEntry has checked it
	if filepath.IsAbs(text) || strings.HasPrefix(text, "~") {
		return nil
	}
	directories := []string{r.ctx.ProjectRoot}
	if filepath.IsLocal(text) { // from other directories, "../name" would deny unrelated paths
		directories = r.listParentDirs()
	}
	var requests []request
	for _, directory := range directories {
		if directory == r.ctx.Dir {
			continue
		}
		isRoot := directory == r.ctx.ProjectRoot || slices.Contains(r.config.EnclosingRoots, directory)
		// The only error that depends on directory is a name with brackets that does not exist there.
		variants, _ := r.resolveEntry(entry, directory)
		for _, variant := range variants {
			if isRoot || variant.target.Exists {
				requests = append(requests, variant)
			}
		}
	}
	return requests
}

// listParentDirs returns the working directory, the command's own directory, and the directories above each
// up to the root of the outermost work tree.
func (r *Requests) listParentDirs() []string {
	outermostRoot := r.ctx.ProjectRoot
	if count := len(r.config.EnclosingRoots); count > 0 {
		outermostRoot = r.config.EnclosingRoots[count-1]
	}
	startDirs := []string{r.ctx.Dir}
	if r.config.CommandDir != "" {
		startDirs = append(startDirs, r.ctx.Resolve(r.ctx.Host.Abs(r.config.CommandDir, r.ctx.Dir)).Path)
	}
	var directories []string
	for _, startDir := range startDirs {
		for directory := range pathutil.Ancestors(startDir) {
			isCovered := directory == startDir || pathutil.Within(directory, outermostRoot)
			if isCovered && !slices.Contains(directories, directory) {
				directories = append(directories, directory)
			}
		}
	}
	return directories
}
