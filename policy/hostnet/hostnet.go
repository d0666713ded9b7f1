// Package hostnet reads the host's addresses, routes and resolv.conf for package netrule, and monitors them for
// changes. It is not a supported API.
package hostnet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/miekg/dns"

	"github.com/sluice/sluice/policy/netrule"
)

const resolvConfPath = "/etc/resolv.conf"

// Read returns the host's current network configuration.
func Read() (netrule.HostNetwork, error) {
	config, err := ReadWithoutRoutes()
	if err != nil {
		return config, err
	}
	onLink, err := readOnLinkPrefixes()
	if err != nil {
		return config, fmt.Errorf("list the host's routes: %w", err)
	}
	for _, prefix := range onLink {
		includes := func(other netip.Prefix) bool { return other.Bits() <= prefix.Bits() && other.Overlaps(prefix) }
		if !slices.ContainsFunc(config.Prefixes, includes) {
			config.OnLink = append(config.OnLink, prefix)
		}
	}
	return config, nil
}

// ReadWithoutRoutes is [Read] without the field OnLink, which takes a dump of every routing table.
func ReadWithoutRoutes() (netrule.HostNetwork, error) {
	var config netrule.HostNetwork
	addrs, err := net.InterfaceAddrs()
	if err != nil {
		return config, fmt.Errorf("list the host's addresses: %w", err)
	}
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			config.Prefixes = append(config.Prefixes, prefix)
		}
	}
	resolvConf, err := dns.ClientConfigFromFile(resolvConfPath)
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno.Temporary() {
		return config, err
	}
	// A host without the file has no search domains.
	if err == nil {
		config.Nameservers = resolvConf.Servers
		for _, domain := range resolvConf.Search {
			if parsed, _ := netrule.NewDestination(netrule.DNS, domain, 0); parsed.Name != "" {
				config.Search = append(config.Search, parsed.Name)
			}
		}
	}
	return config, nil
}
