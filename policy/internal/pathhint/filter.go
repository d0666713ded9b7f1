// Package pathhint prevents the hint for a denied path from suggesting a grant that would expose credentials.
package pathhint

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// Filter replaces unsafe fixes. It is safe for concurrent use.
type Filter struct {
	host  *hostenv.Host
	paths *pathrule.RuleSet
	// getCredentialPaths memoizes listCredentialPaths, which a traced run needs for every denial.
	getCredentialPaths func() []credentialPath
}

// NewFilter returns a Filter for the decisions of paths. It does not access the file system.
func NewFilter(host *hostenv.Host, paths *pathrule.RuleSet) *Filter {
	getCredentialPaths := sync.OnceValue(func() []credentialPath { return listCredentialPaths(host) })
	return &Filter{host: host, paths: paths, getCredentialPaths: getCredentialPaths}
}

// ReplaceUnsafeFix replaces a fix that would expose credentials with a description of a narrower alternative.
func (f *Filter) ReplaceUnsafeFix(decision pathrule.Decision, requiredLevel pathrule.Level) pathrule.Decision {
	var removals settings.Fix
	for _, change := range decision.Fix {
		path := strings.ReplaceAll(change.Value, "$$", "$")
		if change.RemoveFrom != nil {
			removals = append(removals, change)
			path = f.findRemovedRestriction(change, decision.Path)
		}
		if path == "" || !f.isUnsafeToSuggest(path) {
			continue
		}
		decision.Fix = nil
		switch {
		case change.RemoveFrom != nil: // no grant overrides the restriction, so there is no narrower alternative
		case len(removals) > 0:
			decision.Alternative = removals.String() + ", and " + f.describeAlternative(decision.Path, path, requiredLevel)
		default:
			decision.Alternative = f.describeAlternative(decision.Path, path, requiredLevel)
		}
		break
	}
	return decision
}

// isUnsafeToSuggest reports whether a grant of path would expose the home directory, a directory of credentials
// or a private ssh key. Any other single file is the narrowest possible grant.
func (f *Filter) isUnsafeToSuggest(path string) bool {
	target := pathutil.Resolve(path)
	if target.Exists && !target.Mode.IsDir() {
		return isInSSHDirectory(f.host, path) && !isPublicSSHFile(filepath.Base(path))
	}
	if f.host.ContainsHome(target.Path) || slices.Contains(keyDirectoryNames, filepath.Base(path)) {
		return true
	}
	return slices.ContainsFunc(f.getCredentialPaths(), func(location credentialPath) bool {
		isSubdirectory := target.Exists && location.isRecursive && pathutil.Within(target.Path, location.path)
		return isSubdirectory || pathutil.Within(location.path, target.Path)
	})
}

// findRemovedRestriction returns the path of the restriction on target that change removes, or "".
func (f *Filter) findRemovedRestriction(change settings.Change, target string) string {
	for path := range pathutil.Ancestors(target) {
		if restriction := f.paths.GetRestriction(path); restriction != nil && restriction.Text == change.Value {
			return path
		}
	}
	return ""
}

// describeAlternative says how to make target accessible without a grant of unsafePath.
func (f *Filter) describeAlternative(target, unsafePath string, requiredLevel pathrule.Level) string {
	if isInSSHDirectory(f.host, unsafePath) {
		return "to use an ssh key without exposing it, load it with ssh-add and run with --ssh-agent"
	}
	info, _ := pathrule.GrantKey(requiredLevel).Info()
	// The outermost missing path that is safe to grant covers the target and whatever else is created beside it.
	newPath := ""
	for path := range pathutil.Ancestors(target) {
		if pathutil.Exists(path) || f.isUnsafeToSuggest(path) {
			break
		}
		newPath = path
	}
	if newPath == "" {
		return "use " + info.Flag + " for only the files or subdirectories of " + textutil.QuoteWords(unsafePath) +
			" that the command needs"
	}
	kind := "the directory "
	if newPath == target {
		kind = ""
	}
	return "create " + kind + textutil.QuoteWords(newPath) + " outside the sandbox, then run with " +
		textutil.QuoteWords(info.Flag, settings.EscapePath(newPath))
}
