package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/managed"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathglob"
	"github.com/sluice/sluice/policy/settings"
)

// parsedValues are the settings that need more than their text, parsed once by [Load].
// Host rules and the upstream proxy are parsed into [Policy.Network], and path rules for each command.
type parsedValues struct {
	ports   []netrule.PortMapping
	secrets []secretBinding
	// caFiles are the entries of extraCaCertificates, each with an absolute path as its text.
	caFiles []settings.Entry
}

// secretBinding is a parsed entry of credentials.envVars.
type secretBinding struct {
	variable string
	scopes   []credential.Scope
	source   settings.Source
}

// parseValues parses and validates the entries in merged, other than the path rules and the host rules.
func parseValues(host *hostenv.Host, merged *settings.Settings) (parsedValues, error) {
	var values parsedValues
	for _, info := range settings.Keys {
		if info.Syntax == settings.SyntaxPathRule || info.Syntax == settings.SyntaxHostRule {
			continue
		}
		for _, entry := range merged.List(info.Key) {
			if err := values.add(host, entry); err != nil {
				return parsedValues{}, err
			}
		}
	}
	return values, nil
}

// newValidator returns a function that parses an entry and discards the value.
func newValidator(host *hostenv.Host) managed.Validator {
	return func(entry settings.Entry) error { return new(parsedValues).add(host, entry) }
}

// add parses the text of entry according to its key's syntax. After an error, v must be discarded.
func (v *parsedValues) add(host *hostenv.Host, entry settings.Entry) error {
	var err error
	switch info, _ := entry.Key.Info(); info.Syntax {
	case settings.SyntaxText:
	case settings.SyntaxHostRule:
		return netrule.CheckHostEntry(entry)
	case settings.SyntaxBranch:
		return netrule.CheckBranchEntry(entry)
	case settings.SyntaxVariable:
		if name := entry.VariableName(); name == "" || strings.ContainsAny(name, " *?\x00") {
			err = fmt.Errorf("expected NAME or NAME=VALUE, not %q", name)
		}
	case settings.SyntaxPort:
		var mapping netrule.PortMapping
		mapping, err = netrule.ParsePortMapping(entry.Text)
		// The entry with the highest precedence gets the host port.
		v.ports = slices.DeleteFunc(v.ports, func(m netrule.PortMapping) bool { return m.HostPort == mapping.HostPort })
		v.ports = append(v.ports, mapping)
	case settings.SyntaxSize, settings.SyntaxCount:
		_, err = entry.ParseLimit()
	case settings.SyntaxProxy:
		err = netrule.CheckProxyEntry(entry, host, host.Dir)
	case settings.SyntaxSecret:
		binding := secretBinding{source: entry.Source}
		binding.variable, binding.scopes, err = credential.ParseBinding(entry.Text)
		v.secrets = append(v.secrets, binding)
	case settings.SyntaxHTTPSURL:
		if !strings.HasPrefix(entry.Text, "https://") || strings.Contains(entry.Text, "@") {
			err = errors.New("expected an https:// URL without credentials")
		}
	case settings.SyntaxDuration:
		if duration, _ := time.ParseDuration(entry.Text); duration <= 0 {
			err = fmt.Errorf("expected a duration such as 90s or 30m, not %q", entry.Text)
		}
	case settings.SyntaxPathRule:
		err = pathglob.CheckEntry(host, entry)
	case settings.SyntaxFilePath:
		file := entry
		file.Text, err = host.ExpandPath(entry.Text, entry.Source.BaseDir(host.Dir))
		v.caFiles = append(v.caFiles, file)
	}
	if err != nil {
		return entry.Source.Errorf("%s: %w", entry.Key.ShortName(), err)
	}
	return nil
}
