package policy

import "github.com/sluice/sluice/policy/settings"

// applyUntrustedLimits lowers the resource limits to those of the untrusted project files.
// It runs after every source is loaded, so that a flag cannot raise them.
func (p *Policy) applyUntrustedLimits() error {
	validate := newValidator(p.Host)
	for _, entry := range p.Settings.Untrusted.Limits {
		if err := validate(entry); err != nil {
			return err
		}
		overridden := p.Settings.Value(entry.Key)
		if overridden.Source.Origin == settings.FromFlag && entry.IsLowerLimit(overridden) {
			note := overridden.Source.Name + " is lowered to " + entry.Text + " " + entry.Source.Label()
			p.Notes = append(p.Notes, note)
			p.OverriddenFlags = append(p.OverriddenFlags, note)
		}
		p.Settings.LowerLimit(entry)
	}
	return nil
}

// addWithoutGrants adds the entries of a file whose trust was revoked. Its resource limits can only lower others.
func (p *Policy) addWithoutGrants(entries []settings.Entry) {
	for _, entry := range entries {
		if !p.deferLimit(entry) && !entry.IsGrant() {
			p.Settings.Add(entry)
		}
	}
}

// deferLimit stores entry for applyUntrustedLimits if it is a resource limit, and reports whether it is one.
func (p *Policy) deferLimit(entry settings.Entry) bool {
	info, _ := entry.Key.Info()
	if info.Syntax.IsLimit() {
		p.Settings.Untrusted.Limits = append(p.Settings.Untrusted.Limits, entry)
	}
	return info.Syntax.IsLimit()
}
