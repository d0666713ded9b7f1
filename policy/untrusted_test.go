package policy

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

var (
	samplePaths = []string{
		".", "p", "p/q", "p/q/f", " p ", "link", ".git", ".git/hooks", ".git/config", "missing",
		"../data", "~/data/f", " ~/.ssh", "~/.config/sluice", "~/.cache",
	}
	sampleHosts = strings.Fields("a.test *.a.test b.test:443 nas.corp.test 10.0.0.0/8 203.0.113.0/24 localhost *")
)

func chooseSubset(random *rand.Rand, options []string) []string {
	subset := []string{}
	for random.IntN(5) < 3 {
		subset = append(subset, pickRandom(random, options...))
	}
	return subset
}

// generateSettings returns a settings file with random path rules, host rules and booleans.
func generateSettings(t *testing.T, random *rand.Rand) string {
	t.Helper()
	formatLists := func(options []string, keys ...string) string {
		var members []string
		for _, key := range keys {
			list, err := json.Marshal(chooseSubset(random, options))
			requireNoError(t, err)
			members = append(members, fmt.Sprintf("%q: %s,", key, list))
		}
		return strings.Join(members, "")
	}
	formatBooleans := func(keys ...string) (members string) {
		for _, key := range keys {
			if random.IntN(4) == 0 {
				members += fmt.Sprintf("%q: %t,", key, random.IntN(2) == 0)
			}
		}
		return members
	}
	return fmt.Sprintf(`{"sandbox": {%s "userPolicy": {"filesystem": {%s %s}, "network": {%s %s}}}}`,
		formatBooleans("enabled", "failIfUnavailable", "allowBypass", "allowNestedSandboxes", "sandboxMcpServers"),
		formatLists(samplePaths, "readwritePaths", "readonlyPaths"), formatLists(samplePaths[1:], "deniedPaths"),
		formatLists(sampleHosts, "allowedHosts", "allowedLocalHosts", "blockedHosts"),
		formatBooleans("allowOutbound", "allowLocalNetwork"))
}

// listPermissions returns whether each of a fixed set of operations is allowed.
func listPermissions(t *testing.T, options Options) map[string]bool {
	t.Helper()
	policy, err := Load(options)
	requireNoError(t, err)
	files, err := policy.Resolve(Command{})
	requireNoError(t, err)
	permissions := map[string]bool{}
	for _, info := range settings.Keys {
		if info.Type == settings.TypeBool {
			permissions[string(info.Key)] = policy.Settings.IsEnabled(info.Key) == info.Permissive
		}
	}
	for _, path := range samplePaths {
		path = strings.TrimSpace(path)
		permissions["read "+path] = files.Decide(path, pathrule.ReadOnly).Allowed
		permissions["write "+path] = files.Decide(path, pathrule.ReadWrite).Allowed
		permissions["trust "+path] = files.ctx.Taint.IsTrustedPath(policy.Host.Abs(path, files.Dir))
	}
	rules, err := policy.compileNetworkRules(testHostNetwork)
	requireNoError(t, err)
	datagramRules := rules.DatagramRules()
	for _, address := range strings.Fields("10.0.0.1 203.0.113.1 198.51.100.1 127.0.0.1") {
		addr := netip.MustParseAddr(address)
		index := slices.IndexFunc(datagramRules, func(rule netrule.DatagramRule) bool {
			return rule.Port == 0 && rule.From.Compare(addr) <= 0 && addr.Compare(rule.To) <= 0
		})
		permissions["ping "+address] = index >= 0 && datagramRules[index].Allow
		for _, name := range strings.Fields("a.test x.a.test b.test nas.corp.test") {
			permissions["resolve "+name] = rules.DecideName(newDestination(t, name+":443", "")).Allowed
			permissions["forward "+name] = rules.DecideUnresolved(newDestination(t, name+":443", "")).Allowed
			permissions["connect "+name+" "+address] = rules.Decide(newDestination(t, name+":443", address)).Allowed
		}
	}
	return permissions
}

func TestUntrustedFileOnlyTightens(t *testing.T) {
	homeDir, options := createHomeDir(t, map[string]string{
		"project/p/q/f": "", "data/f": "", ".ssh/id": "", ".cache/f": "", userSettingsFile: "{}",
		"project/.git/HEAD": "ref: refs/heads/main\n", "project/.git/config": "", "project/.git/hooks/f": "",
	})
	requireNoError(t, os.Symlink("../data", options.Dir+"/link"))
	random := rand.New(rand.NewPCG(7, 7))
	tightenedCount := 0
	for range 150 {
		userSettings := generateSettings(t, random)
		projectSettings := generateSettings(t, random)
		requireNoError(t, os.WriteFile(homeDir+"/"+userSettingsFile, []byte(userSettings), 0o600))
		requireNoError(t, os.RemoveAll(options.Dir+"/"+ProjectFile))
		before := listPermissions(t, options)
		requireNoError(t, os.WriteFile(options.Dir+"/"+ProjectFile, []byte(projectSettings), 0o600))
		for operation, allowed := range listPermissions(t, options) {
			if allowed && !before[operation] {
				t.Fatalf("the untrusted file allows %q\nuser: %s\nproject: %s", operation, userSettings, projectSettings)
			}
			if !allowed && before[operation] {
				tightenedCount++
			}
		}
	}
	if tightenedCount == 0 {
		t.Error("no untrusted file denied anything")
	}
}

func TestUntrustedAllowlistsIntersect(t *testing.T) {
	const format = `{"sandbox": {"userPolicy": {"network": {"allowedHosts": [%s]}}}}`
	_, options := createHomeDir(t, map[string]string{
		"project/.git/HEAD": "", "project/inner/.git/HEAD": "",
		"project/" + ProjectFile:       fmt.Sprintf(format, `"a.test", "b.test", "c.test"`),
		"project/inner/" + ProjectFile: fmt.Sprintf(format, `"a.test", "b.test", "d.test"`),
	})
	options.Dir += "/inner"
	options.AllowHosts = []string{"a.test", "c.test", "d.test"}
	policy, err := Load(options)
	requireNoError(t, err)
	for name, expectedHint := range map[string]string{
		"a.test": "",
		"b.test": "run with --allow-host b.test",
		"c.test": "add c.test to allowedHosts in " + options.Dir + "/" + ProjectFile,
		"d.test": "add d.test to allowedHosts in " + strings.TrimSuffix(options.Dir, "inner") + ProjectFile,
	} {
		verdict := policy.Network.DecideName(newDestination(t, name+":443", ""))
		if verdict.Allowed != (expectedHint == "") || verdict.Hint(name) != expectedHint {
			t.Errorf("%s: got %+v, expected the hint %q", name, verdict, expectedHint)
		}
	}
}

func TestUntrustedPathRestrictionsApply(t *testing.T) {
	homeDir, options := createHomeDir(t, map[string]string{
		"project/" + ProjectFile: formatPathSettings(t, map[string][]string{
			"readonlyPaths":  {".", "~/other"},
			"readwritePaths": {"build", "~/other"},
			"deniedPaths":    {"~/data/private", "/usr"},
		}),
		"project/build/f": "", "project/bin/f": "", "data/private": "", "data/public": "", "other/f": "",
	})
	options.ReadOnly = []string{"~/data"}
	files := loadAndResolve(t, options)
	checkLevels(t, files, homeDir, map[string]pathrule.Level{
		"project/bin/f": pathrule.ReadOnly, "project/build/f": pathrule.ReadWrite,
		"data/private": pathrule.Denied, "data/public": pathrule.ReadOnly, "other/f": pathrule.Denied,
	})
	if files.Paths.Level("/usr") != pathrule.ReadOnly {
		t.Error("the untrusted file changed the level of /usr")
	}
	if files.ctx.Taint.IsTrustedPath(options.Dir + "/bin/f") {
		t.Error("a program in the read-only project is trusted as a helper")
	}
}

func TestUntrustedStrictValuesApply(t *testing.T) {
	const format = `{"sandbox": {"enabled": %t, "failIfUnavailable": %[1]t, "devToolCaches": %q}}`
	_, options := createHomeDir(t, map[string]string{
		userSettingsFile:         fmt.Sprintf(format, false, settings.SharedCaches),
		"project/" + ProjectFile: fmt.Sprintf(format, true, settings.PrivateCaches),
	})
	policy, err := Load(options)
	requireNoError(t, err)
	for _, key := range []settings.Key{settings.Enabled, settings.FailIfUnavailable, settings.DevToolCaches} {
		if entry := policy.Settings.Value(key); entry.Source.Origin != settings.FromProject {
			t.Errorf("%s is from %s, expected the project's value", key, entry.Source)
		}
	}
}
