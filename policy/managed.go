package policy

import (
	"slices"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/managed"
	"github.com/sluice/sluice/policy/settings"
)

// loadConstraints reads the managed sources of host.
func loadConstraints(host *hostenv.Host) (*managed.Constraints, error) {
	return managed.Load(host, newValidator(host))
}

// applyConstraints applies the managed settings to p.Settings, and adds a note for each entry that they override.
func (p *Policy) applyConstraints() {
	for _, override := range p.constraints.Apply(&p.Settings) {
		p.Notes = append(p.Notes, override.String())
		if override.Entry.Source.Origin == settings.FromFlag {
			p.OverriddenFlags = append(p.OverriddenFlags, override.String())
		}
	}
}

// ListAllowlistEntries returns the items of the lists that bound the user's, for a report: the managed allowlists, and
// the allowedHosts of untrusted project files. A list that allows nothing has one entry without text.
func (p *Policy) ListAllowlistEntries() []settings.Entry {
	var entries []settings.Entry
	for _, section := range settings.Sections {
		for _, info := range settings.Keys {
			// The list of allowedHosts includes allowedRequests.
			if info.Section == section && info.Key != settings.AllowedRequests {
				entries = append(entries, p.listManagedAllowlistEntries(info.Key)...)
			}
		}
	}
	return append(entries, slices.Concat(p.Settings.Untrusted.Allowlists...)...)
}

func (p *Policy) listManagedAllowlistEntries(key settings.Key) []settings.Entry {
	var entries []settings.Entry
	for _, allowlist := range p.constraints.Allowlists(key) {
		if len(allowlist.Entries) == 0 && key != settings.AllowedHosts {
			entries = append(entries, settings.Entry{Key: key, Source: allowlist.Source})
		}
		for _, entry := range allowlist.Entries {
			if key != settings.AllowedHosts {
				entry.Key = key
			}
			entries = append(entries, entry)
		}
	}
	return entries
}

// ForcedSettings returns the managed entry of each boolean or choice that the user cannot change.
// It returns nil if the managed settings do not load; [Load] and [Policy.Edit] report that error.
func ForcedSettings(host *hostenv.Host) map[settings.Key]settings.Entry {
	constraints, err := loadConstraints(host)
	if err != nil {
		return nil
	}
	return constraints.Forced()
}

// ManagedEntries returns the entries of all managed sources.
func ManagedEntries(host *hostenv.Host) ([]settings.Entry, error) {
	constraints, err := loadConstraints(host)
	if err != nil {
		return nil, err
	}
	return constraints.Entries(), nil
}

// CheckManaged parses and validates data as a managed settings file. name appears in errors.
func CheckManaged(host *hostenv.Host, name string, data []byte) (*settings.Document, error) {
	return managed.Check(host, newValidator(host), name, data)
}

// SyncManaged stores the response of the managed URL as another managed source, if it is consistent with the others.
// It returns the URL. If no source names one, it removes the stored response and returns "".
func SyncManaged(host *hostenv.Host, fetch func(url string, extraCAs []byte) ([]byte, error)) (string, error) {
	return managed.Sync(host, newValidator(host), func(url string, caEntries []settings.Entry) ([]byte, error) {
		caPolicy := &Policy{Host: host}
		for _, entry := range caEntries {
			if err := caPolicy.values.add(host, entry); err != nil {
				return nil, err
			}
		}
		extraCAs, err := caPolicy.ExtraCAs()
		if err != nil {
			return nil, err
		}
		return fetch(url, extraCAs)
	})
}
