package pathrule

import (
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// findSymlinkFix returns the settings changes that expose link and raise target to requiredLevel, or nil.
func (s *RuleSet) findSymlinkFix(link pathutil.Link, target string, requiredLevel Level) settings.Fix {
	decision := s.decideResolved(target, requiredLevel)
	if !decision.Allowed && decision.Fix == nil {
		return nil
	}
	removals := slices.DeleteFunc(decision.Fix, func(change settings.Change) bool { return change.RemoveFrom == nil })
	return append(removals, NewGrantFix(filepath.Join(link.Path, link.Remainder), max(requiredLevel, decision.Level))...)
}

// findFix returns the settings changes that raise path to requiredLevel, or nil if the user can make none.
// grant is the grant that covers path, or nil.
func (s *RuleSet) findFix(path string, requiredLevel Level, grant *Rule) settings.Fix {
	var fix settings.Fix
	isGranted := grant != nil && grant.Level >= requiredLevel
	for ancestor := range pathutil.Ancestors(path) {
		restriction := s.restrictions[ancestor]
		switch {
		case restriction == nil || restriction.Level >= requiredLevel:
		case restriction.Source.IsUserDefined():
			fix = append(fix, newRemoval(restriction))
		case restriction.Source.Origin == settings.FromProtection:
			fix = append(fix, settings.Change{Key: GrantKey(requiredLevel), Value: settings.EscapePath(ancestor)})
			isGranted = isGranted || grant == nil || pathutil.Within(ancestor, grant.Path)
		default:
			return nil
		}
	}
	switch {
	case isGranted:
		return fix
	case grant != nil && grant.Masked && grant.Source.IsUserDefined():
		return append(fix, newRemoval(grant))
	case grant != nil && grant.Masked:
		return nil
	}
	if grant != nil && grant.Backing != BackingHost && grant.Store == "" && grant.Source.Origin == settings.FromSystem {
		return nil
	}
	addition := NewGrantFix(path, requiredLevel)
	if requiredLevel == ReadWrite {
		fix = s.appendReadOnlyRemovals(fix, addition[0].Value, grant)
	}
	return append(fix, addition...)
}

// appendReadOnlyRemovals removes the user's read-only rules for escapedPath, each of which would take precedence
// over a new read/write grant of it.
func (s *RuleSet) appendReadOnlyRemovals(fix settings.Fix, escapedPath string, grant *Rule) settings.Fix {
	for _, rule := range append(slices.Clone(s.inactiveRules), grant) {
		if rule == nil || !rule.Source.IsUserDefined() || settings.EscapePath(rule.Path) != escapedPath {
			continue
		}
		isRemoved := slices.ContainsFunc(fix, func(change settings.Change) bool {
			return change.Key == settings.ReadOnlyPaths && change.Value == rule.Text
		})
		if !isRemoved {
			fix = append(fix, newRemoval(rule))
		}
	}
	return fix
}

func newRemoval(rule *Rule) settings.Change {
	key := settings.ReadOnlyPaths
	if rule.Masked {
		key = settings.MaskedPaths
	} else if rule.Level == Denied {
		key = settings.DeniedPaths
	}
	return settings.NewRemoval(settings.Entry{Key: key, Text: rule.Text, Source: rule.Source})
}

// GrantKey returns the setting that grants level.
func GrantKey(level Level) settings.Key {
	if level == ReadWrite {
		return settings.ReadWritePaths
	}
	return settings.ReadOnlyPaths
}

// NewGrantFix returns the change that grants path at level. For a write to a missing path,
// it grants the nearest existing ancestor.
func NewGrantFix(path string, level Level) settings.Fix {
	if level == ReadWrite {
		for path = range pathutil.Ancestors(path) {
			if pathutil.Exists(path) {
				break
			}
		}
	}
	return settings.Fix{{Key: GrantKey(level), Value: settings.EscapePath(path)}}
}
