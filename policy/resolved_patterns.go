package policy

import (
	"slices"

	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// HasPatterns reports whether a path that appears later can match a pattern.
func (r *Resolved) HasPatterns() bool { return !r.patterns.IsEmpty() }

// ListNewMatches returns a restriction for each path that matches a pattern now, and that r.Paths gives more access to.
func (r *Resolved) ListNewMatches() ([]*pathrule.Rule, error) {
	rules, err := r.patterns.ListRules()
	return slices.DeleteFunc(rules, func(rule *pathrule.Rule) bool {
		level, grant, _ := r.Paths.Lookup(rule.Path)
		return level <= rule.Level || grant.Backing != pathrule.BackingHost || grant.Source.Origin == settings.FromSystem
	}), err
}

// applyPatterns denies an allowed access to a missing path that a pattern would cover.
func (r *Resolved) applyPatterns(decision pathrule.Decision, requiredLevel pathrule.Level) pathrule.Decision {
	if !decision.Allowed {
		return decision
	}
	rule := r.patterns.FindRule(decision.Path)
	if rule == nil || rule.Level >= requiredLevel || pathutil.Exists(decision.Path) {
		return decision
	}
	return pathrule.NewDenial(rule)
}

// ShowsContent reports whether a command can read the host's own content at path, which has no symlink in its
// directory. The path need not exist.
func (r *Resolved) ShowsContent(path string) bool {
	level, grant, _ := r.Paths.Lookup(path)
	rule := r.patterns.FindRule(path)
	return level != pathrule.Denied && grant.Backing == pathrule.BackingHost &&
		(rule == nil || rule.Level != pathrule.Denied)
}
