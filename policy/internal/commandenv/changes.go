package commandenv

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/internal/resolution"
)

const gitConfigCount = "GIT_CONFIG_COUNT"

// maxGitEntries bounds the series of Git's variables that is read.
const maxGitEntries = 1000

// gitEntry is one pair of GIT_CONFIG_KEY_N and GIT_CONFIG_VALUE_N.
type gitEntry struct{ key, value string }

func parseVariables(environ []string) map[string]string {
	variables := make(map[string]string, len(environ))
	for _, pair := range environ {
		if name, value, hasValue := strings.Cut(pair, "="); hasValue {
			variables[name] = value
		}
	}
	return variables
}

func isGitSeriesVariable(name string) bool {
	return name == gitConfigCount || strings.HasPrefix(name, "GIT_CONFIG_KEY_") ||
		strings.HasPrefix(name, "GIT_CONFIG_VALUE_")
}

// listGitEntries omits an entry whose key is missing, on which Git would fail.
func listGitEntries(variables map[string]string) []gitEntry {
	count, _ := strconv.Atoi(variables[gitConfigCount]) // an unset count is 0
	var entries []gitEntry
	for index := range min(count, maxGitEntries) {
		if key := variables[fmt.Sprint("GIT_CONFIG_KEY_", index)]; key != "" {
			entries = append(entries, gitEntry{key, variables[fmt.Sprint("GIT_CONFIG_VALUE_", index)]})
		}
	}
	return entries
}

// applyCallerChanges repeats what a sandboxed caller has changed in its own environment. It must precede
// addDiscoveredVariables, which takes precedence. It returns the entries that the caller has added for Git.
func (e *Env) applyCallerChanges(caller resolution.CallerEnv) []gitEntry {
	initial := parseVariables(caller.Initial)
	current := parseVariables(caller.Current)
	for name := range initial {
		if _, isSet := current[name]; !isSet && !e.isExplicit[name] && !isGitSeriesVariable(name) {
			delete(e.variables, name)
		}
	}
	for name, value := range current {
		initialValue, wasSet := initial[name]
		if (wasSet && value == initialValue) || isGitSeriesVariable(name) {
			continue
		}
		if name == "PATH" && initialValue != "" { // the caller's lacks the directories that commands can write
			value = strings.Replace(value, initialValue, e.variables[name], 1)
		}
		e.Set(name, value)
	}
	inherited := listGitEntries(initial)
	return slices.DeleteFunc(listGitEntries(current), func(entry gitEntry) bool {
		return slices.Contains(inherited, entry)
	})
}

// prependGitEntries gives added a lower precedence than the entries that e has.
func (e *Env) prependGitEntries(added []gitEntry) {
	if len(added) == 0 {
		return
	}
	entries := slices.Concat(added, listGitEntries(e.variables))
	for index, entry := range entries {
		e.variables[fmt.Sprint("GIT_CONFIG_KEY_", index)] = entry.key
		e.variables[fmt.Sprint("GIT_CONFIG_VALUE_", index)] = entry.value
	}
	e.variables[gitConfigCount] = strconv.Itoa(len(entries))
}
