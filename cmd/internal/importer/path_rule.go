package importer

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// pathAccess is what a rule of the source does to a path.
type pathAccess int

const (
	allowRead pathAccess = iota
	allowWrite
	denyWrite
	// denyRead can have exceptions in the source, and denyAll cannot.
	denyRead
	denyAll
)

func (a pathAccess) isGrant() bool { return a == allowRead || a == allowWrite }

// pathRule is a path or a pattern of the source. Neither product expands variables or braces.
type pathRule struct {
	item   node
	access pathAccess
	// text is clean, and "" if the source's is empty.
	text string
	// baseDir is where a relative text starts, or "" for the working directory.
	baseDir   string
	isLiteral bool
}

func newPathRule(item node, access pathAccess, text, baseDir string) pathRule {
	text = textutil.TrimInvisible(text)
	if text != "" {
		text = path.Clean(text)
	}
	if path.Base(text) == "**" {
		text = path.Dir(text)
	}
	return pathRule{item: item, access: access, text: text, baseDir: baseDir}
}

func (r pathRule) isRelative() bool { return !filepath.IsAbs(r.text) && !pathutil.Within(r.text, "~") }

func (r pathRule) isPattern() bool { return !r.isLiteral && strings.ContainsAny(r.text, "*?[") }

// followsWorkingDir reports whether r names a path in whichever directory a command starts in.
func (r pathRule) followsWorkingDir() bool {
	return r.isRelative() && r.baseDir == "" && filepath.IsLocal(r.text)
}

var (
	escapeLiteral = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`, "}", `\}`).Replace
	escapeBraces  = strings.NewReplacer("{", `\{`, "}", `\}`).Replace
)

// splitPath returns the absolute directory that r starts at, and the rest of r.
func (c *converter) splitPath(r pathRule) (directory, rest string) {
	host := c.policy.Host
	switch {
	case pathutil.Within(r.text, "~"):
		return host.Home, "." + r.text[1:]
	case !r.isRelative():
		return "", r.text
	case r.baseDir != "":
		return r.baseDir, r.text
	case c.scope == policy.ProjectScope:
		return c.policy.Project.Root, r.text
	}
	return host.Dir, r.text
}

func (c *converter) getAbsolutePath(r pathRule) string { return filepath.Join(c.splitPath(r)) }

// coversPath reports whether r matches the absolute target or one of its parents.
func (c *converter) coversPath(r pathRule, target string) bool {
	resolvedTarget := pathutil.Resolve(target).Path
	if pathutil.Within(resolvedTarget, pathutil.Resolve(c.getAbsolutePath(r)).Path) {
		return true
	}
	directory, rest := c.splitPath(r)
	pattern := path.Join(escapeLiteral(directory), escapeBraces(rest), "**")
	return r.isPattern() &&
		(doublestar.MatchUnvalidated(pattern, target) || doublestar.MatchUnvalidated(pattern, resolvedTarget))
}

// formatPath returns the text that means r in the settings file.
func (c *converter) formatPath(r pathRule) string {
	absolutePath := c.getAbsolutePath(r)
	// sluice reads brackets and braces in a path that exists as characters too.
	isPlain := !strings.ContainsAny(absolutePath, "*?") && pathutil.Exists(absolutePath)
	escapeDir := func(text string) string { return text }
	escapeRest := escapeDir
	switch {
	case r.access.isGrant() || isPlain:
	case r.isPattern():
		escapeDir = escapeLiteral
		escapeRest = escapeBraces
	case strings.ContainsAny(absolutePath, "*?[{"):
		escapeDir = escapeLiteral
		escapeRest = escapeLiteral
	}
	directory, rest := c.splitPath(r)
	text := filepath.Join(escapeDir(directory), escapeRest(rest))
	projectRoot := escapeDir(c.policy.Project.Root)
	homeDir := escapeDir(c.policy.Host.Home)
	switch {
	case r.isRelative() && r.baseDir == "":
		text = anchorRelativePath(escapeRest(rest))
	case c.scope == policy.ProjectScope && pathutil.Within(text, projectRoot):
		text = anchorRelativePath(path.Clean("./" + text[len(projectRoot):]))
	case pathutil.Within(text, homeDir):
		text = path.Join("~", text[len(homeDir):])
	}
	return settings.EscapePath(text)
}

// anchorRelativePath keeps sluice from reading text as an exception, as the home directory or as a pattern
// for any depth.
func anchorRelativePath(text string) string {
	if strings.IndexAny(text, "!~") == 0 || (!strings.Contains(text, "/") && strings.ContainsAny(text, "*?[{")) {
		return "./" + text
	}
	return text
}
