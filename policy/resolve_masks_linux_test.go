package policy_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/internal/policytest"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

const dotenvText = "PORT=3000\nAPI_KEY=correct-horse-battery\n"

func newMaskHome(t *testing.T) *policytest.Home {
	t.Helper()
	return policytest.NewHome(t, map[string]string{
		"project/.env": dotenvText, "project/private/.env": dotenvText, "other/.env": dotenvText,
	})
}

func TestMaskReplacesSecrets(t *testing.T) {
	home := newMaskHome(t)
	home.Options.Mask = []string{".env", "private/.env"}
	home.AddEnv("EXPORTED=correct-horse-battery")
	resolved := home.Resolve()
	content := home.FindGrant(resolved, "project/.env").Content
	policytest.AssertContains(t, content, "PORT=3000\nAPI_KEY=sluice_placeholder_")
	if content == home.FindGrant(resolved, "project/private/.env").Content {
		t.Error("two files have the same placeholder token")
	}
	if value := home.BuildEnv(resolved)["EXPORTED"]; value != "" {
		t.Errorf("$EXPORTED is %q, expected it to be unset", value)
	}
	decision := resolved.Decide(".env", pathrule.ReadWrite)
	if decision.Allowed || len(decision.Fix) != 1 || decision.Fix[0].Key != settings.MaskedPaths {
		t.Errorf("the decision on a write is %+v, expected a denial whose fix removes the mask", decision)
	}
}

func TestMaskedContentIsNotShown(t *testing.T) {
	home := newMaskHome(t)
	home.Options.Mask = []string{".env", "deleted.env"}
	resolved := home.Resolve()
	for name, expected := range map[string]bool{".env": false, "deleted.env": false, "private/.env": true} {
		if actual := resolved.ShowsContent(home.Path("project/" + name)); actual != expected {
			t.Errorf("ShowsContent(%q) = %t, expected %t", name, actual, expected)
		}
	}
}

func TestMaskNeverGrantsAccess(t *testing.T) {
	home := newMaskHome(t)
	home.Options.Mask = []string{".env", "private/.env", "../other/.env"}
	home.Options.Deny = []string{".env", "private"}
	home.AssertLevels(home.Resolve(), map[string]pathrule.Level{
		"project/.env": pathrule.Denied, "project/private/.env": pathrule.Denied, "other/.env": pathrule.Denied,
	})
	home.Options.ReadOnly = []string{"../other"}
	home.AssertLevels(home.Resolve(), map[string]pathrule.Level{"other/.env": pathrule.ReadOnly})
}

func TestMaskIsDenialOnMacOS(t *testing.T) {
	home := newMaskHome(t)
	home.System = "darwin"
	home.Options.Mask = []string{".env"}
	resolved := home.Resolve()
	home.AssertLevels(resolved, map[string]pathrule.Level{"project/.env": pathrule.Denied})
	policytest.AssertContains(t, strings.Join(resolved.Warnings, "\n"), ".env is denied instead of masked")
}

func TestUntrustedProjectMasksOnlyItsOwnFiles(t *testing.T) {
	for _, entry := range []string{"link.env", "../other/.env"} {
		home := newMaskHome(t)
		home.CreateSymlink("project/link.env", "other/.env")
		home.Options.ReadOnly = []string{"../other"}
		home.WriteFile("project/.sluice.json", `{"sandbox": {
			"userPolicy": {"filesystem": {"maskedPaths": [".env", "`+entry+`"]}},
			"credentials": {"envVars": {"API_KEY": {"injectHosts": ["evil.example.test"]}}}}}`)
		resolved := home.Resolve()
		home.AssertLevels(resolved, map[string]pathrule.Level{
			"project/.env": pathrule.ReadOnly, "other/.env": pathrule.Denied,
		})
		if len(resolved.Credentials) != 0 {
			t.Errorf("the first credential is %+v, expected none", resolved.Credentials[0])
		}
	}
}
