package autoexec

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/workspace"
)

// nestedName is a path from the table that is protected in every directory.
type nestedName struct {
	// Name is relative to that directory, and has one or two components.
	Name   string
	Reason string
}

// listNestedNames returns the names that are protected at any depth. The caller must not modify the result.
var listNestedNames = sync.OnceValue(func() []nestedName {
	var names []nestedName
	for _, group := range groups {
		if group.NeedsGitHook { // such a file is read only at the root of a work tree
			continue
		}
		for _, paths := range [][]string{group.Paths, group.PersonalPaths} {
			for _, name := range paths {
				names = append(names, nestedName{Name: name, Reason: group.FormatReason()})
			}
		}
	}
	return names
})

// getNamesByFirstComponent indexes the result of listNestedNames.
var getNamesByFirstComponent = sync.OnceValue(func() map[string][]nestedName {
	index := map[string][]nestedName{}
	for _, name := range listNestedNames() {
		component, _, _ := strings.Cut(name.Name, "/")
		index[component] = append(index[component], name)
	}
	return index
})

// ListFirstComponents returns the first components of the names that are protected at any depth.
func ListFirstComponents() []string { return slices.Sorted(maps.Keys(getNamesByFirstComponent())) }

// MatchRules returns the rules, without WorkTree, for the outermost protected name in path below root. If path ends
// with the parent of some names, as a symlink named .vscode does, it returns a rule for each of them.
// Case is ignored, as some file systems do. Nothing matches in a regenerable directory or in a .git directory.
func MatchRules(root, path string) []Rule {
	if path == root || !pathutil.Within(path, root) {
		return nil
	}
	directory := root
	remainder := strings.TrimPrefix(path[len(root):], "/")
	for remainder != "" {
		component, rest, _ := strings.Cut(remainder, "/")
		var rules []Rule
		for _, name := range getNamesByFirstComponent()[strings.ToLower(component)] {
			if rest == "" || pathutil.Within(strings.ToLower(remainder), name.Name) {
				rules = append(rules, Rule{Path: filepath.Join(directory, name.Name), Reason: name.Reason, Directory: directory})
			}
		}
		directory = filepath.Join(directory, component)
		if len(rules) > 0 || workspace.IsSkippedByListing(directory) {
			return rules
		}
		remainder = rest
	}
	return nil
}

// endsWithNestedName reports whether path is a protected name, or takes the position of the parent of one.
func endsWithNestedName(path string, isDir bool) bool {
	index := getNamesByFirstComponent()
	parent, base := filepath.Split(path)
	base = strings.ToLower(base)
	if names := index[base]; len(names) > 0 && (!isDir || names[0].Name == base) {
		return true
	}
	for _, name := range index[strings.ToLower(filepath.Base(parent))] {
		if strings.HasSuffix(name.Name, "/"+base) {
			return true
		}
	}
	return false
}
