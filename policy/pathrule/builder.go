package pathrule

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// Builder collects rules. The methods of the embedded RuleSet query the rules that have been added so far.
// After [Builder.Build], a method that would modify the rules panics.
type Builder struct {
	RuleSet

	isBuilt bool
}

// NewBuilder returns a Builder without rules.
func NewBuilder() *Builder {
	return &Builder{RuleSet: RuleSet{
		grants:       map[string]*Rule{},
		restrictions: map[string]*Rule{},
		links:        map[string]string{},
		pinnedLinks:  map[string]bool{},
	}}
}

// Build freezes b and returns its rules, without copying them.
func (b *Builder) Build() *RuleSet {
	b.isBuilt = true
	rules := b.RuleSet
	rules.cachedGrantAncestors = sync.OnceValue(rules.listGrantAncestors)
	return &rules
}

// Clone returns a modifiable Builder with the rules of b.
func (b *Builder) Clone() *Builder {
	return &Builder{RuleSet: RuleSet{
		grants:        maps.Clone(b.grants),
		restrictions:  maps.Clone(b.restrictions),
		caseFolded:    b.caseFolded, // replaced as a whole, never modified
		links:         maps.Clone(b.links),
		pinnedLinks:   maps.Clone(b.pinnedLinks),
		inactiveRules: slices.Clone(b.inactiveRules),
	}}
}

func (b *Builder) assertModifiable() {
	if b.isBuilt {
		panic("pathrule: Builder modified after Build")
	}
}

// SetGrant adds a grant, and replaces any other grant of the same path.
func (b *Builder) SetGrant(rule *Rule) {
	b.assertModifiable()
	b.grants[rule.Path] = rule
}

// AddGrant adds a grant. Of two grants of the same path, a user-defined one takes precedence,
// then the one with the lower level, then the earlier one.
func (b *Builder) AddGrant(rule *Rule) {
	existing := b.grants[rule.Path]
	switch {
	case existing == nil:
		b.SetGrant(rule)
	case rule.Source.IsUserDefined() != existing.Source.IsUserDefined():
		if rule.Source.IsUserDefined() {
			b.SetGrant(rule)
		}
	case rule.Level < existing.Level:
		b.SetGrant(rule)
	}
}

// AddDefaultGrant adds rule as a discovered grant of target, with the symlinks that lead to it.
// It never lowers, hides or replaces an existing grant, and reports whether it added the rule.
func (b *Builder) AddDefaultGrant(target pathutil.ResolvedPath, rule Rule) bool {
	level, grant, restriction := b.Lookup(target.Path)
	if restriction != nil && restriction.Level == Denied {
		return false
	}
	b.AddLinks(target.Links)
	if grant != nil {
		exposesHost := grant.Backing == BackingHost || grant.Backing == BackingOverlay
		if grant.Path == target.Path || (exposesHost && level >= rule.Level) {
			return false
		}
		if exposesHost && rule.Backing == BackingPrivate { // a private directory would hide the granted files
			if !target.Exists {
				return false
			}
			rule.Backing = BackingOverlay
		}
	}
	rule.Path = target.Path
	rule.Mode = target.Mode
	if rule.Backing == BackingPrivate {
		rule.Mode = fs.ModeDir
	}
	b.SetGrant(&rule)
	return true
}

// AddRestriction adds a restriction and pins links, the symlinks that lead to it. Of two restrictions of the same path,
// the one with the lower level takes precedence, then one that the user cannot override, then the earlier one.
func (b *Builder) AddRestriction(rule *Rule, links []pathutil.Link) {
	b.assertModifiable()
	existing := b.restrictions[rule.Path]
	isMandatory := !rule.Source.IsUserDefined() && rule.Source.Origin != settings.FromProtection
	winsTie := isMandatory
	if existing != nil && existing.Masked != rule.Masked { // a mask must not lift a denial
		winsTie = existing.Masked
	}
	if existing == nil || rule.Level < existing.Level || (rule.Level == existing.Level && winsTie) {
		b.restrictions[rule.Path] = rule
	}
	b.PinLinks(links)
}

// ReplaceRestriction removes the restriction of exactly grant.Path, and adds grant.
func (b *Builder) ReplaceRestriction(grant *Rule) {
	b.SetGrant(grant)
	delete(b.restrictions, grant.Path)
}

// AddProtection adds rule as a built-in restriction of target, unless a user-defined grant names exactly that path.
func (b *Builder) AddProtection(target pathutil.ResolvedPath, rule Rule) {
	if grant := b.grants[target.Path]; grant != nil && grant.Source.IsUserDefined() {
		return
	}
	rule.Path = target.Path
	rule.Mode = target.Mode
	rule.Source.Origin = settings.FromProtection
	b.AddRestriction(&rule, target.Links)
}

// AddInactiveRule records a read-only rule that has no effect, but would override a read/write grant of its path.
// A [Decision] that suggests such a grant also suggests removing the rule.
func (b *Builder) AddInactiveRule(rule *Rule) {
	b.assertModifiable()
	b.inactiveRules = append(b.inactiveRules, rule)
}

// AddLinks makes the symlinks exist in the sandbox. It does not grant their targets.
func (b *Builder) AddLinks(links []pathutil.Link) {
	b.assertModifiable()
	for _, link := range links {
		b.links[link.Path] = link.Target
	}
}

// PinLinks protects the symlinks against removal and replacement.
func (b *Builder) PinLinks(links []pathutil.Link) {
	b.assertModifiable()
	for _, link := range links {
		b.pinnedLinks[link.Path] = true
	}
}

// FoldCase makes the existing rules that lower access match every letter case of their paths,
// as a case-insensitive file system requires. Other grants continue to match only their exact path.
func (b *Builder) FoldCase() {
	b.assertModifiable()
	index := map[string]*Rule{}
	for _, rule := range b.Rules() {
		lowersParent := rule.Level == ReadOnly && b.Level(filepath.Dir(rule.Path)) == ReadWrite
		if lowersParent || b.restrictions[rule.Path] == rule {
			key := pathutil.FoldCase(rule.Path)
			index[key] = selectStricter(index[key], rule)
		}
	}
	b.caseFolded = index
}
