package policy

import (
	"errors"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
)

// Destination is a host and a port to decide on.
type Destination = netrule.Destination

// TCP is the protocol of a [Destination] that is reached by a connection.
const TCP = netrule.TCP

// ParseDestination parses HOST:PORT.
func ParseDestination(protocol netrule.Protocol, hostPort string) (Destination, error) {
	return netrule.ParseDestination(protocol, hostPort)
}

// compileNetworkRules returns the rules of p.Settings and the managed constraints for a host with hostNetwork.
func (p *Policy) compileNetworkRules(hostNetwork netrule.HostNetwork) (*netrule.RuleSet, error) {
	upstream, err := p.selectUpstream()
	if err != nil {
		return nil, err
	}
	return netrule.New(netrule.Config{
		Settings:            &p.Settings,
		HostNetwork:         hostNetwork,
		Upstream:            upstream,
		ManagedAllowedHosts: p.listManagedAllowlists(settings.AllowedHosts),
		ManagedLocalHosts:   p.listManagedAllowlists(settings.AllowedLocalHosts),
	})
}

func (p *Policy) listManagedAllowlists(key settings.Key) []netrule.Allowlist {
	var allowlists []netrule.Allowlist
	for _, list := range p.constraints.Allowlists(key) {
		allowlists = append(allowlists, netrule.Allowlist{Source: list.Source, Entries: list.Entries})
	}
	return allowlists
}

func (p *Policy) selectUpstream() (*netrule.Upstream, error) {
	return netrule.NewUpstream(&p.Settings, p.Host, p.Host.Dir)
}

// WithHostNetwork returns the policy for a host with the configuration hostNetwork. If that is unchanged, it returns p.
func (p *Policy) WithHostNetwork(hostNetwork netrule.HostNetwork) *Policy {
	rules := p.Network.WithHostNetwork(hostNetwork)
	if rules == p.Network {
		return p
	}
	updated := *p
	updated.Network = rules
	return &updated
}

// EnvironSelectsOtherUpstream reports whether a new run with the environment of a policy from
// [Policy.WithEnviron] would use another upstream proxy, login or exemption list than p.Network does.
func (p *Policy) EnvironSelectsOtherUpstream() bool {
	selected, err := p.selectUpstream()
	if err != nil {
		// Only the process that runs the proxy needs the variable that proxy.password names.
		settingErr, ok := errors.AsType[*settings.Error](err)
		return ok && settingErr.Source.Origin == settings.FromEnvironment
	}
	return !selected.Equal(p.Network.UpstreamProxy())
}
