//go:build unix

package policy

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

// writeManagedSources replaces the managed settings of the test host at homeDir with one file for each source.
func writeManagedSources(t *testing.T, homeDir string, sources ...string) {
	t.Helper()
	dir := homeDir + "/.managed/managed-settings.d"
	requireNoError(t, os.RemoveAll(dir))
	requireNoError(t, os.MkdirAll(dir, 0o755))
	for i, text := range sources {
		requireNoError(t, os.WriteFile(fmt.Sprintf("%s/%d.json", dir, i), []byte(text), 0o644))
	}
}

// loadOnTestNetwork is [Load] for a host with a fixed network configuration.
func loadOnTestNetwork(t *testing.T, options Options) *Policy {
	t.Helper()
	located, err := Locate(options)
	requireNoError(t, err)
	loaded, err := located.loadFromDisk(func() (netrule.HostNetwork, error) { return testHostNetwork, nil })
	requireNoError(t, err)
	return loaded
}

var managedSamplePaths = strings.Fields("~/a ~/a/b ~/a/b/c ~/a/f ~/d ~/link ~/project/p ~/project/p/q")

var managedSampleHosts = strings.Fields(
	"a.test *.a.test b.test:443 nas.corp.test 10.0.0.0/8 203.0.113.0/24 169.254.169.254 localhost *")

// generateSparseSettings returns a settings file in which each key is present with probability 1/3.
func generateSparseSettings(t *testing.T, random *rand.Rand) string {
	t.Helper()
	formatMembers := func(keys string, formatValue func() string) (members string) {
		for key := range strings.FieldsSeq(keys) {
			if random.IntN(3) == 0 {
				members += fmt.Sprintf("%q: %s,", key, formatValue())
			}
		}
		return members
	}
	formatSubset := func(items []string) func() string {
		return func() string {
			list, err := json.Marshal(chooseSubset(random, items))
			requireNoError(t, err)
			return string(list)
		}
	}
	return fmt.Sprintf(
		`{"sandbox": {"allowDevToolAccess": false, "userPolicy": {"filesystem": {%s}, "network": {%s %s}}}}`,
		formatMembers("readwritePaths readonlyPaths deniedPaths", formatSubset(managedSamplePaths)),
		formatMembers("allowedHosts allowedLocalHosts blockedHosts", formatSubset(managedSampleHosts)),
		formatMembers("allowOutbound allowLocalNetwork", func() string { return strconv.FormatBool(random.IntN(2) == 0) }),
	)
}

// decideSamples loads the policy and returns its verdicts on a fixed set of operations.
func decideSamples(t *testing.T, options Options) map[string]settings.Verdict {
	t.Helper()
	loaded := loadOnTestNetwork(t, options)
	files, err := loaded.Resolve(Command{})
	requireNoError(t, err)
	verdicts := map[string]settings.Verdict{}
	for _, path := range managedSamplePaths {
		verdicts["read "+path] = files.Decide(path, pathrule.ReadOnly).Verdict
		verdicts["write "+path] = files.Decide(path, pathrule.ReadWrite).Verdict
	}
	for name := range strings.FieldsSeq("a.test x.a.test b.test nas.corp.test") {
		verdicts["resolve "+name] = loaded.Network.DecideName(newDestination(t, name+":443", ""))
		verdicts["forward "+name] = loaded.Network.DecideUnresolved(newDestination(t, name+":443", ""))
		for address := range strings.FieldsSeq("10.0.0.1 203.0.113.1 169.254.169.254 127.0.0.1") {
			verdicts["connect "+name+" "+address] = loaded.Network.Decide(newDestination(t, name+":443", address))
		}
	}
	return verdicts
}

func TestManagedSourcesOnlyTighten(t *testing.T) {
	homeDir, options := createHomeDir(t, map[string]string{
		"a/b/c/f": "", "a/f": "", "d/f": "", "project/p/q/f": "", userSettingsPath: "",
	})
	requireNoError(t, os.Symlink("a/b", homeDir+"/link"))
	random := rand.New(rand.NewPCG(5, 5))
	tightenedCount := 0
	for range 100 {
		userSettings := generateSparseSettings(t, random)
		requireNoError(t, os.WriteFile(homeDir+"/"+userSettingsPath, []byte(userSettings), 0o600))
		options.ReadWrite = chooseSubset(random, managedSamplePaths)
		options.ReadOnly = chooseSubset(random, managedSamplePaths)
		options.AllowHosts = chooseSubset(random, managedSampleHosts)
		options.AllowLocal = chooseSubset(random, managedSampleHosts)
		options.Internet = new(random.IntN(3) > 0)
		options.LAN = new(random.IntN(2) == 0)
		first := generateSparseSettings(t, random)
		second := generateSparseSettings(t, random)
		input := fmt.Sprintf(
			"options: %v\nuser: %s\nfirst: %s\nsecond: %s",
			options.listEntries(),
			userSettings,
			first,
			second,
		)
		decideUnder := func(sources ...string) map[string]settings.Verdict {
			writeManagedSources(t, homeDir, sources...)
			return decideSamples(t, options)
		}
		withNone := decideUnder()
		withBoth := decideUnder(first, second)
		withBothSwapped := decideUnder(second, first)
		withFirst := decideUnder(first)
		for operation, verdict := range withFirst {
			switch {
			case verdict.Allowed && !withNone[operation].Allowed:
				t.Fatalf("the first source allows %q, expected a denial\n%s", operation, input)
			case withBoth[operation].Allowed && !verdict.Allowed:
				t.Fatalf("the second source allows %q, expected a denial\n%s", operation, input)
			case withBoth[operation].Allowed != withBothSwapped[operation].Allowed:
				t.Fatalf("%q depends on the order of the sources\n%s", operation, input)
			case withNone[operation].Allowed && !verdict.Allowed:
				tightenedCount++
			}
		}
		operation := pickRandom(random, "read ", "write ") + pickRandom(random, managedSamplePaths...)
		if fix := withFirst[operation].Fix; fix.Flags() != nil && !decideSamples(t, options.With(fix))[operation].Allowed {
			t.Fatalf("%q is denied after the fix %q, expected it to be allowed\n%s", operation, fix.Flags(), input)
		}
	}
	if tightenedCount == 0 {
		t.Error("no source denied anything, expected some to")
	}
}

func TestManagedAllowlistIntersectsGrants(t *testing.T) {
	homeDir, options := createHomeDir(t, map[string]string{"a/b/f": "", "a/f": "", "project/p/f": ""})
	options.ReadWrite = []string{"~/a"}
	options.ReadOnly = []string{"p"}
	writeManagedSources(t, homeDir,
		`{"sandbox": {"userPolicy": {"filesystem": {"readwritePaths": ["~/a/b"], "readonlyPaths": []}}}}`)
	checkLevels(t, loadAndResolve(t, options), homeDir, map[string]pathrule.Level{
		"a/f": pathrule.Denied, "a/b/f": pathrule.ReadWrite, "project/p/f": pathrule.ReadOnly, "project": pathrule.ReadWrite,
	})
	loaded := loadOnTestNetwork(t, options)
	if len(loaded.OverriddenFlags) != 2 || len(loaded.ListAllowlistEntries()) != 2 {
		t.Errorf(
			"overridden flags %q and allowlist entries %v, expected 2 of each",
			loaded.OverriddenFlags,
			loaded.ListAllowlistEntries(),
		)
	}
}

func TestSyncedSourceConstrainsEdits(t *testing.T) {
	homeDir, options := createHomeDir(t, nil)
	writeManagedSources(t, homeDir, `{"sandbox": {"managedSettingsUrl": "https://managed.test"}}`)
	located, err := Locate(options)
	requireNoError(t, err)
	disable := settings.Edit{Op: settings.OpSet, Key: settings.Enabled, Value: "false"}
	requireNoError(t, located.Edit(UserScope, disable))
	_, err = SyncManaged(located.Host, func(string, []byte) ([]byte, error) {
		return []byte(`{"sandbox": {"enabled": true}}`), nil
	})
	requireNoError(t, err)
	if located.Edit(UserScope, disable) == nil || !loadOnTestNetwork(t, options).Settings.IsEnabled(settings.Enabled) {
		t.Error("expected the synced source to reject the edit and to override the stored value")
	}
	entries, err := ManagedEntries(located.Host)
	requireNoError(t, err)
	if len(entries) != 2 || !ForcedSettings(located.Host)[settings.Enabled].On {
		t.Errorf("managed entries = %v, expected the URL and a forced enabled", entries)
	}
}
