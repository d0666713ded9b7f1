//go:build unix

package hardlink

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/pathutil"
)

// installRule describes one kind of directory that a tool fills with hard links.
// All patterns are for [path.Match], and relative to the install directory.
type installRule struct {
	// id identifies the rule in records.
	id string
	// names and entryPatterns recognize the directory: by its own name, or by one of its entries.
	names         []string
	entryPatterns []string
	// gitSubdirectory is the directory's name inside a Git directory.
	gitSubdirectory string
	// markers are paths that an install creates or changes. They need not exist.
	markers []string
	// listMarkers, if set, returns further markers that depend on the project.
	listMarkers func(directory string) []string
	// markerPatterns match further markers, which are directories.
	markerPatterns []string
	// sentinelPatterns match files whose ctime changes when this directory is the source of new links, which
	// changes no directory here. Earlier patterns are preferred, and then newer files.
	sentinelPatterns []string
	sentinelCount    int
}

var installRules = []*installRule{
	{
		id:            "node",
		names:         []string{"node_modules"},
		entryPatterns: []string{".modules.yaml"},
		markers:       []string{".", ".modules.yaml", ".yarn-state.yml", "../bun.lock", "../bun.lockb"},
		listMarkers:   listBunMarkers,
		markerPatterns: []string{
			".pnpm", ".bun", ".store", ".deno", ".bin", "@*", "[^.]*/node_modules", "@*/*/node_modules",
		},
		sentinelPatterns: []string{"*/package.json", "@*/*/package.json", ".*/*/node_modules/*/package.json"},
		sentinelCount:    1,
	},
	{
		id:               "python",
		entryPatterns:    []string{"pyvenv.cfg", "conda-meta", "*.dist-info"},
		markers:          []string{"."},
		markerPatterns:   []string{"conda-meta", "lib*/*/site-packages"},
		sentinelPatterns: []string{"lib*/*/site-packages/*.dist-info/METADATA", "*.dist-info/METADATA"},
		sentinelCount:    1,
	},
	{
		// Every commit changes the directories here, so none of them is a marker. A local clone links all
		// objects, so one sentinel detects it. Git updates the mtime of packs and loose objects, but not of indexes.
		id:               "git-objects",
		gitSubdirectory:  "objects",
		sentinelPatterns: []string{"pack/pack-*.idx", "??/[0-9a-f][0-9a-f]*"},
		sentinelCount:    1,
	},
	{
		// Git LFS links only the objects that a checkout needs, and receives them through tmp.
		id:               "git-lfs",
		gitSubdirectory:  "lfs",
		markers:          []string{"."},
		markerPatterns:   []string{"objects", "tmp", "incomplete"},
		sentinelPatterns: []string{"objects/??/??/*"},
		sentinelCount:    16,
	},
}

// manifestNames are the entries of a directory in which an install directory is likely to appear.
var manifestNames = []string{
	".git", "package.json", "pnpm-workspace.yaml", "pyproject.toml", "requirements.txt", "setup.py",
}

// isGitData reports whether the files are repository data, which no reinstall restores.
func (r *installRule) isGitData() bool {
	return r.gitSubdirectory != ""
}

func findRuleByID(id string) *installRule {
	for _, rule := range installRules {
		if rule.id == id {
			return rule
		}
	}
	return nil
}

// matchRule returns the rule for a directory with the given entries, or nil.
func matchRule(directory string, entries []fs.DirEntry) *installRule {
	for _, rule := range installRules {
		if slices.Contains(rule.names, filepath.Base(directory)) || hasEntry(entries, rule.entryPatterns...) {
			return rule
		}
	}
	return nil
}

func hasInstallName(directory string) bool {
	return matchRule(directory, nil) != nil
}

// indexOfMatch returns the index of the first pattern that matches name, or -1.
func indexOfMatch(patterns []string, name string) int {
	depth := strings.Count(name, "/")
	return slices.IndexFunc(patterns, func(pattern string) bool {
		if strings.Count(pattern, "/") != depth {
			return false
		}
		matched, _ := path.Match(pattern, name) // the patterns are constants
		return matched
	})
}

func hasEntry(entries []fs.DirEntry, patterns ...string) bool {
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return indexOfMatch(patterns, entry.Name()) >= 0
	})
}

func isGitDirectory(entries []fs.DirEntry) bool {
	return hasEntry(entries, "HEAD") && hasEntry(entries, "objects") && hasEntry(entries, "refs")
}

// findEnclosingInstall returns the outermost package install directory that contains path and does not contain
// home. The rule is nil if there is none.
func findEnclosingInstall(path, home string) (directory string, rule *installRule) {
	for ancestor := range pathutil.Ancestors(filepath.Dir(path)) {
		if pathutil.Within(home, ancestor) {
			break
		}
		entries, _ := os.ReadDir(ancestor) // an unreadable directory can still match by name
		match := matchRule(ancestor, entries)
		if match != nil {
			directory = ancestor
			rule = match
		}
	}
	return directory, rule
}

// IsInstalledFile reports whether path lies in a directory that a package manager fills from its store.
// home is the user's home directory, at which the search ends.
func IsInstalledFile(path, home string) bool {
	_, rule := findEnclosingInstall(path, home)
	return rule != nil
}
