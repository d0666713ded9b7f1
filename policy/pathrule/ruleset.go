package pathrule

import (
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/pathutil"
)

// RuleSet is an immutable set of grants and restrictions. The zero value denies every path.
// Unless a method says otherwise, its path argument must be absolute and free of symlinks.
type RuleSet struct {
	grants       map[string]*Rule
	restrictions map[string]*Rule
	// caseFolded indexes the rules that lower access by folded path. It is nil on a case-sensitive file system.
	caseFolded map[string]*Rule
	// links maps each symlink on the way to a grant to its target. It exists even if its directory is not granted.
	links map[string]string
	// pinnedLinks are the symlinks on the way to a denied or read-only path, which must not be replaced.
	pinnedLinks map[string]bool
	// inactiveRules are read-only rules that grant nothing, but would override a new read/write grant of their path.
	inactiveRules []*Rule

	// cachedGrantAncestors memoizes listGrantAncestors. It is nil in a Builder.
	cachedGrantAncestors func() map[string]bool
	// resolveOverlayPath is described at WithOverlayResolver. It may be nil.
	resolveOverlayPath func(path string) string
	// knownDirs is described at WithKnownDirectories. It may be nil.
	knownDirs map[string]bool
}

// Lookup returns the level of path, the grant that covers it, and the restriction that lowers that grant.
// Either rule may be nil. A denial is returned even if there is no grant.
func (s *RuleSet) Lookup(path string) (level Level, grant, restriction *Rule) {
	for ancestor := range pathutil.Ancestors(path) {
		if grant == nil {
			grant = s.grants[ancestor]
		}
		restriction = selectStricter(restriction, s.restrictions[ancestor])
		if s.caseFolded != nil {
			grant, restriction = s.lookupCaseFolded(ancestor, grant, restriction)
		}
	}
	if grant != nil && grant.Backing == BackingEmpty && grant.Path != path {
		grant = nil
	}
	if grant != nil {
		level = grant.Level
	}
	if restriction == nil || (restriction.Level != Denied && restriction.Level >= level) {
		return level, grant, nil
	}
	return restriction.Level, grant, restriction
}

// selectStricter returns the rule with the lower level, or current on a tie. Either may be nil.
func selectStricter(current, candidate *Rule) *Rule {
	if candidate != nil && (current == nil || candidate.Level < current.Level) {
		return candidate
	}
	return current
}

// lookupCaseFolded updates grant and restriction with a rule for path in another letter case.
func (s *RuleSet) lookupCaseFolded(path string, grant, restriction *Rule) (*Rule, *Rule) {
	rule := s.caseFolded[pathutil.FoldCase(path)]
	switch {
	case rule == nil || rule.Path == path:
	case s.restrictions[rule.Path] == rule:
		restriction = selectStricter(restriction, rule)
	case grant == nil:
		grant = rule
	}
	return grant, restriction
}

// Level returns the level of path.
func (s *RuleSet) Level(path string) Level {
	level, _, _ := s.Lookup(path)
	return level
}

// HostPath returns the location on the host of the file that the sandbox has at path.
func (s *RuleSet) HostPath(path string) string {
	_, grant, _ := s.Lookup(path)
	usesStore := grant != nil &&
		(grant.Backing == BackingPrivate || grant.Backing == BackingCopy || grant.Backing == BackingSubstitute)
	if usesStore && !s.HasLink(path) {
		return filepath.Join(grant.Store, path[len(grant.Path):])
	}
	return path
}

// IsWritableOnHost reports whether a write to path modifies the host's own file.
func (s *RuleSet) IsWritableOnHost(path string) bool {
	level, grant, _ := s.Lookup(path)
	return level == ReadWrite && grant.Backing == BackingHost
}

// GetGrant returns the grant for exactly path, or nil.
func (s *RuleSet) GetGrant(path string) *Rule { return s.grants[path] }

// GetRestriction returns the restriction for exactly path, or nil.
func (s *RuleSet) GetRestriction(path string) *Rule { return s.restrictions[path] }

// Grants iterates over the grants by path, in no particular order.
func (s *RuleSet) Grants() iter.Seq2[string, *Rule] { return maps.All(s.grants) }

// Restrictions iterates over the restrictions by path, in no particular order.
func (s *RuleSet) Restrictions() iter.Seq2[string, *Rule] { return maps.All(s.restrictions) }

// RulePaths iterates over the paths of the grants and then of the restrictions. A path that has both occurs twice.
func (s *RuleSet) RulePaths() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, rules := range []map[string]*Rule{s.grants, s.restrictions} {
			for path := range rules {
				if !yield(path) {
					return
				}
			}
		}
	}
}

// Rules returns all rules sorted by path. A grant precedes a restriction of the same path.
func (s *RuleSet) Rules() []*Rule {
	rules := slices.AppendSeq(slices.Collect(maps.Values(s.grants)), maps.Values(s.restrictions))
	slices.SortStableFunc(rules, func(a, b *Rule) int { return strings.Compare(a.Path, b.Path) })
	return rules
}

// IsEffective reports whether rule determines the level of its own path.
// A user-defined denial counts even if nothing grants the path.
func (s *RuleSet) IsEffective(rule *Rule) bool {
	_, grant, restriction := s.Lookup(rule.Path)
	if restriction == nil {
		return grant == rule
	}
	return restriction == rule && (grant != nil || rule.Source.IsUserDefined())
}

// HasLink reports whether path is a symlink on the way to a grant.
func (s *RuleSet) HasLink(path string) bool { return s.links[path] != "" }

// Links returns the symlinks on the way to grants, sorted by path.
func (s *RuleSet) Links() []pathutil.Link {
	var links []pathutil.Link
	for _, path := range slices.Sorted(maps.Keys(s.links)) {
		links = append(links, pathutil.Link{Path: path, Target: s.links[path]})
	}
	return links
}

// PinnedLinks returns the sorted paths of the symlinks on the way to denied or read-only paths.
func (s *RuleSet) PinnedLinks() []string { return slices.Sorted(maps.Keys(s.pinnedLinks)) }

// IsGrantAncestor reports whether a grant, or a symlink to one, is strictly under directory.
func (s *RuleSet) IsGrantAncestor(directory string) bool {
	if s.cachedGrantAncestors == nil {
		return s.listGrantAncestors()[directory]
	}
	return s.cachedGrantAncestors()[directory]
}

func (s *RuleSet) listGrantAncestors() map[string]bool {
	ancestors := map[string]bool{}
	for _, path := range s.listGrantAndLinkPaths() {
		for ancestor := range pathutil.Ancestors(filepath.Dir(path)) {
			ancestors[ancestor] = true
		}
	}
	return ancestors
}

func (s *RuleSet) listGrantAndLinkPaths() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(s.grants)), maps.Keys(s.links))
}

// ListImplicitEntries returns the sorted names in directory that lead to a grant or to a symlink to one.
// They exist in the sandbox even if directory is not granted.
func (s *RuleSet) ListImplicitEntries(directory string) []string {
	var names []string
	for _, path := range s.listGrantAndLinkPaths() {
		if path == directory || !pathutil.Within(path, directory) {
			continue
		}
		if _, _, restriction := s.Lookup(path); restriction != nil && restriction.Level == Denied {
			continue
		}
		relativePath, _ := filepath.Rel(directory, path) // both are absolute
		name, _, _ := strings.Cut(relativePath, pathutil.Separator)
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
