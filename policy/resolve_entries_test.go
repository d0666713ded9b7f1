package policy

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/policy/pathrule"
)

const userSettingsFile = ".config/sluice/settings.json"

// formatPathSettings returns a settings file with the given lists of paths, by short key.
func formatPathSettings(t *testing.T, lists map[string][]string) string {
	t.Helper()
	text, err := json.Marshal(lists)
	requireNoError(t, err)
	return fmt.Sprintf(`{"sandbox": {"userPolicy": {"filesystem": %s}}}`, text)
}

// checkLevels compares the level of each path under homeDir with the expected one.
func checkLevels(t *testing.T, files *Resolved, homeDir string, expectedLevels map[string]pathrule.Level) {
	t.Helper()
	for path, expected := range expectedLevels {
		if actual := files.Paths.Level(filepath.Join(homeDir, path)); actual != expected {
			t.Errorf("%q is %s, expected %s", path, actual, expected)
		}
	}
}

func TestRelativeRestrictionCoversParentDirectories(t *testing.T) {
	homeDir, options := createHomeDir(t, map[string]string{
		userSettingsFile: formatPathSettings(t, map[string][]string{
			"deniedPaths": {".env", "missing", "../private"}, "readonlyPaths": {"vendor"}, "readwritePaths": {"~"},
		}),
		".env": "", "project/.git/HEAD": "", "project/vendor/f": "", "project/private/f": "",
		"project/inner/.git/HEAD": "", "project/inner/a/.env": "", "project/inner/a/b/f": "",
		"project/inner/session/.env": "", "project/inner/sibling/.env": "",
	})
	options.Dir += "/inner/a/b"
	policy, err := Load(options)
	requireNoError(t, err)
	files, err := policy.Resolve(Command{Dir: "../../session"})
	requireNoError(t, err)
	checkLevels(t, files, homeDir, map[string]pathrule.Level{
		"project/inner/a/b/.env":     pathrule.Denied,
		"project/inner/a/.env":       pathrule.Denied,
		"project/inner/.env":         pathrule.Denied,
		"project/inner/missing":      pathrule.Denied,
		"project/inner/session/.env": pathrule.Denied,
		"project/.env":               pathrule.Denied,
		"project/private":            pathrule.Denied,
		"project/vendor/f":           pathrule.ReadOnly,
		"project/inner/sibling/.env": pathrule.ReadWrite,
		".env":                       pathrule.ReadWrite,
	})
}

func TestRelativeGrantAndFlagApplyOnlyInWorkingDirectory(t *testing.T) {
	homeDir, options := createHomeDir(t, map[string]string{
		userSettingsFile:    formatPathSettings(t, map[string][]string{"readonlyPaths": {"../data"}}),
		"project/.git/HEAD": "", "project/a/f": "", "project/f": "", "data/f": "",
	})
	options.Dir += "/a"
	options.Deny = []string{"f"}
	options.ReadOnly = []string{".."}
	checkLevels(t, loadAndResolve(t, options), homeDir, map[string]pathrule.Level{
		"project/a/f": pathrule.Denied, "project/f": pathrule.ReadOnly, "data/f": pathrule.Denied,
	})
}

func TestUnintendedWhitespaceDoesNotDisableRestriction(t *testing.T) {
	for _, whitespace := range []string{" ", "\t", "\r", "\r\n", "\u00a0", "\u200b", "\ufeff", "\u2060 ", "\u3000"} {
		lists := map[string][]string{
			"deniedPaths": {
				"a" + whitespace,
				whitespace + "b",
				whitespace + "~/project/c",
				"[id]" + whitespace,
				"d" + whitespace + "/f",
			},
			"readonlyPaths": {whitespace + "e" + whitespace},
		}
		for _, settingsFile := range []string{userSettingsFile, "project/" + ProjectFile, ""} {
			tree := map[string]string{}
			for _, name := range []string{"a", "b", "c", "[id]", "d/f", "e", "other"} {
				tree["project/"+name] = ""
			}
			if settingsFile != "" {
				tree[settingsFile] = formatPathSettings(t, lists)
			}
			homeDir, options := createHomeDir(t, tree)
			if settingsFile == "" {
				options.Deny = lists["deniedPaths"]
				options.ReadOnly = lists["readonlyPaths"]
			}
			checkLevels(t, loadAndResolve(t, options), homeDir+"/project", map[string]pathrule.Level{
				"a":     pathrule.Denied,
				"b":     pathrule.Denied,
				"c":     pathrule.Denied,
				"[id]":  pathrule.Denied,
				"d/f":   pathrule.Denied,
				"e":     pathrule.ReadOnly,
				"other": pathrule.ReadWrite,
			})
		}
	}
}

func TestNameWithWhitespaceIsMatchedLiterally(t *testing.T) {
	homeDir, options := createHomeDir(t, map[string]string{
		"project/a ": "", "project/a": "", "project/b /f": "", "project/b /g": "", "project/c d": "", "project/e": "",
		"project/\xe9": "", "data /f": "", "data/f": "",
	})
	options.Environ = append(options.Environ, "NAME=e\r")
	options.Deny = []string{"a ", "b /f\r", "c\u00a0d", "$NAME", "\xe9\u200b"}
	options.ReadOnly = []string{"~/data "}
	checkLevels(t, loadAndResolve(t, options), homeDir, map[string]pathrule.Level{
		"project/a ":   pathrule.Denied,
		"project/a":    pathrule.Denied,
		"project/b /f": pathrule.Denied,
		"project/b /g": pathrule.ReadWrite,
		"project/c d":  pathrule.Denied,
		"project/e":    pathrule.Denied,
		"project/\xe9": pathrule.Denied,
		"data /f":      pathrule.ReadOnly,
		"data/f":       pathrule.Denied,
	})
}

func TestUnintendedWhitespaceDoesNotDisableBlockedHost(t *testing.T) {
	for _, rule := range []string{" a.test\r", "\u00a0a.test", "\u200b*.a.test:443 \u200b", "\ufeff203.0.113.0/24"} {
		rules := compileTestNetwork(t, Options{BlockHosts: []string{rule}})
		if rules.Decide(newDestination(t, "x.a.test:443", "203.0.113.1")).Allowed {
			t.Errorf("%q does not block x.a.test", rule)
		}
		if !rules.Decide(newDestination(t, "b.test:443", "198.51.100.1")).Allowed {
			t.Errorf("%q blocks b.test", rule)
		}
	}
}
