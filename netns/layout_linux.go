package netns

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Layout is the address ranges that the sandbox reserves for itself.
type Layout struct {
	// Subnet contains the sandbox's IPv4 address and slirp4netns's.
	Subnet netip.Prefix
	// SyntheticRange contains the synthetic IPv4 addresses that the DNS server assigns to names.
	SyntheticRange netip.Prefix
	// IPv6 is set when the host has a default IPv6 route.
	IPv6 bool
}

// Reserved ranges come first: a private one may be in use behind the default route.
var (
	subnetCandidates = []string{
		"192.0.0.0/25", "192.88.99.0/25", "198.19.255.0/25", "100.127.255.0/25", "172.31.255.0/25",
	}
	syntheticRangeCandidates = []string{"198.19.0.0/17", "100.127.0.0/17", "240.127.0.0/17"}
)

// minSpecificRouteBits excludes the very short prefixes with which VPNs replace the default route.
const minSpecificRouteBits = 8

// readLayout returns the layout for the host's current routes.
func readLayout() (Layout, error) {
	allTables := &netlink.Route{Table: unix.RT_TABLE_UNSPEC}
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_ALL, allTables, netlink.RT_FILTER_TABLE)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return Layout{}, fmt.Errorf("list the host's routes: %w", err)
	}
	return chooseLayout(routes), nil
}

// chooseLayout selects ranges that overlap none of hostRoutes.
func chooseLayout(hostRoutes []netlink.Route) Layout {
	var layout Layout
	var routed []netip.Prefix
	for _, route := range hostRoutes {
		prefix, err := netip.ParsePrefix(route.Dst.String())
		if err == nil && prefix.Bits() >= minSpecificRouteBits {
			routed = append(routed, prefix)
		} else if route.Family == netlink.FAMILY_V6 && route.Type == unix.RTN_UNICAST {
			layout.IPv6 = true
		}
	}
	layout.Subnet = findUnusedPrefix(subnetCandidates, routed)
	layout.SyntheticRange = findUnusedPrefix(syntheticRangeCandidates, routed)
	return layout
}

// findUnusedPrefix returns the first of candidates that overlaps none of routed, or else the first of all:
// a shadowed range is still reachable through the proxy.
func findUnusedPrefix(candidates []string, routed []netip.Prefix) netip.Prefix {
	for _, candidate := range candidates {
		if prefix := netip.MustParsePrefix(candidate); !slices.ContainsFunc(routed, prefix.Overlaps) {
			return prefix
		}
	}
	return netip.MustParsePrefix(candidates[0])
}

// subnetAddr returns the address in l.Subnet that ends in lastByte.
func (l Layout) subnetAddr(lastByte byte) netip.Addr {
	bytes := l.Subnet.Addr().As4()
	bytes[3] = lastByte
	return netip.AddrFrom4(bytes)
}
