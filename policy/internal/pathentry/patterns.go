package pathentry

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/pathglob"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/workspace"
)

// maxMatches bounds the paths that all patterns match. Each needs a mount.
const maxMatches = 20_000

// patternEntry is a settings entry, parsed relative to each directory in which it applies.
type patternEntry struct {
	settings.Entry
	patterns  []pathglob.Pattern
	isTrusted bool
}

func (e *patternEntry) matchPath(path string, isDir bool) bool {
	return slices.ContainsFunc(e.patterns, func(p pathglob.Pattern) bool { return p.Match(path, isDir) })
}

// Patterns are the pattern entries of the settings. They only lower access. They are safe for concurrent use.
type Patterns struct {
	finder              *pathglob.Finder
	entries, exceptions []patternEntry
	shallow             []pathglob.Pattern
	// recursive maps each directory to search to its patterns.
	recursive map[string][]pathglob.Pattern
}

// addPattern reports whether entry is also the name of an existing path.
func (r *Requests) addPattern(entry settings.Entry, isTrusted bool) (isLiteral bool, _ error) {
	baseDir := entry.Source.BaseDir(r.ctx.Dir)
	isException := pathglob.IsException(entry)
	_, literalErr := r.expandVariants(entry.Text, baseDir)
	isLiteral = literalErr == nil && !isException
	baseDirs := []string{baseDir}
	if entry.Source.Origin != settings.FromProject {
		baseDirs = r.listParentDirs()
	}
	parsed := patternEntry{Entry: entry, isTrusted: isTrusted}
	for _, directory := range baseDirs {
		pattern, err := pathglob.Parse(r.ctx.Host, entry, directory)
		if err != nil && !isLiteral {
			return false, entry.Source.Errorf("%s: %q: %w", entry.Key.ShortName(), entry.Text, err)
		}
		if err == nil && !slices.Contains(parsed.patterns, pattern) {
			parsed.patterns = append(parsed.patterns, pattern)
		}
	}
	if isException {
		r.Patterns.exceptions = append(r.Patterns.exceptions, parsed)
	} else {
		r.Patterns.entries = append(r.Patterns.entries, parsed)
	}
	return isLiteral, nil
}

// planSearches must follow the resolution of the other entries. A recursive pattern that starts above the project,
// or at the home directory, is searched only in the project and in the directories that the settings grant.
func (r *Requests) planSearches() {
	grantedDirs := []string{r.ctx.ProjectRoot}
	for _, requested := range r.rules {
		if requested.level != pathrule.Denied && requested.target.Mode.IsDir() {
			grantedDirs = append(grantedDirs, requested.target.Path)
		}
	}
	p := r.Patterns
	p.recursive = map[string][]pathglob.Pattern{}
	for _, entry := range p.entries {
		for _, pattern := range entry.patterns {
			switch {
			case !pattern.IsRecursive():
				p.shallow = append(p.shallow, pattern)
			case !pathutil.Within(r.ctx.ProjectRoot, pattern.Dir) && !r.ctx.Host.ContainsHome(pattern.Dir):
				p.addSearch(pattern.Dir, pattern)
			default:
				p.addGrantedSearches(grantedDirs, pattern)
			}
		}
	}
}

func (p *Patterns) addGrantedSearches(grantedDirs []string, pattern pathglob.Pattern) {
	roots := intersectTrees(grantedDirs, []string{pattern.Dir})
	for _, root := range roots {
		if !slices.ContainsFunc(roots, func(other string) bool { return other != root && pathutil.Within(root, other) }) {
			p.addSearch(root, pattern)
		}
	}
}

func (p *Patterns) addSearch(root string, pattern pathglob.Pattern) {
	if !slices.Contains(p.recursive[root], pattern) {
		p.recursive[root] = append(p.recursive[root], pattern)
	}
}

// resolvePatterns adds a request for each path that matches now.
func (r *Requests) resolvePatterns() error {
	if r.Patterns.IsEmpty() {
		return nil
	}
	r.planSearches()
	hasMatch := map[settings.Entry]bool{}
	err := r.Patterns.visitMatches(func(path string, entry *patternEntry) {
		hasMatch[entry.Entry] = true
		matched := newMatchRequest(entry, r.ctx.Resolve(path))
		if entry.isTrusted && matched.level == pathrule.Denied {
			r.rules = append(r.rules, matched)
		} else {
			r.restrictions = append(r.restrictions, matched)
		}
	})
	for _, entry := range r.Patterns.entries {
		if !hasMatch[entry.Entry] && pathglob.IsOnlyPattern(r.ctx.Host, entry.Entry) {
			r.ctx.AddNote("the pattern %s (%s) matches nothing now", entry.Text, entry.Source)
		}
	}
	return err
}

func newMatchRequest(entry *patternEntry, target pathutil.ResolvedPath) request {
	return request{Entry: entry.Entry, level: getLevel(entry.Key), target: target, isMatch: true}
}

// IsEmpty reports whether there is no pattern. p may be nil.
func (p *Patterns) IsEmpty() bool { return p == nil || len(p.entries) == 0 }

func (p *Patterns) listCandidates() ([]string, error) {
	var paths []string
	for _, pattern := range p.shallow {
		found, err := pattern.FindShallow()
		if err != nil {
			return nil, fmt.Errorf("search %s for %s: %w", pattern.Dir, pattern.Glob, err)
		}
		paths = append(paths, found...)
	}
	for _, root := range slices.Sorted(maps.Keys(p.recursive)) {
		found, err := p.finder.FindRecursive(root, p.recursive[root])
		if err != nil {
			return nil, fmt.Errorf("search %s for patterns: %w", root, err)
		}
		paths = append(paths, found...)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// coversPath reports whether entry matches path, and no exception in the same list of the same source does.
func (p *Patterns) coversPath(entry *patternEntry, path string, isDir bool) bool {
	return entry.matchPath(path, isDir) && !slices.ContainsFunc(p.exceptions, func(exception patternEntry) bool {
		isSameList := exception.Key == entry.Key && exception.Source.Origin == entry.Source.Origin &&
			exception.Source.Name == entry.Source.Name
		return isSameList && exception.matchPath(path, isDir)
	})
}

// visitMatches skips a path under a directory that the same entry covers.
func (p *Patterns) visitMatches(visit func(path string, entry *patternEntry)) error {
	paths, err := p.listCandidates()
	matchCount := 0
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err != nil { // it has just been removed
			continue
		}
		for index := range p.entries {
			entry := &p.entries[index]
			if !p.coversPath(entry, path, info.IsDir()) || p.coversAncestor(entry, path) {
				continue
			}
			matchCount++
			if matchCount > maxMatches {
				return entry.Source.Errorf("%s: %q: the patterns match more than %d paths; name their directories",
					entry.Key.ShortName(), entry.Text, maxMatches)
			}
			visit(path, entry)
		}
	}
	return err
}

func (p *Patterns) coversAncestor(entry *patternEntry, path string) bool {
	for directory := range pathutil.Ancestors(filepath.Dir(path)) {
		if p.coversPath(entry, directory, true) && p.isSearched(directory) {
			return true
		}
	}
	return false
}

// isSearched reports whether a search would find a match at path.
func (p *Patterns) isSearched(path string) bool {
	if slices.ContainsFunc(p.shallow, func(pattern pathglob.Pattern) bool { return pattern.Match(path, true) }) {
		return true
	}
	for directory := range pathutil.Ancestors(filepath.Dir(path)) {
		if p.recursive[directory] != nil {
			return true
		}
		if workspace.IsSkippedByListing(directory) {
			break
		}
	}
	return false
}

// ListRules searches again, and returns a restriction for each path that matches now.
func (p *Patterns) ListRules() (rules []*pathrule.Rule, err error) {
	p.finder.Watch()
	err = p.visitMatches(func(path string, entry *patternEntry) {
		matched := newMatchRequest(entry, pathutil.Resolve(path))
		rules = append(rules, matched.newRule())
	})
	return rules, err
}

// FindRule returns the strictest restriction that a file at path would get if it existed, or nil.
func (p *Patterns) FindRule(path string) (strictest *pathrule.Rule) {
	if p.IsEmpty() {
		return nil
	}
	for index := range p.entries {
		entry := &p.entries[index]
		isCovered := (p.coversPath(entry, path, false) && p.isSearched(path)) || p.coversAncestor(entry, path)
		if isCovered && (strictest == nil || getLevel(entry.Key) < strictest.Level) {
			matched := newMatchRequest(entry, pathutil.ResolvedPath{Path: path})
			strictest = matched.newRule()
		}
	}
	return strictest
}
