package policy

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

var testTree = map[string]string{
	"a/b/c/f": "", "a/b/f": "", "a/f": "", "ab/f": "", "project/p/f": "", "project/[id]/f": "",
}

// computeExpectedLevel restates the documented precedence: a denial overrides every grant,
// the most specific grant applies, and read-only overrides read/write on the same path.
func computeExpectedLevel(options Options, path string) pathrule.Level {
	if pathutil.WithinAny(path, options.Deny) {
		return pathrule.Denied
	}
	for ancestor := range pathutil.Ancestors(path) {
		if slices.Contains(options.ReadOnly, ancestor) {
			return pathrule.ReadOnly
		}
		if slices.Contains(options.ReadWrite, ancestor) || ancestor == options.Dir {
			return pathrule.ReadWrite
		}
	}
	return pathrule.Denied
}

func TestDecisionsAndFixesForRandomOptions(t *testing.T) {
	homeDir, baseOptions := createHomeDir(t, testTree)
	names := []string{"a", "a/b", "a/b/c", "a/b/f", "a/f", "ab", "project/p", "project/p/f", "project/[id]"}
	random := rand.New(rand.NewPCG(3, 3))
	for range 100 {
		options := baseOptions
		lists := []*[]string{&options.Deny, &options.ReadOnly, &options.ReadOnly, &options.ReadWrite, &options.ReadWrite}
		for _, list := range lists {
			if random.IntN(3) > 0 {
				*list = append(*list, homeDir+"/"+pickRandom(random, names...))
			}
		}
		resolved := loadAndResolve(t, options)
		for _, name := range names {
			path := homeDir + "/" + name
			expected := computeExpectedLevel(options, path)
			for _, requiredLevel := range []pathrule.Level{pathrule.ReadOnly, pathrule.ReadWrite} {
				decision := resolved.Decide(path, requiredLevel)
				if decision.Allowed != (expected >= requiredLevel) {
					t.Fatalf("%s access to %s: got %+v, expected level %s; options: %+v",
						requiredLevel, name, decision, expected, options)
				}
				if !decision.Allowed && !loadAndResolve(t, options.With(decision.Fix)).Decide(path, requiredLevel).Allowed {
					t.Fatalf("expected %v to allow %s access to %s; options: %+v", decision.Fix, requiredLevel, name, options)
				}
			}
		}
	}
}

func TestDenialOfSymlinkNamesItsTarget(t *testing.T) {
	homeDir, options := createHomeDir(t, testTree)
	requireNoError(t, os.Symlink("../a/f", options.Dir+"/link"))
	decision := loadAndResolve(t, options).Decide("link", pathrule.ReadOnly)
	if decision.Allowed || decision.Path != homeDir+"/a/f" {
		t.Errorf("got %+v, expected a denial of the target", decision)
	}
	if !loadAndResolve(t, options.With(decision.Fix)).Decide("link", pathrule.ReadOnly).Allowed {
		t.Errorf("expected %v to allow the read", decision.Fix)
	}
}

func TestOnlyAnExactRuleOverridesAProtection(t *testing.T) {
	homeDir, options := createHomeDir(t, map[string]string{userSettingsFile: "{}", ".config/other": ""})
	options.ReadWrite = []string{"~/.config", "~/" + userSettingsFile}
	checkLevels(t, loadAndResolve(t, options), homeDir, map[string]pathrule.Level{
		userSettingsFile: pathrule.Denied, ".config/other": pathrule.ReadWrite,
	})
	options.ReadWrite = append(options.ReadWrite, "~/.config/sluice")
	checkLevels(t, loadAndResolve(t, options), homeDir, map[string]pathrule.Level{userSettingsFile: pathrule.ReadWrite})
}

func TestUntrustedProjectCannotExpandVariables(t *testing.T) {
	_, options := createHomeDir(t, map[string]string{
		"project/" + ProjectFile: formatPathSettings(t, map[string][]string{"deniedPaths": {"$TOKEN", "../a", "p"}}),
	})
	options.Environ = append(options.Environ, "TOKEN=hunter2")
	var denied []string
	for _, rule := range loadAndResolve(t, options).Paths.Rules() {
		if rule.Source.Origin == settings.FromProject {
			denied = append(denied, strings.TrimPrefix(rule.Path, options.Dir))
		}
	}
	if !slices.Equal(denied, []string{"/p"}) {
		t.Errorf("denied %q, expected only /p", denied)
	}
}
