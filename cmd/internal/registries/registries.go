// Package registries asks the installed package managers for their registries, and derives request rules that allow
// installing from them. It has no list of hosts: even a default registry comes from the package manager.
//
// The package managers run outside the sandbox, so [Host] keeps them from every path that a command could have written.
package registries

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/sluice/sluice/policy/netrule"
)

// Protocol is the API that a registry serves.
type Protocol int

// The protocols. Static needs only reads from the registry's own host.
const (
	Static Protocol = iota
	Npm
	PythonIndex
	CargoIndex
)

// Manager describes how to query one package manager.
type Manager struct {
	// Program is the executable that is asked.
	Program  string
	protocol Protocol
	// configFiles are the user's files that Program reads, in the form that [Host.expandPath] takes.
	configFiles []string
	listURLs    func(context.Context, *query) ([]string, error)
}

var (
	npmFiles = []string{"~/.npmrc", "$XDG_CONFIG_HOME/.npmrc"}
	pipFiles = []string{"~/.pip/pip.conf", "$XDG_CONFIG_HOME/pip/pip.conf"}
	bunFiles = []string{"~/.bunfig.toml", "$XDG_CONFIG_HOME/.bunfig.toml"}
)

// Managers lists the supported package managers.
var Managers = []Manager{
	{"npm", Npm, npmFiles, listNpmURLs},
	{"pnpm", Npm, append([]string{"$XDG_CONFIG_HOME/pnpm/rc", "$XDG_CONFIG_HOME/pnpm/config.yaml",
		"$XDG_CONFIG_HOME/pnpm/auth.ini"}, npmFiles...), listNpmURLs},
	{"yarn", Npm, append([]string{"~/.yarnrc", "~/.yarnrc.yml"}, npmFiles...), listYarnURLs},
	{"bun", Npm, append(bunFiles, npmFiles...), listBunURLs},
	{"pip", PythonIndex, pipFiles, listPipURLs},
	{"pip3", PythonIndex, pipFiles, listPipURLs},
	{"python3", PythonIndex, pipFiles, listPipDefaultURLs},
	{"uv", PythonIndex, []string{"$XDG_CONFIG_HOME/uv/uv.toml"}, listUvURLs},
	{"cargo", CargoIndex, []string{"$CARGO_HOME/config", "$CARGO_HOME/config.toml"}, listCargoURLs},
	{"go", Static, []string{"$XDG_CONFIG_HOME/go/env"}, listGoURLs},
	{"mvn", Static, []string{"~/.m2/settings.xml", "~/.mavenrc", "~/.mvn"}, listMavenURLs},
	{"ruby", Static, []string{"~/.gemrc", "$XDG_CONFIG_HOME/gem/gemrc", "~/.bundle/config"}, listRubyURLs},
}

// ListRegistries returns the HTTP registries of m, or nothing if m is not installed in a trusted path. It may return
// some together with an error.
func (m Manager) ListRegistries(ctx context.Context, host Host) ([]Registry, error) {
	program := host.Paths.FindExecutable(m.Program)
	if program == "" {
		return nil, nil
	}
	if err := host.checkConfigFiles(m.configFiles); err != nil {
		return nil, err
	}
	urls, queryErr := m.listURLs(ctx, &query{host: host, program: program})
	registries, parseErr := parseRegistries(m.protocol, urls)
	return registries, errors.Join(queryErr, parseErr)
}

// Registry is a server that packages come from.
type Registry struct {
	Protocol Protocol
	// URL has no user information or query. Its path may contain a token, so it is never shown.
	URL         url.URL
	Destination netrule.Destination
}

// parseRegistries skips the URLs that are not HTTP. Its error does not quote a URL, which may contain a password.
func parseRegistries(protocol Protocol, urls []string) (registries []Registry, err error) {
	errInvalid := errors.New("a registry URL is not valid")
	for _, text := range urls {
		if scheme, _, _ := strings.Cut(strings.ToLower(text), "://"); scheme != "http" && scheme != "https" {
			continue
		}
		parsed, parseErr := url.Parse(text)
		if parseErr != nil || strings.Contains(parsed.Host, "*") {
			err = errInvalid
			continue
		}
		destination, parseErr := netrule.ParseDestination(netrule.TCP, netrule.URLHostPort(parsed))
		if parseErr != nil {
			err = errInvalid
			continue
		}
		location := url.URL{Scheme: parsed.Scheme, Host: strings.ToLower(parsed.Host), Path: parsed.Path}
		registries = append(registries, Registry{protocol, location, destination})
	}
	return registries, err
}

// auditPaths are the endpoints of an npm registry that take a POST and change nothing.
var auditPaths = []string{
	"/-/npm/v1/security/advisories/bulk", "/-/npm/v1/security/audits", "/-/npm/v1/security/audits/quick",
}

// BuildRules returns the request rules for installing from r.
func (r Registry) BuildRules() []string {
	// The path is omitted: downloads are often outside the index's path, and some registries put a token in it.
	rules := []string{"READ " + r.URL.Host + "/**"}
	if r.Protocol != Npm {
		return rules
	}
	// One wildcard for each segment, so that no other endpoint matches.
	segments := strings.FieldsFunc(r.URL.Path, func(c rune) bool { return c == '/' })
	for _, path := range auditPaths {
		rules = append(rules, "POST "+r.URL.Host+strings.Repeat("/*", len(segments))+path)
	}
	return rules
}

// findValues returns the words in the first group of each match of pattern.
func findValues(pattern, output string) []string {
	var values []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(output, -1) {
		values = append(values, strings.Fields(match[1])...)
	}
	return values
}
