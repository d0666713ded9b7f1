//go:build unix

package backend_test

import (
	"net/url"
	"slices"
	"testing"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/backend/backendtest"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

func TestBuildEnvironmentSetsProxyVariablesInBothCases(t *testing.T) {
	p, err := policy.Load(backendtest.NewOptions(t))
	backendtest.RequireNoError(t, err)
	spec := &backend.Spec{Policy: p}
	spec.Files, err = p.Resolve(policy.Command{})
	backendtest.RequireNoError(t, err)
	server := proxy.New(backendtest.NewConfig(t, p).NewProxyConfig())
	defer server.Close()
	proxyURL := url.URL{Scheme: "http", Host: "127.0.0.1:1"}
	env, err := backend.BuildEnvironment(spec, server, proxyURL, map[string]string{"NO_PROXY": "a"})
	backendtest.RequireNoError(t, err)
	defer env.ReleaseCredentials()
	for _, expected := range []string{"HTTPS_PROXY=http://127.0.0.1:1", "all_proxy=http://127.0.0.1:1", "no_proxy=a"} {
		if !slices.Contains(env.Variables, expected) {
			t.Errorf("variables = %q, expected %s among them", env.Variables, expected)
		}
	}
}
