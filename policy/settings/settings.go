// Package settings defines sluice's settings: the table of keys, the parser and editor of a settings file, and the
// source of each value. It reads no files and makes no decisions. It is not a supported API.
//
// To add a setting, declare its [Key] and add one entry to [Keys]. If it has a flag, policy.Options also needs a field.
package settings

// Settings holds the entries of all sources. A later entry overrides an earlier one, and lists are concatenated.
type Settings struct {
	Untrusted UntrustedEntries

	entries map[Key][]Entry
}

// UntrustedEntries are the restrictions from untrusted project files that cannot be merged with the other entries,
// because they would then also grant something.
type UntrustedEntries struct {
	// Allowlists has the allowedHosts of each file. A destination must match every list.
	Allowlists [][]Entry
	// Paths can only lower the access that other rules give.
	Paths []Entry
	// Limits can only lower the resource limits.
	Limits []Entry
}

// Add appends entries, which take precedence over the existing ones.
func (s *Settings) Add(entries ...Entry) {
	if s.entries == nil {
		s.entries = map[Key][]Entry{}
	}
	for _, e := range entries {
		s.entries[e.Key] = append(s.entries[e.Key], e)
	}
}

// Replace replaces all entries of the key k.
func (s *Settings) Replace(k Key, entries []Entry) {
	delete(s.entries, k)
	s.Add(entries...)
}

// Value returns the effective entry of a boolean or a string.
func (s *Settings) Value(k Key) Entry {
	if list := s.entries[k]; len(list) > 0 {
		return list[len(list)-1]
	}
	info, _ := k.Info()
	e := Entry{Key: k, On: info.Default, Source: Source{Origin: FromDefault}}
	if len(info.Choices) > 0 {
		e.Text = info.Choices[0]
	}
	return e
}

// IsEnabled reports whether a boolean is true.
func (s *Settings) IsEnabled(k Key) bool { return s.Value(k).On }

// List returns the items of a list.
func (s *Settings) List(k Key) []Entry { return s.entries[k] }

// ListRedacted returns the effective entries of the key k for a report, without any value that may be a secret.
func (s *Settings) ListRedacted(k Key) []Entry {
	if info, _ := k.Info(); info.Type != TypeList {
		entry := s.Value(k)
		if info.Type == TypeString && entry.Text == "" {
			return nil
		}
		return []Entry{entry.redactSecret()}
	}
	var entries []Entry
	for _, entry := range s.List(k) {
		entries = append(entries, entry.redactSecret())
	}
	return entries
}
