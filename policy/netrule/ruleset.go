package netrule

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/policy/settings"
)

// Config is the input of [New].
type Config struct {
	// Settings has the user's entries, and the untrusted project files' allowlists.
	Settings    *settings.Settings
	HostNetwork HostNetwork
	// Upstream is nil when there is no upstream proxy.
	Upstream *Upstream
	// ManagedAllowedHosts and ManagedLocalHosts bound allowedHosts and allowedLocalHosts. An empty list
	// bounds nothing in ManagedAllowedHosts, and permits nothing in ManagedLocalHosts.
	ManagedAllowedHosts, ManagedLocalHosts []Allowlist
}

// RuleSet makes the destination decision. It is immutable, and so safe for concurrent use.
type RuleSet struct {
	hostNetwork HostNetwork
	upstream    *Upstream
	// hostNetworkErr is set if the host's addresses cannot be read. Every destination is then denied.
	hostNetworkErr error

	allowOutbound, allowLocalNetwork settings.Entry

	// allowedHosts also has the rules of allowedRequests.
	blockedHosts, allowedHosts, localHosts, blockedRequests *hostList
	// requestAllowlists are the lists that have a request rule, the user's last.
	requestAllowlists []*hostList
	firstRequestRule  *hostRule
	protectedBranches []settings.Entry

	// A destination must match each allowlist that applies to it. Matching one grants nothing.
	managedAllowedHosts, managedLocalHosts, projectAllowedHosts []compiledAllowlist
}

// New compiles the network settings in config. An invalid host rule is a [settings.Error].
func New(config Config) (*RuleSet, error) {
	values := config.Settings
	r := &RuleSet{
		hostNetwork:       config.HostNetwork,
		upstream:          config.Upstream,
		allowOutbound:     values.Value(settings.AllowOutbound),
		protectedBranches: values.List(settings.ProtectedBranches),
		allowLocalNetwork: values.Value(settings.AllowLocalNetwork),
	}
	var err error
	r.blockedHosts, err = newHostList(values.List(settings.BlockedHosts), denylist)
	if err != nil {
		return nil, err
	}
	r.localHosts, err = newHostList(values.List(settings.AllowedLocalHosts), allowlist)
	if err != nil {
		return nil, err
	}
	allowedEntries := slices.Concat(values.List(settings.AllowedHosts), values.List(settings.AllowedRequests))
	r.allowedHosts, err = newHostList(allowedEntries, allowlist)
	if err != nil {
		return nil, err
	}
	r.blockedRequests, err = newHostList(values.List(settings.BlockedRequests), denylist)
	if err != nil {
		return nil, err
	}
	var projectAllowlists []Allowlist
	for _, entries := range values.Untrusted.Allowlists {
		projectAllowlists = append(projectAllowlists, Allowlist{Entries: entries})
	}
	r.projectAllowedHosts, err = compileAllowlists(omitEmpty(projectAllowlists))
	if err != nil {
		return nil, err
	}
	r.managedAllowedHosts, err = compileAllowlists(omitEmpty(config.ManagedAllowedHosts))
	if err != nil {
		return nil, err
	}
	r.managedLocalHosts, err = compileAllowlists(config.ManagedLocalHosts)
	if err != nil {
		return nil, err
	}
	for _, list := range slices.Backward(r.allHostLists()) {
		r.firstRequestRule = cmp.Or(list.firstRequestRule, r.firstRequestRule)
		if list.firstRequestRule != nil && list.kind == allowlist {
			r.requestAllowlists = append(r.requestAllowlists, list)
		}
	}
	return r, nil
}

// HostNetwork returns the host's network configuration that the rules apply to. The caller must not modify its slices.
func (r *RuleSet) HostNetwork() HostNetwork { return r.hostNetwork }

// UpstreamProxy returns the upstream proxy, or nil if there is none. The caller must not modify it.
func (r *RuleSet) UpstreamProxy() *Upstream { return r.upstream }

// WithHostNetwork returns the rules for a host with the configuration hostNetwork. If that is unchanged, it returns r.
func (r *RuleSet) WithHostNetwork(hostNetwork HostNetwork) *RuleSet {
	if r.hostNetworkErr == nil && r.hostNetwork.equal(hostNetwork) {
		return r
	}
	updated := *r
	updated.hostNetwork = hostNetwork
	updated.hostNetworkErr = nil
	return &updated
}

// WithHostNetworkError returns rules that deny every destination, because reading the host's addresses failed with err.
func (r *RuleSet) WithHostNetworkError(err error) *RuleSet {
	updated := *r
	updated.hostNetworkErr = err
	return &updated
}

// NeedsNames reports whether the decision on a connection needs its host name, and not only its address.
func (r *RuleSet) NeedsNames() bool {
	return r.upstream != nil || r.HasRequestRules() || r.findNameRule() != nil
}

// HasHostRules reports whether one name may be allowed and another denied at the same address.
func (r *RuleSet) HasHostRules() bool {
	allowlistCount := len(r.managedAllowedHosts) + len(r.managedLocalHosts) + len(r.projectAllowedHosts)
	return allowlistCount > 0 || r.HasRequestRules() || r.ProtectsBranches() || r.findNameRule() != nil
}

// Notes returns the consequences of the rules that a user may not expect.
func (r *RuleSet) Notes() []string {
	var notes []string
	if verdict, denied := r.checkDatagramLimits(ClassInternet); denied {
		notes = append(notes, "no UDP or ping leaves the sandbox: "+verdict.Why())
	}
	if upstream := r.upstream; upstream != nil {
		notes = append(notes,
			"allowed connections go through the upstream proxy, "+upstream.String()+" "+upstream.Source.Label(),
			"a name that this host cannot resolve counts as the internet, and only the upstream proxy checks its address",
		)
	}
	return notes
}

func (r *RuleSet) allHostLists() []*hostList {
	lists := []*hostList{r.blockedHosts, r.blockedRequests, r.localHosts, r.allowedHosts}
	for _, list := range slices.Concat(r.managedAllowedHosts, r.managedLocalHosts, r.projectAllowedHosts) {
		lists = append(lists, list.hostList)
	}
	return lists
}

// findNameRule returns the first rule that has a host name other than localhost, or nil.
func (r *RuleSet) findNameRule() *hostRule {
	for _, list := range r.allHostLists() {
		if list.firstNameRule != nil {
			return list.firstNameRule
		}
	}
	return nil
}
