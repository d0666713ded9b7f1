package netrule

import "net/netip"

// MayAllowLoopback reports whether some rule grants a TCP port of the host's loopback, or an upstream
// proxy may listen on one. [RuleSet.Decide] can still deny the port.
func (r *RuleSet) MayAllowLoopback() bool {
	if r.allowLocalNetwork.On || r.mayHaveUpstreamOnHost() {
		return true
	}
	for _, rule := range r.localHosts.rules {
		for _, addr := range []netip.Addr{Loopback4, netip.IPv6Loopback()} {
			if r.localHosts.match(Destination{Protocol: TCP, Name: "localhost", Addr: addr, Port: rule.Port}) != nil {
				return true
			}
		}
	}
	return false
}

func (r *RuleSet) mayHaveUpstreamOnHost() bool {
	if r.upstream == nil {
		return false
	}
	isOnHost := func(proxy Destination) bool {
		return IsLocalhost(proxy.Name) || proxy.Addr.IsLoopback() || proxy.Addr.IsUnspecified() ||
			r.hostNetwork.HasAddr(proxy.Addr)
	}
	return r.upstream.PAC != "" || isOnHost(r.upstream.Plain.At) || isOnHost(r.upstream.Tunnel.At)
}

// LoopbackPorts returns the default verdict on TCP to the host's loopback, and the ports that have the opposite one.
func (r *RuleSet) LoopbackPorts() (allowedByDefault bool, exceptions []uint16) {
	isAllowed := func(port uint16) bool {
		return r.Decide(Destination{Protocol: TCP, Addr: Loopback4, Port: port}).Allowed
	}
	allowedByDefault = isAllowed(0)
	for _, port := range r.listRulePorts(Loopback4) {
		if isAllowed(port) != allowedByDefault {
			exceptions = append(exceptions, port)
		}
	}
	return allowedByDefault, exceptions
}
