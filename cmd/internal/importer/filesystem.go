package importer

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/pathglob"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// filesystemLists are the members of "filesystem" that list paths.
var filesystemLists = []struct {
	name   string
	access pathAccess
}{
	{"allowWrite", allowWrite},
	{"allow", allowWrite},
	{"allowRead", allowRead},
	{"denyWrite", denyWrite},
	{"denyRead", denyRead},
	{"deny", denyAll},
	{"ask", denyAll},
}

func (c *converter) collectFilesystemRules(filesystem object, baseDir string) {
	for _, list := range filesystemLists {
		for _, item := range c.decodeList(filesystem.takeMember(list.name)) {
			if list.name == "ask" {
				c.addNote(Stricter, item.describe(), "denied, because sluice does not ask")
			}
			if item.isObject() {
				c.collectPathObject(item, list.access, baseDir)
			} else {
				c.collectPath(newPathRule(item, list.access, c.decodeString(item), baseDir))
			}
		}
	}
	c.noteRemainingMembers(filesystem)
}

// collectPathObject collects an item of the form {"path": ..., "literal": ..., "access": ...}.
func (c *converter) collectPathObject(item node, access pathAccess, baseDir string) {
	entry := c.decodeObject(item)
	texts := c.decodeStrings(entry.takeMember("path"))
	isLiteral := decodeValue[bool](c, entry.takeMember("literal"), "true or false")
	entry.takeMember("reason")
	if access == denyAll && c.decodeString(entry.takeMember("access")) == "write" {
		access = denyWrite
	}
	if len(entry.members) > 0 && access.isGrant() {
		c.addNote(Dropped, item.describe(), "a path rule cannot have conditions")
		return
	}
	if len(entry.members) > 0 {
		c.addNote(Stricter, item.describe(), "it applies without its conditions")
	}
	for _, text := range texts {
		rule := newPathRule(item, access, text, baseDir)
		rule.isLiteral = isLiteral
		c.collectPath(rule)
	}
}

func (c *converter) collectPath(rule pathRule) {
	if rule.text == "" {
		c.addNote(selectOmissionEffect(rule.access), rule.item.describe(), "it names no path")
		return
	}
	c.pathRules = append(c.pathRules, rule)
}

func selectOmissionEffect(access pathAccess) Effect {
	if access.isGrant() {
		return Dropped
	}
	return Wider
}

// findCoveringRule returns a rule with one of accesses that covers target, or nil.
func (c *converter) findCoveringRule(target string, accesses ...pathAccess) *pathRule {
	for index, rule := range c.pathRules {
		if slices.Contains(accesses, rule.access) && c.coversPath(rule, target) {
			return &c.pathRules[index]
		}
	}
	return nil
}

// restrictWorkingDirectory reports whether sandbox-runtime's rules make every working directory writable, as sluice
// does by default. Otherwise it removes that grant.
func (c *converter) restrictWorkingDirectory() (isWritable bool) {
	workingDir := pathRule{access: allowRead, text: "."}
	isThisOneWritable := c.findCoveringRule(c.getAbsolutePath(workingDir), allowWrite) != nil
	isEachOneWritable := slices.ContainsFunc(c.pathRules, func(rule pathRule) bool {
		return rule.access == allowWrite && rule.text == "."
	})
	if isEachOneWritable || (isThisOneWritable && c.scope == policy.ProjectScope) {
		return true
	}
	c.setBoolean(settings.AddWorkingDirectory, false)
	if !isThisOneWritable {
		c.addItem(settings.ReadOnlyPaths, ".")
	}
	return false
}

// convertPathRules converts the collected rules, which depend on each other.
func (c *converter) convertPathRules(isProjectWritable bool) {
	for _, rule := range c.pathRules {
		switch rule.access {
		case allowRead, allowWrite:
			c.convertGrant(rule, isProjectWritable)
		case denyWrite:
			c.convertWriteDenial(rule)
		case denyRead, denyAll:
			if c.containsHome(rule) {
				c.addNote(Wider, rule.item.describe(), "in sluice it would deny every project; "+
					"your home directory is hidden anyway, except the project and what sluice policy lists")
			} else {
				c.addPath(rule, settings.DeniedPaths, c.formatPath(rule))
			}
		}
	}
}

// containsHome reports whether rule covers the whole home directory.
func (c *converter) containsHome(rule pathRule) bool {
	return !rule.followsWorkingDir() && c.policy.Host.ContainsHome(pathutil.Resolve(c.getAbsolutePath(rule)).Path)
}

// isInProject reports whether rule is in the project that it will apply to.
func (c *converter) isInProject(rule pathRule) bool {
	projectDir := c.projectDir
	if c.scope == policy.ProjectScope {
		projectDir = c.policy.Project.Root
	}
	return rule.followsWorkingDir() || (projectDir != "" && pathutil.Within(c.getAbsolutePath(rule), projectDir))
}

func (c *converter) convertGrant(rule pathRule, isProjectWritable bool) {
	if reason := c.findReasonToDrop(rule, isProjectWritable); reason != "" {
		c.addNote(Dropped, rule.item.describe(), reason)
		return
	}
	if rule.access == allowRead {
		c.addPath(rule, settings.ReadOnlyPaths, c.formatPath(rule))
		return
	}
	c.addPath(rule, settings.ReadWritePaths, c.formatPath(rule))
	target := c.getAbsolutePath(rule)
	if len(autoexec.MatchRules("/", target)) > 0 || strings.Contains(target+"/", "/.git/") {
		c.addNote(Wider, rule.item.describe(), "a grant by name exempts these files from the quarantine")
	}
}

// findReasonToDrop returns why the grant rule must not be imported, or "".
func (c *converter) findReasonToDrop(rule pathRule, isProjectWritable bool) string {
	target := c.getAbsolutePath(rule)
	// In the source a denial of writes beats a grant inside it, where in sluice the longer path applies.
	denial := c.findCoveringRule(target, denyAll)
	if rule.access == allowWrite {
		denial = cmp.Or(denial, c.findCoveringRule(target, denyWrite))
	}
	isDenied := slices.ContainsFunc(c.pathRules, func(other pathRule) bool {
		return other.access == denyRead && !c.containsHome(other) && c.coversPath(other, target)
	})
	switch {
	case denial != nil:
		return "it is inside " + denial.item.describe()
	case isDenied:
		return "it is inside a path of denyRead, and in sluice a denial has no exceptions"
	case isProjectWritable && c.isInProject(rule):
		return "sluice grants the project by default"
	case rule.isPattern() && !pathutil.Exists(target):
		return "a grant cannot be a pattern; grant its directory with sluice config add"
	case c.containsHome(rule):
		return "it would expose your whole home directory; grant the directories that you need"
	case slices.Contains(c.listClaudeUserDirs(), pathutil.Resolve(target).Path): // as "." in the user's file is
		return "it names Claude Code's own directory, which has its login and hooks"
	case rule.access == allowRead && c.findCoveringRule(target, allowWrite) != nil:
		return "the path is writable, and readonlyPaths would end that"
	}
	return ""
}

func (c *converter) convertWriteDenial(rule pathRule) {
	target := c.getAbsolutePath(rule)
	text := c.formatPath(rule)
	parent, name := path.Split(text)
	isGranted := c.isInProject(rule) || c.findCoveringRule(target, allowWrite) != nil
	switch {
	case c.containsHome(rule):
		c.addNote(Wider, rule.item.describe(), "the project and what sluice policy lists stay writable")
		return
	case !isGranted && (!rule.isPattern() || pathutil.Exists(target)) && filepath.IsLocal(name):
		// A plain path would grant reading what sluice hides, such as ~/.ssh. A pattern only lowers access.
		text = cmp.Or(parent, "./") + "{" + strings.ReplaceAll(name, ",", `\,`) + "}"
	}
	c.addPath(rule, settings.ReadOnlyPaths, text)
	if root := c.policy.Project.Root; !c.isInProject(rule) && c.coversPath(rule, filepath.Dir(root)) {
		c.addNote(Wider, rule.item.describe(), "a project inside it stays writable")
	}
}

// addPath adds text, which was converted from rule, if sluice can parse it.
func (c *converter) addPath(rule pathRule, key settings.Key, text string) {
	entry := settings.Entry{Key: key, Text: text, Source: c.policy.Source(c.scope)}
	if err := pathglob.CheckEntry(c.policy.Host, entry); err != nil {
		c.addNote(selectOmissionEffect(rule.access), rule.item.describe(), err.Error())
		return
	}
	c.addItem(key, text)
}
