// Package managed reads the administrator's settings and applies them to the user's. Managed settings can only
// restrict: adding a source never allows anything, and the order of the sources does not affect any decision.
package managed

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathglob"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// Validator returns an error if the text of an entry is invalid for its key.
type Validator func(settings.Entry) error

// Constraints is the combination of all managed sources. The zero value constrains nothing.
type Constraints struct {
	host    *hostenv.Host
	sources []*source
	// merged has the entries of all sources, in the order in which they were read.
	merged settings.Settings
	// forced has the booleans and choices that the user cannot change.
	forced map[settings.Key]settings.Entry
	// proxySource is the source that names the upstream proxy, or nil.
	proxySource *source
}

// source is a managed document with the values that were parsed from it.
type source struct {
	*settings.Document
	// paths maps the text of each path rule to its absolute path.
	paths map[string]string
	// proxyRoute has the entries that select the upstream proxy, in canonical form and sorted.
	proxyRoute []string
}

// Allowlist is one source's bound on a list of the user's. An empty one allows nothing, except in allowedHosts.
type Allowlist struct {
	Source  settings.Source
	Entries []settings.Entry

	paths map[string]string
}

func parseSource(document *settings.Document, host *hostenv.Host, validate Validator) (*source, error) {
	parsed := &source{Document: document, paths: map[string]string{}}
	for _, entry := range document.Entries {
		err := validate(entry)
		if err != nil {
			return nil, err
		}
		switch info, _ := entry.Key.Info(); {
		case info.Syntax == settings.SyntaxPathRule && !pathglob.IsOnlyPattern(host, entry):
			parsed.paths[entry.Text], err = host.ExpandPath(entry.Text, host.Dir)
		case entry.Key == settings.ProxyURL && entry.Text != "":
			var hop netrule.Hop
			hop, _, err = netrule.ParseHop(entry.Text)
			parsed.proxyRoute = append(parsed.proxyRoute, string(entry.Key)+"="+hop.String())
		case info.Managed == settings.ManagedProxyRoute:
			parsed.proxyRoute = append(parsed.proxyRoute, string(entry.Key)+"="+entry.Text)
		}
		if err != nil {
			return nil, entry.Source.Errorf("%s: %w", entry.Key.ShortName(), err)
		}
	}
	slices.Sort(parsed.proxyRoute)
	return parsed, nil
}

func (s *source) namesProxy() bool {
	hasText := func(entry settings.Entry) bool { return entry.Text != "" }
	return slices.ContainsFunc(s.List(settings.ProxyURL, settings.ProxyPAC), hasText)
}

func (s *source) disablesLocalNetwork() bool {
	return slices.ContainsFunc(s.List(settings.AllowLocalNetwork), settings.Entry.IsStrict)
}

// addDocument adds one source. It fails if the source is invalid or contradicts an earlier one.
func (c *Constraints) addDocument(document *settings.Document, validate Validator) error {
	added, err := parseSource(document, c.host, validate)
	if err != nil {
		return err
	}
	if c.forced == nil {
		c.forced = map[settings.Key]settings.Entry{}
	}
	earlierURL := c.merged.Value(settings.ManagedURL)
	for _, entry := range document.Entries {
		if info, _ := entry.Key.Info(); entry.IsStrict() || info.Managed == settings.ManagedLocked {
			c.forced[entry.Key] = entry
		}
		if entry.Key == settings.Enabled && entry.On {
			// Otherwise the user could run unconfined by making the sandbox unavailable.
			implied := settings.Entry{Key: settings.FailIfUnavailable, On: true, Source: entry.Source}
			c.forced[implied.Key] = implied
		}
		if entry.Key == settings.ManagedURL && earlierURL.Text != "" && earlierURL.Text != entry.Text {
			return entry.Source.Errorf("%s differs from that in %s", entry.Key, earlierURL.Source.Name)
		}
	}
	if added.namesProxy() {
		if c.proxySource != nil && !slices.Equal(c.proxySource.proxyRoute, added.proxyRoute) {
			return document.Source.Errorf("the proxy differs from that in %s", c.proxySource.Source.Name)
		}
		c.proxySource = added
	}
	c.sources = append(c.sources, added)
	c.merged.Add(document.Entries...)
	return nil
}

// IsEmpty reports whether there is no managed source.
func (c *Constraints) IsEmpty() bool { return len(c.sources) == 0 }

// Equal reports whether c and other were read from the same sources with the same content.
func (c *Constraints) Equal(other *Constraints) bool {
	return slices.EqualFunc(c.sources, other.sources, func(a, b *source) bool {
		return a.Source == b.Source && bytes.Equal(a.Text, b.Text)
	})
}

// Entries returns the entries of all sources, in the order in which they were read.
func (c *Constraints) Entries() []settings.Entry {
	var entries []settings.Entry
	for _, source := range c.sources {
		entries = append(entries, source.Entries...)
	}
	return entries
}

// Forced returns the managed entry of each boolean or choice that the user cannot change.
func (c *Constraints) Forced() map[settings.Key]settings.Entry { return maps.Clone(c.forced) }

// Allowlists returns the bounds that the sources put on the list key.
func (c *Constraints) Allowlists(key settings.Key) []Allowlist {
	if info, _ := key.Info(); info.Managed != settings.ManagedAllowlist {
		return nil
	}
	var allowlists []Allowlist
	for _, source := range c.sources {
		// Otherwise allowedLocalHosts would bypass a managed allowLocalNetwork of false.
		isImplied := key == settings.AllowedLocalHosts && source.disablesLocalNetwork()
		keys := []settings.Key{key}
		if key == settings.AllowedHosts || key == settings.AllowedRequests { // together they form one list
			keys = []settings.Key{settings.AllowedHosts, settings.AllowedRequests}
		}
		if !slices.ContainsFunc(keys, source.Has) && !isImplied {
			continue
		}
		if key == settings.ReadOnlyPaths { // a path that may be written may also be read
			keys = append(keys, settings.ReadWritePaths)
		}
		allowlists = append(allowlists, Allowlist{Source: source.Source, Entries: source.List(keys...), paths: source.paths})
	}
	return allowlists
}

// PathAllowlists returns the resolved paths of each allowlist of the path setting key.
func (c *Constraints) PathAllowlists(key settings.Key) [][]string {
	var lists [][]string
	for _, allowlist := range c.Allowlists(key) {
		lists = append(lists, allowlist.resolvePaths())
	}
	return lists
}

// resolvePaths resolves the symlinks in the list's paths. It leaves a path unresolved if the user could have
// created one of them, which would let the user choose what the list covers.
func (a Allowlist) resolvePaths() []string {
	isUserControlled := func(link pathutil.Link) bool {
		return pathutil.IsWritable(filepath.Dir(link.Path)) && os.Geteuid() != 0
	}
	var paths []string
	for _, entry := range a.Entries {
		path := a.paths[entry.Text]
		resolved := pathutil.Resolve(path)
		if slices.ContainsFunc(resolved.Links, isUserControlled) {
			resolved.Path = filepath.Clean(path)
		}
		paths = append(paths, resolved.Path)
	}
	return paths
}
