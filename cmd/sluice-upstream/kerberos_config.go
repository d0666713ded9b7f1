package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"

	"github.com/sluice/sluice/policy/hostnet"
)

const (
	maxIncludeDepth     = 8
	canonicalizationKey = "dns_canonicalize_hostname"
)

// includedFileName matches the names that MIT Kerberos reads from an includedir.
var includedFileName = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)

// kerberosProfile merges krb5.conf files, since gokrb5 supports neither includes nor repeated sections.
type kerberosProfile struct {
	sections map[string]string
	defaults map[string]string // the values of libdefaults, where the first one takes precedence
}

// kerberosConfig is gokrb5's configuration, with the libdefaults that it does not apply.
type kerberosConfig struct {
	*config.Config
	canonicalization canonicalization
	shortNameDomain  string
	defaultCacheName string
	kcmSocketPath    string
}

// loadKerberosConfig merges the files at paths. Like MIT Kerberos, it skips those that do not exist.
func loadKerberosConfig(paths ...string) (*kerberosConfig, error) {
	profile := kerberosProfile{map[string]string{}, map[string]string{}}
	for _, path := range paths {
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err := profile.readFile(path, 0); err != nil {
			return nil, err
		}
	}
	// MIT's defaults come last, so that the files override them.
	profile.addLine("[libdefaults]", "dns_lookup_kdc = true")
	profile.addLine("[libdefaults]", "default_ccache_name = "+builtInCacheName)
	profile.addLine("[libdefaults]", "kcm_socket = "+defaultKCMSocketPath)
	if hostNetwork, _ := hostnet.ReadWithoutRoutes(); len(hostNetwork.Search) > 0 {
		profile.addLine("[libdefaults]", "qualify_shortname = "+hostNetwork.Search[0])
	}
	var text string
	for _, section := range []string{"[libdefaults]", "[realms]", "[domain_realm]"} {
		text += section + "\n" + profile.sections[section]
	}
	settings, err := config.NewFromString(text)
	if _, isPartial := errors.AsType[config.UnsupportedDirective](err); err != nil && !isPartial {
		return nil, fmt.Errorf("parse %s: %w", strings.Join(paths, ", "), err)
	}
	return &kerberosConfig{
		Config:           settings,
		canonicalization: parseCanonicalization(profile.defaults[canonicalizationKey]),
		shortNameDomain:  profile.defaults["qualify_shortname"],
		defaultCacheName: profile.defaults["default_ccache_name"],
		kcmSocketPath:    profile.defaults["kcm_socket"],
	}, nil
}

func (p kerberosProfile) readFile(path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("read %s: include depth exceeds %d", path, maxIncludeDepth)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var section string
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		line = strings.TrimSpace(line)
		directive, operand, _ := strings.Cut(strings.ReplaceAll(line, "\t", " "), " ")
		switch {
		case directive == "include":
			err = p.readFile(strings.TrimSpace(operand), depth+1)
		case directive == "includedir":
			err = p.readDirectory(strings.TrimSpace(operand), depth+1)
		case strings.HasPrefix(line, "["):
			section = directive
		default:
			p.addLine(section, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p kerberosProfile) readDirectory(directory string, depth int) error {
	entries, err := os.ReadDir(directory)
	for _, entry := range entries {
		if !entry.IsDir() && includedFileName.MatchString(entry.Name()) {
			err = errors.Join(err, p.readFile(filepath.Join(directory, entry.Name()), depth))
		}
	}
	return err
}

func (p kerberosProfile) addLine(section, line string) {
	if section == "[libdefaults]" {
		key, value, _ := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		if _, isSet := p.defaults[key]; isSet {
			return
		}
		p.defaults[key] = strings.Trim(strings.TrimSpace(value), `"`)
		if key == canonicalizationKey { // gokrb5 rejects the value "fallback"
			return
		}
	}
	p.sections[section] += line + "\n"
}
