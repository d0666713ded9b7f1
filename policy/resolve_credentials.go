package policy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/settings"
)

// bindSecretVariables replaces the value of each variable in credentials.envVars with a placeholder token.
func (p *Policy) bindSecretVariables(ctx *resolution.Context) {
	for _, binding := range p.values.secrets {
		name := binding.variable
		value := ctx.Host.Getenv(name)
		for _, passed := range p.Settings.List(settings.PassEnv) {
			if assigned, isAssignment := strings.CutPrefix(passed.Text, name+"="); isAssignment {
				value = assigned
			}
		}
		if value != "" {
			prefix, secret := p.splitKeyPrefix(binding.source, strings.TrimSpace(value))
			bound := ctx.Credentials.Bind(name, binding.source, secret, binding.scopes...)
			if binding.source.Origin == settings.FromAgent {
				bound.Placeholder = credential.NewStablePlaceholder(name, secret)
			}
			ctx.Env.Placeholders[name] = prefix + bound.Placeholder
		}
	}
}

// reportUnsetSecrets reports each variable in credentials.envVars that is neither in the environment nor among
// maskedNames, the variables that masked files define. For a flag it is an error.
func (p *Policy) reportUnsetSecrets(ctx *resolution.Context, maskedNames []string) error {
	for _, binding := range p.values.secrets {
		name := binding.variable
		switch {
		case ctx.Env.Placeholders[name] != "" || slices.Contains(maskedNames, name):
		case binding.source.Origin == settings.FromFlag:
			return binding.source.Errorf("$%s is not set", name)
		default:
			ctx.AddNote("$%s is not set, so it gets no placeholder %s", name, binding.source.Label())
		}
	}
	return nil
}

// findGitHubScopes returns the host to which gh logs in, and the scopes of its token.
func findGitHubScopes(host *hostenv.Host) (hostName string, scopes []credential.Scope) {
	hostName = cmp.Or(strings.ToLower(host.Getenv("GH_HOST")), "github.com")
	names := []string{hostName}
	if hostName == "github.com" || strings.HasSuffix(hostName, ".ghe.com") {
		names = append(names, "api."+hostName, "uploads."+hostName)
	}
	for _, name := range names {
		if scope, isValid := credential.ParseScope("https://" + name); isValid {
			scopes = append(scopes, scope)
		}
	}
	return hostName, scopes
}

// addGitHubToken adds a credential for the token of gh. By default only a command line that calls gh receives it,
// so that a package's install script cannot use it.
func addGitHubToken(ctx *resolution.Context, setting settings.Entry) {
	if !setting.On {
		_, scopes := findGitHubScopes(ctx.Host)
		ctx.Credentials.DisabledScopes = append(ctx.Credentials.DisabledScopes, scopes...)
		return
	}
	isDefault := setting.Source.Origin == settings.FromDefault
	if isDefault && !ctx.Interactive && !ctx.CallsProgram("gh") {
		return
	}
	hostName, scopes := findGitHubScopes(ctx.Host)
	variables := []string{"GH_TOKEN", "GITHUB_TOKEN"}
	if len(scopes) == 1 { // GitHub Enterprise Server
		variables = append([]string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}, variables...)
	}
	value := ""
	for _, name := range variables {
		if ctx.Env.Placeholders[name] != "" {
			return // credentials.envVars binds it
		}
		value = cmp.Or(value, ctx.Host.Getenv(name))
	}
	configDir := cmp.Or(ctx.Host.ExpandTemplate("$GH_CONFIG_DIR"), ctx.Host.ExpandTemplate("$CONFIG/gh"))
	if value == "" && (!ctx.Exists(configDir+"/hosts.yml") || ctx.Taint.IsTainted(ctx.Resolve(configDir).Path)) {
		return
	}
	source := settings.Source{Origin: setting.Source.Origin, Name: string(settings.AuthGH)}
	token := ctx.Credentials.Bind("the gh token", source, value, scopes...)
	token.PerCommand = isDefault
	if value == "" {
		token.Fetch = func(fetchCtx context.Context, _ credential.Scope) (credential.Secret, error) {
			output, err := ctx.Taint.RunHelper(fetchCtx, "", "gh", "auth", "token", "--hostname", hostName)
			return credential.Secret{Value: strings.TrimSpace(output)}, err
		}
	}
	ctx.Env.Set("GH_TOKEN", token.Placeholder)
	ctx.Env.Set(variables[0], token.Placeholder)
	ctx.Env.Set("GH_NO_UPDATE_NOTIFIER", "1")
}
