package netrule

import (
	"net/netip"
	"slices"
	"strings"
)

// HostNetwork is the host's network configuration, as far as the decision uses it.
type HostNetwork struct {
	// Prefixes are the addresses of the host's interfaces, with their masks.
	Prefixes []netip.Prefix
	// OnLink are the other prefixes that the host's routes reach without a gateway or a tunnel.
	OnLink []netip.Prefix
	// Search lists the host's canonical search domains, and Nameservers its resolvers.
	Search      []string
	Nameservers []string
}

// localDomains are not delegated in the public DNS.
var localDomains = []string{"local", "lan", "internal", "home.arpa", "localhost"}

// isOnLink reports whether the host reaches addr without a gateway.
func (h HostNetwork) isOnLink(addr netip.Addr) bool {
	return containsAddr(h.Prefixes, addr) || containsAddr(h.OnLink, addr)
}

// HasAddr reports whether addr is assigned to one of the host's interfaces.
func (h HostNetwork) HasAddr(addr netip.Addr) bool {
	return slices.ContainsFunc(h.Prefixes, func(prefix netip.Prefix) bool { return prefix.Addr() == addr })
}

// IsLocalName reports whether only a resolver of the local network can resolve the canonical name.
func (h HostNetwork) IsLocalName(name string) bool {
	containsName := func(domain string) bool { return isInDomain(name, domain) }
	return !strings.Contains(name, ".") || slices.ContainsFunc(h.Search, containsName) ||
		slices.ContainsFunc(localDomains, containsName)
}

// ExpandSearchDomains returns a copy of dst for each name that a resolver would try for it, in the resolver's order.
func (h HostNetwork) ExpandSearchDomains(dst Destination) []Destination {
	var expanded []Destination
	for _, domain := range h.Search {
		candidate := dst
		candidate.Full = dst.Name + "." + domain
		if len(candidate.Full) <= maxNameBytes && !isInDomain(dst.Name, domain) {
			expanded = append(expanded, candidate)
		}
	}
	if strings.Contains(dst.Name, ".") {
		return append([]Destination{dst}, expanded...)
	}
	return append(expanded, dst)
}

func (h HostNetwork) equal(other HostNetwork) bool {
	return slices.Equal(h.Prefixes, other.Prefixes) &&
		slices.Equal(h.OnLink, other.OnLink) &&
		slices.Equal(h.Search, other.Search) &&
		slices.Equal(h.Nameservers, other.Nameservers)
}
