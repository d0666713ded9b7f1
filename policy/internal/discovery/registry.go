package discovery

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/settings"
)

// newRegistryBinder returns the function that binds the tokens of one file or variable, which is named by origin.
// A token's scope is the registry's whole host, since packages are often outside the registry's path.
func (t *Tools) newRegistryBinder(origin string, source settings.Source) redact.BindFunc {
	return func(secret, registryURL string) string {
		var scopes []credential.Scope
		scope, isHTTPS := credential.ParseScope(registryURL)
		isDisabled := slices.ContainsFunc(t.ctx.Credentials.DisabledScopes, func(disabled credential.Scope) bool {
			return disabled.Covers(scope.Host)
		})
		if isHTTPS && !isDisabled {
			scopes = []credential.Scope{{Host: scope.Host}}
		}
		return t.ctx.Credentials.Bind("the token in "+origin, source, secret, scopes...).Placeholder
	}
}

// bindIndexVariables puts placeholder tokens into the registry URLs in the environment.
func (t *Tools) bindIndexVariables() {
	for name, value := range t.ctx.Host.CopyVariables() {
		if !redact.HasUserinfo(value) || !isIndexVariable(name) {
			continue
		}
		bind := t.newRegistryBinder("$"+name, settings.Source{Origin: settings.FromEnvironment})
		redacted, isRetained := redact.Variable(name, value, bind)
		if isRetained {
			t.ctx.Env.Set(name, redacted)
		}
	}
}

func isIndexVariable(name string) bool {
	name = strings.ToUpper(name)
	return strings.Contains(name, "INDEX") || strings.Contains(name, "REGISTRY") ||
		strings.Contains(name, "REGISTRIES") || name == "GOPROXY"
}
