package policy

import (
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// addUntrusted adds the restrictions in a project's file. That of an enclosing work
// tree counts too, so that a command cannot evade it by running `git init` in a subdirectory.
func (p *Policy) addUntrusted(document *settings.Document) {
	root := filepath.Dir(document.Source.Name)
	untrusted := &p.Settings.Untrusted
	needsTrust := false
	for _, entry := range document.Entries {
		if p.deferLimit(entry) {
			continue
		}
		if isPureRestriction(entry, root) {
			p.Settings.Add(entry)
			continue
		}
		needsTrust = true
		if entry.Key.IsPaths() && !hasVariable(entry.Text) {
			untrusted.Paths = append(untrusted.Paths, entry)
		}
	}
	if allowlist := document.List(settings.AllowedHosts, settings.AllowedRequests); len(allowlist) > 0 {
		untrusted.Allowlists = append(untrusted.Allowlists, allowlist)
	}
	if needsTrust {
		p.Untrusted = p.Untrusted || root == p.Project.Root
		p.Notes = append(p.Notes, document.Source.Name+" is not trusted, so only its restrictions apply")
	}
}

// isPureRestriction reports whether an entry of the project at root is safe to apply regardless of who wrote it.
func isPureRestriction(entry settings.Entry, root string) bool {
	info, _ := entry.Key.Info()
	if info.Effect != settings.EffectDenial {
		return entry.IsStrict()
	}
	return info.Syntax != settings.SyntaxPathRule || (!hasVariable(entry.Text) && isProjectPath(entry.Text, root))
}

// hasVariable reports whether a path refers to an environment variable. An untrusted file may not:
// a rule for $TOKEN would show its value to the command.
func hasVariable(text string) bool {
	for _, variant := range textutil.ListWhitespaceVariants(text) {
		if strings.Contains(strings.ReplaceAll(variant, "$$", ""), "$") {
			return true
		}
	}
	return false
}

// isProjectPath reports whether text is lexically inside root, with and without its whitespace.
func isProjectPath(text, root string) bool {
	for _, path := range textutil.ListWhitespaceVariants(text) {
		if strings.HasPrefix(path, "~") {
			return false
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(root, path)
		}
		if !pathutil.Within(filepath.Clean(path), root) {
			return false
		}
	}
	return true
}
