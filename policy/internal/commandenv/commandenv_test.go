package commandenv_test

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/policy/internal/policytest"
)

func TestSecretAndSocketVariablesAreRemoved(t *testing.T) {
	removed := []string{
		"GH_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "OPENAI_API_KEY", "STRIPE_KEY", "MYSQL_PWD",
		"npm_config__authToken", "SENTRY_DSN", "AZURE_DEVOPS_EXT_PAT", "SSH_AUTH_SOCK", "DISPLAY",
	}
	retained := []string{
		"PATH", "OLDPWD", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "GIT_CONFIG_KEY_0", "KEYBOARD", "MAX_TOKENS",
		"GOFLAGS",
	}
	home := policytest.NewHome(t, nil)
	for _, name := range slices.Concat(removed, retained) {
		home.AddEnv(name + "=value")
	}
	env := home.BuildEnv(home.Resolve("true"))
	for _, name := range slices.Concat(removed, retained) {
		_, isSet := env[name]
		if expected := slices.Contains(retained, name); isSet != expected {
			t.Errorf("%s is set: %t, expected %t", name, isSet, expected)
		}
	}
}

func TestValuesAreFilteredUnlessPassed(t *testing.T) {
	const knownSecret = "correcthorsebatterystaple"
	home := policytest.NewHome(t, map[string]string{".npmrc": "//registry.test/:_authToken=" + knownSecret})
	home.AddEnv("PASSED_TOKEN=a", "MIRROR=https://me:hunter2@mirror.test/a", "COPY=x"+knownSecret,
		"ftp_proxy=http://me:hunter2@proxy.test", "TMPDIR="+home.Path("denied"), "TMP="+home.Options.Dir,
		"UV_LINK_MODE=symlink")
	home.Options.Env = []string{"PASSED_TOKEN", "ftp_proxy", "SLUICE_SANDBOX=explicit"}
	env := home.BuildEnv(home.Resolve("make"))
	for name, expected := range map[string]string{
		"PASSED_TOKEN":   "a",
		"MIRROR":         "https://mirror.test/a",
		"COPY":           "",
		"ftp_proxy":      "",
		"TMPDIR":         "/no-such-tmp",
		"TMP":            home.Options.Dir,
		"PWD":            home.Options.Dir,
		"UV_LINK_MODE":   "symlink",
		"SLUICE_SANDBOX": "explicit",
	} {
		if env[name] != expected {
			t.Errorf("%s = %q, expected %q", name, env[name], expected)
		}
	}
}
