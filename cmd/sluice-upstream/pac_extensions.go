package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/hostnet"
)

// defineExtensions defines Microsoft's IPv6-aware PAC functions, except those that pac.js derives from them.
// Their address lists are separated by semicolons, with IPv6 before IPv4.
func (s *script) defineExtensions() error {
	return errors.Join(
		s.vm.Set("dnsResolveEx", resolveAddressList),
		s.vm.Set("myIpAddressEx", listHostAddresses),
		s.vm.Set("isInNetEx", isInPrefix),
		s.vm.Set("sortIpAddressList", sortAddressList),
		s.vm.Set("getClientVersion", func() string { return "1.0" }),
	)
}

func resolveAddressList(host string) string {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupHost(ctx, host) // a failure is the empty list
	return sortAddressList(strings.Join(addresses, ";"))
}

// listHostAddresses returns the host's addresses, without loopback and link-local ones.
func listHostAddresses() string {
	hostNetwork, _ := hostnet.ReadWithoutRoutes() // a failure is the empty list
	var addresses []string
	for _, prefix := range hostNetwork.Prefixes {
		if prefix.Addr().IsGlobalUnicast() {
			addresses = append(addresses, prefix.Addr().String())
		}
	}
	return sortAddressList(strings.Join(addresses, ";"))
}

func isInPrefix(addressList, prefixText string) bool {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(prefixText))
	return err == nil && slices.ContainsFunc(parseAddressList(addressList), func(entry addressEntry) bool {
		return prefix.Contains(entry.address.WithZone(""))
	})
}

// sortAddressList orders addressList by family, scope and value. It returns "" if an entry is invalid.
func sortAddressList(addressList string) string {
	entries := parseAddressList(addressList)
	getScope := func(address netip.Addr) int {
		if address.IsGlobalUnicast() {
			return 1
		}
		return 0
	}
	slices.SortFunc(entries, func(a, b addressEntry) int {
		return cmp.Or(
			b.address.BitLen()-a.address.BitLen(),
			getScope(a.address)-getScope(b.address),
			a.address.Compare(b.address),
		)
	})
	var texts []string
	for _, entry := range entries {
		texts = append(texts, entry.text)
	}
	return strings.Join(texts, ";")
}

// addressEntry is an address with its original spelling, which scripts compare as a string.
type addressEntry struct {
	address netip.Addr
	text    string
}

// parseAddressList returns nil if an entry of addressList is invalid.
func parseAddressList(addressList string) (entries []addressEntry) {
	for text := range strings.FieldsSeq(strings.ReplaceAll(addressList, ";", " ")) {
		address, err := netip.ParseAddr(text)
		if err != nil {
			return nil
		}
		entries = append(entries, addressEntry{address, text})
	}
	return entries
}
