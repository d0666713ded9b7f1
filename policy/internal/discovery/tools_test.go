package discovery_test

import (
	"testing"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/policytest"
	"github.com/sluice/sluice/policy/pathrule"
)

func TestToolIsSelectedByProgramMarkerFileOrTaskRunner(t *testing.T) {
	for _, test := range []struct {
		program, projectFile string
		expected             pathrule.Backing
	}{
		{"npm", "README", pathrule.BackingOverlay},
		{"true", "package.json", pathrule.BackingOverlay},
		{"make", "README", pathrule.BackingOverlay},
		{"./build.sh", "README", pathrule.BackingOverlay},
		{"true", "README", ""},
	} {
		home := policytest.NewHome(t, map[string]string{".npm/index": "", "project/" + test.projectFile: ""})
		if actual := home.FindGrant(home.Resolve(test.program), ".npm").Backing; actual != test.expected {
			t.Errorf("%s with %s: ~/.npm has the backing %q, expected %q",
				test.program, test.projectFile, actual, test.expected)
		}
	}
}

func TestCacheLocationPrefersVariableThenSettingThenDefault(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{".npm/a": "", "setting/a": "", "variable/a": ""})
	assertOnlyCache := func(name string) {
		t.Helper()
		expected := map[string]pathrule.Level{
			".npm":     pathrule.Denied,
			"setting":  pathrule.Denied,
			"variable": pathrule.Denied,
		}
		expected[name] = pathrule.ReadWrite
		home.AssertLevels(home.Resolve("npm"), expected)
	}
	assertOnlyCache(".npm")
	home.WriteFile(".npmrc", "; cache=~/variable\ncache=~/setting\n")
	assertOnlyCache("setting")
	home.AddEnv("npm_config_cache=" + home.Path("variable"))
	assertOnlyCache("variable")
}

func TestSharedCachesAreHostDirectories(t *testing.T) {
	home := policytest.NewHome(t, nil)
	home.WriteSettings(`{"sandbox": {"devToolCaches": "shared"}}`)
	grant := home.FindGrant(home.Resolve("npm"), ".npm")
	if grant.Backing != pathrule.BackingHost || !grant.Create {
		t.Errorf("grant for npm = %+v, expected a host directory that is created", grant)
	}
	if grant := home.FindGrant(home.Resolve("make"), ".npm"); grant.Backing != pathrule.BackingPrivate {
		t.Errorf("grant for make = %+v, expected a private directory", grant)
	}
}

func TestToolOutputsAreReadOnlyOrReported(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{"go/bin/tool": ""})
	for _, test := range []struct {
		args                             []string
		expectedDenials, expectedNotices int
	}{
		{[]string{"go", "install", "."}, 1, 0},
		{[]string{"go", "build", "."}, 0, 0},
		{[]string{"cargo", "install", "x"}, 1, 0},
		{[]string{"echo", "cargo", "install"}, 0, 0},
		{[]string{"uv", "sync"}, 1, 0},
		{[]string{"uv", "pip", "install", "x"}, 0, 0},
		{[]string{"./mvnw", "-q", "clean", "install"}, 0, 1},
		{[]string{"mvn", "package"}, 0, 0},
		{[]string{"gem3.1", "install", "x"}, 0, 1},
	} {
		resolved := home.Resolve(test.args...)
		denials := resolved.ListDeniedArguments()
		notices := resolved.ListPrivateInstalls()
		if len(denials) != test.expectedDenials || len(notices) != test.expectedNotices {
			t.Errorf("%q: denials %v and notices %q, expected %d and %d",
				test.args, denials, notices, test.expectedDenials, test.expectedNotices)
		}
	}
}

func TestProgramsOnPathAreGrantedWithTheirInstall(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{
		"venv/pyvenv.cfg": "", "venv/bin/python": "",
		"prefix/bin/tool": "", "prefix/lib/a": "", "prefix/notes": "",
		"node/node_modules/cli/bin/cli": "", "node/notes": "",
	})
	home.CreateSymlink(".local/bin/cli", "node/node_modules/cli/bin/cli")
	home.AddEnv("PATH=" + home.Path("venv/bin") + ":" + home.Path("prefix/bin"))
	home.AssertLevels(home.Resolve("true"), map[string]pathrule.Level{
		"venv/pyvenv.cfg":       pathrule.ReadOnly,
		"prefix/lib/a":          pathrule.ReadOnly,
		"prefix/notes":          pathrule.Denied,
		"node/node_modules/cli": pathrule.ReadOnly,
		"node/notes":            pathrule.Denied,
	})
}

func TestToolsAreRedirectedWithoutMounts(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{
		".npmrc":             "//registry.test/:_authToken=hunter2\n",
		".cargo/config.toml": "[net]\nretry = 1\n",
		".m2/settings.xml":   "<settings><password>hunter2</password></settings>",
		".m2/toolchains.xml": "<toolchains/>",
	})
	home.System = hostenv.Darwin
	resolved := home.Resolve("make")
	env := home.BuildEnv(resolved)
	policytest.AssertContains(t, env["JAVA_TOOL_OPTIONS"], `-Dmaven.repo.local="`+resolved.StateDir)
	for path, expected := range map[string]string{
		env["npm_config_userconfig"]:       credential.PlaceholderPrefix,
		env["CARGO_HOME"] + "/config.toml": "retry",
	} {
		_, grant, _ := resolved.Paths.Lookup(path)
		policytest.AssertContains(t, grant.Content, expected)
	}
	home.AssertLevels(resolved, map[string]pathrule.Level{
		".npmrc":             pathrule.Denied,
		".m2/settings.xml":   pathrule.Denied,
		".m2/toolchains.xml": pathrule.ReadOnly,
	})
}

func TestSSHAgentGrantsOnlyPublicFiles(t *testing.T) {
	const privateKey = "-----BEGIN OPENSSH PRIVATE KEY-----\n"
	home := policytest.NewHome(t, map[string]string{
		".ssh/config": "Include hosts/*\n", ".ssh/hosts/work": "Host work\n", ".ssh/hosts/key": privateKey,
		".ssh/known_hosts": "", ".ssh/id.pub": "ssh-ed25519 AAAA", ".ssh/id": privateKey, ".ssh/misnamed.pub": privateKey,
	})
	home.AssertLevels(home.Resolve(), map[string]pathrule.Level{".ssh/config": pathrule.Denied})
	home.Options.SSHAgent = new(true)
	resolved := home.Resolve()
	home.AssertLevels(resolved, map[string]pathrule.Level{
		".ssh/hosts/work":   pathrule.ReadOnly,
		".ssh/known_hosts":  pathrule.ReadOnly,
		".ssh/id.pub":       pathrule.ReadOnly,
		".ssh/id":           pathrule.Denied,
		".ssh/hosts/key":    pathrule.Denied,
		".ssh/misnamed.pub": pathrule.Denied,
	})
	policytest.AssertContains(t, home.FindGrant(resolved, ".ssh/config").Content, "ControlPath none")
}

func TestLegacyDirectoryIsUsedOnlyIfItExists(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{".cache/ccache/a": ""})
	home.AssertLevels(home.Resolve("ccache"), map[string]pathrule.Level{".ccache": pathrule.Denied})
	home.WriteFile(".ccache/a", "")
	if grant := home.FindGrant(home.Resolve("ccache"), ".ccache"); grant.Backing != pathrule.BackingOverlay {
		t.Errorf("grant for ~/.ccache = %+v, expected an overlay", grant)
	}
}

func TestTrustStateIsReadOnlyAndHasNoSuggestedGrant(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{
		".local/share/direnv/allow/a": "", ".local/state/mise/trusted-configs/a": "",
	})
	for _, args := range [][]string{{"direnv", "allow"}, {"mise", "trust"}} {
		denials := home.Resolve(args...).ListDeniedArguments()
		if len(denials) != 1 || denials[0].Fix != nil {
			t.Errorf("%q: denials %+v, expected one without a fix", args, denials)
		}
	}
}
