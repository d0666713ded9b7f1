package importer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// The methods of the request rules that replace sandbox-runtime's.
const (
	anyMethod    = "*"
	readMethods  = "GET,HEAD"
	writeMethods = "POST,PUT,PATCH,DELETE"
)

func (c *converter) convertNetwork(network object, baseDir string) {
	for _, item := range c.decodeList(network.takeMember("allowedDomains")) {
		c.allowHost(item, c.decodeString(item))
	}
	for _, item := range c.decodeList(network.takeMember("allowLocalPorts")) {
		port := decodeValue[uint16](c, item, "a list of ports")
		c.addNetworkGrant(item, settings.AllowedLocalHosts, "localhost:"+strconv.Itoa(int(port)))
		c.addNote(Wider, item.key, "it applies on Linux too")
	}
	for _, name := range []string{"deniedDomains", "deniedResolvedAddresses", "deny", "ask"} {
		for _, item := range c.decodeList(network.takeMember(name)) {
			c.blockHosts(item)
		}
	}
	c.allowRequests(network.takeMember("allowRead"), readMethods)
	c.allowRequests(network.takeMember("allowWrite"), anyMethod)
	c.blockRequests(network.takeMember("denyRead"), anyMethod)
	c.blockRequests(network.takeMember("askRead"), anyMethod)
	c.blockRequests(network.takeMember("denyWrite"), writeMethods)
	c.blockRequests(network.takeMember("askWrite"), writeMethods)
	c.convertTLSTermination(c.decodeObject(network.takeMember("tlsTerminate")), baseDir)
	c.noteRemainingMembers(network)
}

func (c *converter) convertTLSTermination(termination object, baseDir string) {
	for _, item := range c.decodeList(termination.takeMember("extraCaCertPaths")) {
		rule := newPathRule(item, allowRead, c.decodeString(item), baseDir)
		if rule.baseDir == "" { // every run reads the file, from any working directory
			rule.baseDir, _ = c.splitPath(rule)
		}
		if _, err := pathutil.ReadRegularFile(c.getAbsolutePath(rule), settings.MaxFileBytes); err != nil {
			c.addNote(Dropped, item.describe(), err.Error())
		} else {
			c.addPath(rule, settings.ExtraCAs, c.formatPath(rule))
		}
	}
	c.noteRemainingMembers(termination)
}

// addNetworkRule adds text to key if sluice can parse it, and otherwise a note with omissionEffect.
func (c *converter) addNetworkRule(item node, key settings.Key, text string, omissionEffect Effect) (isValid bool) {
	text = textutil.TrimInvisible(text)
	entry := settings.Entry{Key: key, Text: text, Source: settings.Source{Name: "invalid"}}
	if err := netrule.CheckHostEntry(entry); err != nil {
		c.addNote(omissionEffect, item.describe(), err.Error())
		return false
	}
	c.addItem(key, text)
	return true
}

func (c *converter) addNetworkGrant(item node, key settings.Key, text string) (isValid bool) {
	return c.addNetworkRule(item, key, text, Dropped)
}

func (c *converter) addNetworkDenial(item node, key settings.Key, text string) {
	c.addNetworkRule(item, key, text, Wider)
}

func (c *converter) allowHost(item node, text string) {
	pattern, _ := netrule.ParseHostPattern(textutil.TrimInvisible(text)) // addNetworkGrant reports it
	address := pattern.Prefix.Addr()
	if pattern.Name == "localhost" || address.IsLoopback() || address.IsPrivate() {
		c.addNetworkGrant(item, settings.AllowedLocalHosts, text)
	} else if c.addNetworkGrant(item, settings.AllowedHosts, text) {
		c.hasHostGrant = true
	}
}

// blockHosts converts a host, or one of Claude Code's objects with a "domain".
func (c *converter) blockHosts(item node) {
	domains := item
	if item.isObject() {
		domains = c.decodeObject(item).takeMember("domain")
	}
	if item.isObject() || strings.HasSuffix(item.key, ".ask") {
		c.addNote(Stricter, item.describe(), "the whole host is blocked")
	}
	for _, domain := range c.decodeStrings(domains) {
		c.addNetworkDenial(item, settings.BlockedHosts, domain)
	}
}

// formatRequestRule converts HOST[/PATH]. Unless coversSubpaths is set, a path with a wildcard matches exactly.
func formatRequestRule(methods, target string, coversSubpaths bool) string {
	target = strings.TrimSuffix(textutil.TrimInvisible(target), "/")
	_, requestPath, hasPath := strings.Cut(target, "/")
	if hasPath && !strings.HasSuffix(target, "/**") && (coversSubpaths || !strings.Contains(requestPath, "*")) {
		target += "/**"
	}
	return methods + " " + target
}

func (c *converter) allowRequests(list node, methods string) {
	for _, item := range c.decodeList(list) {
		if item.isObject() {
			c.addNote(Dropped, item.describe(), "a request rule cannot have conditions")
			continue
		}
		if !c.addNetworkGrant(item, settings.AllowedRequests, formatRequestRule(methods, c.decodeString(item), false)) {
			continue
		}
		c.hasRequestGrant = true
		if c.hasHostGrant {
			c.addNote(Wider, list.key, "a host that is also in allowedDomains accepts every request")
		}
		if methods == readMethods {
			c.addNote(Wider, list.key, "a GET or HEAD request may have a body")
		}
	}
}

func (c *converter) blockRequests(list node, methods string) {
	for _, item := range c.decodeList(list) {
		targets := item
		if item.isObject() {
			targets = c.decodeObject(item).takeMember("path")
		}
		if item.isObject() || strings.Contains(list.key, ".ask") {
			c.addNote(Stricter, item.describe(), "blocked without asking, conditions or exceptions")
		}
		if methods == writeMethods {
			c.addNote(Wider, list.key, "only "+writeMethods+" are blocked")
		}
		for _, target := range c.decodeStrings(targets) {
			// There, a wildcard in a restriction also matches slashes.
			segments := strings.Split(target, "/")
			hasWildcard := func(segment string) bool { return segment != "**" && strings.ContainsAny(segment, "*?[") }
			if index := slices.IndexFunc(segments[1:], hasWildcard); index >= 0 {
				target = strings.Join(segments[:index+1], "/")
				c.addNote(Stricter, item.describe(), "everything under "+target+" is blocked")
			}
			c.addNetworkDenial(item, settings.BlockedRequests, formatRequestRule(methods, target, true))
		}
	}
}

// requireAllowlist makes the internet unreachable if no allowlist limits it, because an empty allowedHosts allows
// every host. key is the source's allowlist.
func (c *converter) requireAllowlist(key string) {
	hasGrant := c.hasHostGrant || c.hasRequestGrant
	hasStoredGrant := len(c.merged.List(settings.AllowedHosts))+len(c.merged.List(settings.AllowedRequests)) > 0
	switch outbound := c.merged.Value(settings.AllowOutbound); {
	case hasGrant && !outbound.On:
		c.addNote(Stricter, key, "no host is reachable while allowOutbound is false in "+outbound.Source.Position())
	case hasGrant:
	case hasStoredGrant && outbound.On:
		c.addNote(Wider, key, "it allows no host, but those in your allowedHosts and allowedRequests stay reachable")
	default:
		c.setBoolean(settings.AllowOutbound, false)
	}
}
