// Package seatbelt writes the macOS sandbox profile for a policy. It decides nothing.
//
// In a profile the last rule that matches decides, and paths are those of the
// volume, free of symlinks. The package needs no macOS to compile or to be tested.
package seatbelt

import (
	_ "embed"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

//go:embed base.sb
var base string

// Options are what a profile needs beside the file policy.
type Options struct {
	Keychain bool
	// SystemTrust allows trustd, which downloads the URLs in any certificate that it is given, past the proxy.
	SystemTrust bool
	// Terminal is the path of the command's terminal, if it has one.
	Terminal string
	// ProxyPort is always open. The other loopback ports are open if Loopback is set, and Exceptions invert that.
	ProxyPort  uint16
	Loopback   bool
	Exceptions []uint16
	// Closed are never open, and Published may be listened on.
	Closed, Published []uint16
}

type profile struct{ strings.Builder }

func (p *profile) addRule(allow bool, operations string, filters ...string) {
	action := "deny"
	if allow {
		action = "allow"
	}
	fmt.Fprintf(p, "(%s %s %s)\n", action, operations, strings.Join(filters, " "))
}

const (
	readOperations  = "file-read*"
	writeOperations = "file-write* file-link"
	// As on Linux, granting a directory grants its sockets.
	connectOperations = "network-outbound"
	listenOperations  = "network-bind network-inbound"
)

// Profile returns the text of the profile.
func Profile(files *policy.Resolved, options Options) string {
	var p profile
	p.WriteString(base)
	if options.Keychain {
		p.addRule(true, "mach-lookup", `(global-name "com.apple.SecurityServer")`, `(global-name "com.apple.securityd.xpc")`)
	}
	if options.SystemTrust {
		p.addRule(true, "mach-lookup", `(global-name "com.apple.trustd")`, `(global-name "com.apple.trustd.agent")`)
	}
	if options.Terminal != "" {
		p.addRule(true, readOperations+" file-write*", matchLiteral(options.Terminal))
	}
	p.addFileRules(files)
	p.addNetworkRules(options)
	return p.String()
}

func (p *profile) addFileRules(files *policy.Resolved) {
	// The directories and links on the way to a grant can be examined, and not listed.
	traversed := map[string]bool{}
	pinned := map[string]bool{}
	addAncestors := func(set map[string]bool, path string) {
		for dir := range pathutil.Ancestors(path) {
			set[dir] = true
		}
	}
	for _, link := range files.Paths.Links() {
		addAncestors(traversed, link.Path)
	}
	for _, link := range files.Paths.PinnedLinks() {
		addAncestors(pinned, link)
	}
	var denials []string
	hasSamePath := func(a, b *pathrule.Rule) bool { return a.Path == b.Path }
	for _, rule := range slices.CompactFunc(files.Paths.Rules(), hasSamePath) {
		level, _, restriction := files.Paths.Lookup(rule.Path)
		parentLevel := files.Paths.Level(filepath.Dir(rule.Path))
		filters := []string{matchSubpath(rule.Path)}
		if level < parentLevel || (restriction != nil && restriction.Path == rule.Path) {
			filters = append(filters, matchCaseInsensitive(rule.Path, "(/|$)"))
		}
		// A renamed parent would carry the path out of its rule, and a grant that is replaced by a link would move.
		addAncestors(pinned, filepath.Dir(rule.Path))
		if level == pathrule.ReadWrite && rule.IsDir() && rule.Backing == pathrule.BackingHost {
			pinned[rule.Path] = true
		}
		switch {
		case level == pathrule.Denied && restriction != nil:
			denials = append(denials, filters...)
		case level == pathrule.Denied:
			p.addRule(
				false,
				strings.Join([]string{readOperations, writeOperations, connectOperations, listenOperations}, " "),
				filters...)
		default:
			addAncestors(traversed, filepath.Dir(rule.Path))
			p.addRule(true, readOperations+" "+connectOperations, filters[0])
			if level == pathrule.ReadWrite {
				filters = filters[:1]
			}
			p.addRule(level == pathrule.ReadWrite, writeOperations+" "+listenOperations, filters...)
		}
	}
	addAncestors(traversed, files.Dir)
	for _, dir := range slices.Sorted(maps.Keys(traversed)) {
		if level, _, restriction := files.Paths.Lookup(dir); level == pathrule.Denied && restriction == nil {
			p.addRule(true, "file-read-metadata", matchLiteral(dir))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(pinned)) {
		if files.Paths.Level(path) == pathrule.ReadWrite {
			p.addRule(false, "file-write-unlink", matchLiteral(path))
			// Nor may a missing parent arrive, by a rename or as a link, with the path already in it.
			p.addRule(false, "file-write-create", matchCaseInsensitive(path, "$"))
		}
	}
	if denials != nil {
		p.addRule(
			false,
			strings.Join([]string{readOperations, writeOperations, connectOperations, listenOperations}, " "),
			denials...)
	}
}

func (p *profile) addNetworkRules(options Options) {
	addPortRules := func(allow bool, port string) {
		p.addRule(allow, connectOperations, `(remote tcp "localhost:`+port+`")`)
		p.addRule(allow, listenOperations, `(local tcp "localhost:`+port+`")`)
	}
	if options.Loopback {
		addPortRules(true, "*")
	}
	for _, port := range options.Exceptions {
		addPortRules(!options.Loopback, fmt.Sprint(port))
	}
	for _, port := range options.Published {
		addPortRules(true, fmt.Sprint(port))
	}
	for _, port := range options.Closed {
		addPortRules(false, fmt.Sprint(port))
	}
	p.addRule(true, connectOperations, fmt.Sprintf(`(remote tcp "localhost:%d")`, options.ProxyPort))
}
