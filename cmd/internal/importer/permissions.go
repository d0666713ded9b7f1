package importer

import (
	"fmt"
	"path"
	"strings"

	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// convertPermissions converts the rules of Claude Code's tools that its sandbox applies to commands too.
func (c *converter) convertPermissions(permissions object, settingsDir string) {
	toolGrantCount := 0
	for _, item := range c.decodeList(permissions.takeMember("allow")) {
		switch tool, specifier := parsePermission(c.decodeString(item)); {
		case tool == "Read":
			c.collectPermissionPath(item, specifier, settingsDir, allowRead)
		case tool == "Edit":
			c.collectPermissionPath(item, specifier, settingsDir, allowWrite)
		case tool == "WebFetch" && strings.HasPrefix(specifier, "domain:"):
			c.allowHost(item, strings.TrimPrefix(specifier, "domain:"))
		default:
			toolGrantCount++
		}
	}
	if toolGrantCount > 0 { // a file that Claude Code maintains has hundreds
		c.addNote(Dropped, "permissions.allow", fmt.Sprintf("rules that name no path or domain: %d", toolGrantCount))
	}
	for _, item := range c.decodeList(permissions.takeMember("deny")) {
		switch tool, specifier := parsePermission(c.decodeString(item)); {
		case tool == "Read":
			c.collectPermissionPath(item, specifier, settingsDir, denyAll)
		case tool == "Edit" || tool == "Write":
			c.collectPermissionPath(item, specifier, settingsDir, denyWrite)
		case tool == "WebFetch" && strings.HasPrefix(specifier, "domain:"):
			c.addNetworkDenial(item, settings.BlockedHosts, strings.TrimPrefix(specifier, "domain:"))
		default:
			c.addNote(Wider, item.describe(), "sluice has no rules for tools or command lines")
		}
	}
	for _, item := range c.decodeList(permissions.takeMember("ask")) {
		c.addNote(Wider, item.describe(), "sluice does not ask before a tool call")
	}
	for _, item := range c.decodeList(permissions.takeMember("additionalDirectories")) {
		c.collectPath(newPathRule(item, allowWrite, c.decodeString(item), c.projectDir))
	}
	c.noteRemainingMembers(permissions)
}

// parsePermission splits "Tool(specifier)". It returns empty strings for a rule of any other form.
func parsePermission(text string) (tool, specifier string) {
	tool, specifier, _ = strings.Cut(textutil.TrimInvisible(text), "(")
	specifier, isClosed := strings.CutSuffix(specifier, ")")
	specifier = textutil.TrimInvisible(specifier)
	if !isClosed || specifier == "" {
		return "", ""
	}
	return tool, specifier
}

// collectPermissionPath collects a pattern in gitignore's syntax, in which //x is absolute and /x is relative
// to settingsDir.
func (c *converter) collectPermissionPath(item node, specifier, settingsDir string, access pathAccess) {
	switch {
	case strings.HasPrefix(specifier, "!"):
		c.addNote(Dropped, item.describe(), "an exception would also lift your own patterns")
	case strings.HasPrefix(specifier, "/") && !strings.HasPrefix(specifier, "//"):
		c.collectPath(newPathRule(item, access, "."+specifier, settingsDir))
	default:
		rule := newPathRule(item, access, specifier, c.projectDir)
		// A single name matches at any depth. The plain path is needed too, since only it is denied before it exists.
		isSingleName := rule.isRelative() && path.Base(rule.text) == rule.text && rule.text != "." && rule.text != ".."
		matchesAnyDepth := isSingleName && !access.isGrant()
		if !matchesAnyDepth || !rule.isPattern() {
			c.collectPath(rule)
		}
		if matchesAnyDepth {
			rule.text = "**/" + rule.text
			c.collectPath(rule)
		}
	}
}
