package commandenv_test

import (
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/internal/cabundle"
	"github.com/sluice/sluice/policy/internal/policytest"
)

func TestCABundleIsInstalledOnlyForInterceptedTools(t *testing.T) {
	authority := []byte("certificate")
	for name, test := range map[string]struct {
		interception                    policy.Interception
		expectedForGit, expectedForRest bool
	}{
		"no interception": {policy.Interception{}, false, false},
		"only Git":        {policy.Interception{Authority: authority, GitOnly: true}, true, false},
		"every tool":      {policy.Interception{Authority: authority}, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			home := policytest.NewHome(t, nil)
			home.AddEnv("JAVA_TOOL_OPTIONS=-Xmx1g")
			resolved, err := home.Load().PrepareLaunch(home.Resolve("true"), policy.ToolConfig{}, test.interception)
			policytest.RequireNoError(t, err)
			env := home.BuildEnv(resolved)
			for variable, expected := range map[string]bool{
				"GIT_SSL_CAINFO": test.expectedForGit,
				"SSL_CERT_FILE":  test.expectedForRest,
			} {
				if isSet := env[variable] != ""; isSet != expected {
					t.Errorf("%s is set: %t, expected %t", variable, isSet, expected)
				}
			}
			if test.expectedForRest {
				_, grant, _ := resolved.Paths.Lookup(env["SSL_CERT_FILE"])
				policytest.AssertContains(t, grant.Content, string(cabundle.EncodePEM(authority)))
				policytest.AssertContains(t, env["JAVA_TOOL_OPTIONS"], `ca-bundle.jks" -Xmx1g`)
			}
		})
	}
}
