package discovery

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// projectConfigs are the files in a project that can take a registry token from a variable.
var projectConfigs = []struct {
	name     string
	format   redact.Format
	programs []string
}{
	{".npmrc", redact.Npmrc, []string{"npm", "npx", "pnpm", "pnpx", "yarn", "bun", "bunx"}},
	{".yarnrc.yml", redact.YarnBerryConfig, []string{"yarn"}},
	{"bunfig.toml", redact.Bunfig, []string{"bun", "bunx"}},
}

// ProjectTokenVariable is a variable from which a file in the project takes a registry token.
// A command can write that file, so Host must never become the scope of a credential.
type ProjectTokenVariable struct {
	Name string
	// File is relative to the working directory.
	File string
	// Host is the registry's host and port as --secret accepts them, or "" if the file names no HTTPS registry.
	Host string
	// Programs are the programs that read File.
	Programs []string
}

// ListProjectTokenVariables reads the files from the working directory up to the project's root.
func (t *Tools) ListProjectTokenVariables() []ProjectTokenVariable {
	var variables []ProjectTokenVariable
	relativeDir := "."
	for directory := range pathutil.Ancestors(t.ctx.Dir) {
		for _, config := range projectConfigs {
			text := textutil.DecodeText(t.ctx.Taint.ReadConfig(filepath.Join(directory, config.name)))
			document, err := redact.Parse(config.format, string(text))
			if err != nil {
				continue // the package manager reports an invalid file
			}
			for _, variable := range document.ListTokenVariables() {
				variables = append(variables, ProjectTokenVariable{
					Name: variable.Name,
					File: filepath.Join(relativeDir, config.name),
					// The URL is not expanded, because a variable in it could put a secret into a hint.
					Host:     parseRegistryHost(variable.RegistryURL),
					Programs: config.programs,
				})
			}
		}
		if directory == t.ctx.ProjectRoot {
			break
		}
		relativeDir = filepath.Join(relativeDir, "..")
	}
	return variables
}

// parseRegistryHost returns "" unless registryURL is an HTTPS URL of a single host.
func parseRegistryHost(registryURL string) string {
	parsed, err := url.Parse(registryURL)
	_, isHTTPS := credential.ParseScope(registryURL)
	if err != nil || !isHTTPS || strings.ContainsAny(parsed.Host, "*,") {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(parsed.Host), ":443")
}

// bindProjectTokenVariables sets a placeholder token in each variable that the project uses for a registry to which
// the user's own configuration binds it. Other variables stay unset, because a program that found a placeholder in
// GITHUB_TOKEN, for example, would send it to a host that rejects it.
func (t *Tools) bindProjectTokenVariables() {
	if len(t.trustedTokenVariables) == 0 {
		return
	}
	getenv := t.ctx.Host.Getenv
	projectVariables := t.ListProjectTokenVariables()
	for _, trusted := range t.trustedTokenVariables {
		host := parseRegistryHost(trusted.ExpandRegistryURL(getenv))
		isUsed := slices.ContainsFunc(projectVariables, func(used ProjectTokenVariable) bool {
			return used.Name == trusted.Name && (used.Host == host || used.Host == "")
		})
		if isUsed && host != "" && getenv(trusted.Name) != "" {
			bind := t.newRegistryBinder("$"+trusted.Name, settings.Source{Origin: settings.FromEnvironment})
			t.ctx.Env.Set(trusted.Name, trusted.Bind(getenv, bind))
		}
	}
}
