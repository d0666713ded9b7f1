// Package agentrules turns an agent's profile into the settings and path rules of a sandbox.
package agentrules

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
)

func newSource(profile *agent.Profile) settings.Source {
	return settings.Source{Origin: settings.FromAgent, Name: profile.Name}
}

func newEntries(profile *agent.Profile, key settings.Key, texts []string) []settings.Entry {
	var entries []settings.Entry
	for _, text := range texts {
		entries = append(entries, settings.Entry{Key: key, Text: text, Source: newSource(profile)})
	}
	return entries
}

// AddSettings extends the user's settings to those of the agent's own process. It returns warnings for the user.
func AddSettings(values *settings.Settings, profile *agent.Profile, host *hostenv.Host) []string {
	addHosts(values, profile, host)
	values.Replace(settings.PublishPorts, nil)            // they are the ports of its commands
	variables := []string{"NODE_DISABLE_COMPILE_CACHE=1"} // it is in /tmp, where commands could change it
	for _, name := range slices.Sorted(maps.Keys(profile.Env)) {
		variables = append(variables, name+"="+profile.Env[name])
	}
	passed := values.List(settings.PassEnv)
	values.Replace(settings.PassEnv, slices.Concat(newEntries(profile, settings.PassEnv, variables), passed))
	return addKeys(values, profile, host)
}

// parseEndpoint returns the URL in the variable name, or nil.
func parseEndpoint(host *hostenv.Host, name string) *url.URL {
	endpoint, err := url.Parse(strings.TrimSpace(host.Getenv(name)))
	if err != nil || endpoint.Hostname() == "" || netrule.DefaultPort(endpoint.Scheme) == 0 {
		return nil
	}
	return endpoint
}

func addHosts(values *settings.Settings, profile *agent.Profile, host *hostenv.Host) {
	localHosts := slices.Clone(profile.LocalHosts)
	for _, name := range profile.Endpoints {
		if endpoint := parseEndpoint(host, name); endpoint != nil {
			localHosts = append(localHosts, netrule.URLHostPort(endpoint))
		}
	}
	values.Add(newEntries(profile, settings.AllowedLocalHosts, localHosts)...)
	hosts := newEntries(profile, settings.AllowedHosts, slices.Concat(profile.Hosts, localHosts))
	for index, allowlist := range values.Untrusted.Allowlists {
		values.Untrusted.Allowlists[index] = slices.Concat(allowlist, hosts)
	}
	switch {
	case len(hosts) == 0:
	case !values.IsEnabled(settings.AllowOutbound):
		values.Add(settings.Entry{Key: settings.AllowOutbound, On: true, Source: newSource(profile)})
		values.Replace(settings.AllowedRequests, nil)
		values.Replace(settings.AllowedHosts, hosts)
	case len(values.List(settings.AllowedHosts))+len(values.List(settings.AllowedRequests)) > 0:
		values.Add(hosts...)
	}
}

// addKeys binds each API key in the environment to its hosts, unless the user's settings name the variable.
func addKeys(values *settings.Settings, profile *agent.Profile, host *hostenv.Host) (warnings []string) {
	userEntries := slices.Concat(values.List(settings.PassEnv), values.List(settings.Secrets))
	for _, name := range slices.Sorted(maps.Keys(profile.Keys)) {
		namesVariable := func(entry settings.Entry) bool { return entry.VariableName() == name }
		if host.Getenv(name) == "" || slices.ContainsFunc(userEntries, namesVariable) {
			continue
		}
		var hosts []string
		for _, text := range profile.Keys[name] {
			variable, isVariable := strings.CutPrefix(text, "$")
			if !isVariable {
				hosts = append(hosts, text)
				continue
			}
			endpoint := parseEndpoint(host, variable)
			if endpoint == nil {
				continue
			}
			if endpoint.Scheme == "https" {
				hosts = append(hosts, netrule.URLHostPort(endpoint))
			} else {
				warnings = append(warnings, text+" is not HTTPS, so it does not get $"+name+
					"; if it needs the key, add --env "+name)
			}
		}
		if len(hosts) > 0 {
			values.Add(newEntries(profile, settings.Secrets, []string{name + "=" + strings.Join(hosts, ",")})...)
		}
	}
	return warnings
}
