package netrule

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/settings"
)

const (
	// anySegments is the pattern for any number of segments.
	anySegments = "**"
	// maxGlobPrefixBytes bounds the keys of requestTree.globs, and so the lookups for one segment.
	maxGlobPrefixBytes = 64
)

// requestPattern is a request rule without its host.
type requestPattern struct {
	methods []string
	// segments are escaped, so that "%2A" is a literal asterisk.
	segments []string
}

// parseRequestRule parses METHODS HOST[:PORT][/PATH].
func parseRequestRule(text string) (HostPattern, *requestPattern, error) {
	words := strings.Fields(text)
	if len(words) < 2 {
		return HostPattern{}, nil, fmt.Errorf("%q lacks a method or a host", text)
	}
	target := words[len(words)-1]
	if strings.Contains(target, "://") {
		return HostPattern{}, nil, fmt.Errorf("%q is a URL", target)
	}
	pattern := &requestPattern{segments: []string{anySegments}}
	for method := range strings.SplitSeq(strings.ToUpper(strings.Join(words[:len(words)-1], " ")), ",") {
		method = strings.TrimSpace(method)
		if method != methodAny && (method == "" || strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != "") {
			return HostPattern{}, nil, fmt.Errorf("%q is not a method", method)
		}
		pattern.methods = append(pattern.methods, method)
	}
	host, pathGlob, hasPath := strings.Cut(target, "/")
	if hasPath {
		if err := pattern.setPath(pathGlob); err != nil {
			return HostPattern{}, nil, err
		}
	}
	hostPattern, err := ParseHostPattern(host)
	return hostPattern, pattern, err
}

func (p *requestPattern) setPath(glob string) error {
	if strings.ContainsAny(glob, "?#") {
		return errors.New("a rule cannot match a query or a fragment")
	}
	if _, err := parseRequestPath("/" + glob); err != nil {
		return err
	}
	// An encoded slash remains only in a scoped package's name, which the rule must match as two segments.
	p.segments = strings.Split(strings.NewReplacer("%2f", "/", "%2F", "/").Replace(glob), "/")
	for _, segment := range p.segments {
		if segment != anySegments && strings.Contains(segment, anySegments) {
			return fmt.Errorf("%s must be a whole segment, unlike in %q", anySegments, segment)
		}
	}
	return nil
}

// requestTree holds the request rules of one host pattern as a trie of segments,
// so that the time of a match does not depend on their number.
type requestTree struct {
	literals map[string]*requestTree
	// globs maps the text before a segment's first "*" to the patterns that start with it.
	globs map[string]map[string]*requestTree
	// rest follows "**". It has isRepeating set, because it consumes any segment.
	rest        *requestTree
	isRepeating bool
	// entries maps each method to a rule that ends here.
	entries map[string]*settings.Entry
}

func ensureChild(children *map[string]*requestTree, key string) *requestTree {
	if *children == nil {
		*children = map[string]*requestTree{}
	}
	if (*children)[key] == nil {
		(*children)[key] = new(requestTree)
	}
	return (*children)[key]
}

// addRule adds pattern. In a denylist it ignores letter case and a trailing slash.
func (t *requestTree) addRule(pattern *requestPattern, entry *settings.Entry, kind listKind) {
	for _, segment := range pattern.segments {
		if segment != "" || kind == allowlist {
			t = t.addSegment(segment, kind)
		}
	}
	if t.entries == nil {
		t.entries = map[string]*settings.Entry{}
	}
	for _, method := range pattern.methods {
		if t.entries[method] == nil {
			t.entries[method] = entry
		}
	}
}

func (t *requestTree) addSegment(segment string, kind listKind) *requestTree {
	if segment == anySegments {
		if t.rest == nil {
			t.rest = &requestTree{isRepeating: true}
		}
		return t.rest
	}
	parts := strings.Split(segment, "*")
	for index, part := range parts {
		parts[index], _ = url.PathUnescape(part) // setPath has validated it
		if kind == denylist {
			parts[index] = strings.ToLower(parts[index])
		}
	}
	prefix := parts[0]
	if len(parts) == 1 {
		return ensureChild(&t.literals, prefix)
	}
	prefix = prefix[:min(len(prefix), maxGlobPrefixBytes)]
	for index, part := range parts {
		parts[index] = strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`).Replace(part)
	}
	if t.globs == nil {
		t.globs = map[string]map[string]*requestTree{}
	}
	siblings := t.globs[prefix]
	child := ensureChild(&siblings, strings.Join(parts, "*"))
	t.globs[prefix] = siblings
	return child
}

// appendState adds t, and the nodes that follow it without consuming a segment, to states.
func appendState(states []*requestTree, t *requestTree) []*requestTree {
	for ; t != nil && !slices.Contains(states, t); t = t.rest {
		states = append(states, t)
	}
	return states
}

// appendSuccessors adds the nodes that follow t after segment to states.
func (t *requestTree) appendSuccessors(states []*requestTree, segment string) []*requestTree {
	if t.isRepeating {
		states = appendState(states, t)
	}
	states = appendState(states, t.literals[segment])
	for length := 0; t.globs != nil && length <= min(len(segment), maxGlobPrefixBytes); length++ {
		for pattern, child := range t.globs[segment[:length]] {
			if isMatch, _ := path.Match(pattern, segment); isMatch { // addSegment has escaped the pattern
				states = appendState(states, child)
			}
		}
	}
	return states
}

// match returns a rule for segments and any of methods, or nil.
func (t *requestTree) match(methods, segments []string) *settings.Entry {
	states := appendState(make([]*requestTree, 0, 4), t)
	successors := make([]*requestTree, 0, 4)
	for _, segment := range segments {
		successors = successors[:0]
		for _, state := range states {
			successors = state.appendSuccessors(successors, segment)
		}
		states = append(states[:0], successors...)
	}
	for _, state := range states {
		for _, method := range methods {
			if entry := state.entries[method]; entry != nil {
				return entry
			}
		}
	}
	return nil
}
