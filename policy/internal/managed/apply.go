package managed

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathglob"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// Override is an entry of the user's that a managed source overrides.
type Override struct {
	Entry         settings.Entry
	ManagedSource settings.Source
}

func (o Override) String() string {
	return fmt.Sprintf("%s %s is overruled %s", o.Entry.Key.ShortName(), o.Entry.Source.Label(), o.ManagedSource.Label())
}

// Apply changes the user's settings according to each key's [settings.ManagedRule], and returns the entries that it
// overrides. The allowlists of paths and hosts are left to the two decisions, which intersect them with the grants.
func (c *Constraints) Apply(values *settings.Settings) []Override {
	if c.IsEmpty() {
		return nil
	}
	var overrides []Override
	for _, info := range settings.Keys {
		key := info.Key
		userEntries := values.List(key)
		if info.Type != settings.TypeList && len(userEntries) > 0 {
			userEntries = userEntries[len(userEntries)-1:]
		}
		var permitted []settings.Entry
		for _, entry := range userEntries {
			managedSource, isForbidden := c.Forbids(entry)
			if !isForbidden {
				permitted = append(permitted, entry)
			} else if info.Syntax != settings.SyntaxHostRule {
				overrides = append(overrides, Override{Entry: entry, ManagedSource: managedSource})
			}
		}
		isLeftToDecision := info.Syntax == settings.SyntaxPathRule || info.Syntax == settings.SyntaxHostRule
		switch forced, isForced := c.forced[key]; {
		case isForced:
			values.Add(forced)
		case info.Managed == settings.ManagedMinimum:
			values.LowerLimit(c.merged.List(key)...)
		case info.Managed == settings.ManagedPrepend:
			values.Replace(key, slices.Concat(c.merged.List(key), userEntries))
		case info.Managed == settings.ManagedAllowlist && !isLeftToDecision:
			values.Replace(key, permitted)
		case info.Managed == settings.ManagedProxyRoute && c.proxySource != nil:
			values.Replace(key, c.proxySource.List(key))
		case info.Managed == settings.ManagedProxyLogin && c.proxySource != nil:
			values.Replace(key, slices.Concat(c.proxySource.List(key), userEntries))
		}
	}
	return overrides
}

// Forbids reports whether a managed source overrides an entry of the user's, and which source does.
func (c *Constraints) Forbids(entry settings.Entry) (managedSource settings.Source, isForbidden bool) {
	if forced, isForced := c.forced[entry.Key]; isForced {
		return forced.Source, forced.On != entry.On || forced.Text != entry.Text
	}
	info, _ := entry.Key.Info()
	if info.Managed == settings.ManagedMinimum {
		var lowest settings.Settings
		lowest.LowerLimit(c.merged.List(entry.Key)...)
		bound := lowest.Value(entry.Key)
		return bound.Source, bound.IsLowerLimit(entry)
	}
	if info.Managed == settings.ManagedProxyRoute && c.proxySource != nil {
		return c.proxySource.Source, true
	}
	for _, allowlist := range c.Allowlists(entry.Key) {
		if !c.isInAllowlist(entry, info.Syntax, allowlist) {
			return allowlist.Source, true
		}
	}
	return settings.Source{}, false
}

func (c *Constraints) isInAllowlist(entry settings.Entry, syntax settings.Syntax, allowlist Allowlist) bool {
	switch syntax {
	case settings.SyntaxPathRule:
		path, err := c.host.ExpandPath(entry.Text, entry.Source.BaseDir(c.host.Dir))
		return pathglob.IsOnlyPattern(c.host, entry) ||
			(err == nil && pathutil.WithinAny(pathutil.Resolve(path).Path, allowlist.resolvePaths()))
	case settings.SyntaxHostRule:
		return netrule.MayIntersect(entry, allowlist.Entries)
	case settings.SyntaxVariable:
		return slices.ContainsFunc(allowlist.Entries, func(allowed settings.Entry) bool {
			return allowed.VariableName() == entry.VariableName()
		})
	default:
		return slices.ContainsFunc(allowlist.Entries, func(allowed settings.Entry) bool { return allowed.Text == entry.Text })
	}
}

// CheckEdit returns an error if a managed source would make edit ineffective.
func (c *Constraints) CheckEdit(edit settings.Edit) error {
	var managedSource settings.Source
	var isForbidden bool
	info, _ := edit.Key.Info()
	switch {
	case edit.Op == settings.OpRemove && info.Effect == settings.EffectDenial:
		managedSource, isForbidden = c.findDenial(edit.Key, edit.Value)
	case edit.Op == settings.OpRemove:
	case info.Type == settings.TypeBool:
		isOn, _ := strconv.ParseBool(edit.Value) // Document.Apply rejects an invalid value
		managedSource, isForbidden = c.Forbids(settings.Entry{Key: edit.Key, On: isOn})
	default:
		managedSource, isForbidden = c.Forbids(settings.Entry{Key: edit.Key, Text: edit.Value})
	}
	if !isForbidden {
		return nil
	}
	return &textutil.HintError{
		Err:  fmt.Errorf("%s cannot be changed that way %s", edit.Key.ShortName(), managedSource.Label()),
		Hint: "ask your administrator",
	}
}

// findDenial returns the source of a managed item of the list key that has the same text or path as text.
func (c *Constraints) findDenial(key settings.Key, text string) (managedSource settings.Source, found bool) {
	for _, source := range c.sources {
		for _, entry := range source.List(key) {
			if entry.Text == text || (key.IsPaths() && c.expandsTo(text, source.paths[entry.Text])) {
				return entry.Source, true
			}
		}
	}
	return settings.Source{}, false
}

func (c *Constraints) expandsTo(text, path string) bool {
	expanded, err := c.host.ExpandPath(text, c.host.Dir)
	return err == nil && filepath.Clean(expanded) == filepath.Clean(path)
}
