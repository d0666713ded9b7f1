package policy

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/settings"
)

// With returns the policy with a fix's additions. It reuses the content of the user's files, and the managed settings
// still apply.
func (p *Policy) With(fix settings.Fix) (*Policy, error) {
	extended := p.newUnloaded()
	extended.options = p.options.With(fix)
	readFile := func(source settings.Source) (settingsFile, error) { return p.findFile(source), nil }
	if err := extended.load(readFile, p.getHostNetwork); err != nil {
		return nil, err
	}
	extended.stamps = p.stamps
	extended.reuseExtraCAs(p)
	return extended, nil
}

// WithProtected returns the policy with paths added to [Options.Protect].
func (p *Policy) WithProtected(paths []string) *Policy {
	other := *p
	other.options.Protect = slices.Concat(p.options.Protect, paths)
	return &other
}

// WithEnviron returns the policy for a caller with another environment. The locations of sluice's
// settings and state do not change, and a secret that the caller lacks keeps its value.
func (p *Policy) WithEnviron(environ []string) (*Policy, error) {
	environ = slices.Clone(environ)
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		environ = slices.DeleteFunc(environ, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
		if value, isSet := p.Host.LookupEnv(name); isSet {
			environ = append(environ, name+"="+value)
		}
	}
	for _, binding := range p.values.secrets {
		// A later entry, from the caller, takes precedence.
		if value := p.Host.Getenv(binding.variable); value != "" {
			environ = append([]string{binding.variable + "=" + value}, environ...)
		}
	}
	other := *p
	var err error
	other.Host, err = newHost(p.Host.Dir, environ)
	return &other, err
}
