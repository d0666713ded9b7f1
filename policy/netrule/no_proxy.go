package netrule

import (
	"net/netip"
	"strconv"
	"strings"
)

// matchNoProxy reports whether list, the value of no_proxy, exempts dst under curl's rules. An entry has no port
// and no wildcard. A name is compared only with names, and an address only with addresses and prefixes.
func matchNoProxy(list string, dst Destination) bool {
	if list == "*" {
		return true
	}
	for entry := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		if dst.Name == "" && matchNoProxyAddress(entry, dst.Addr) {
			return true
		}
		domain := strings.TrimPrefix(strings.TrimSuffix(entry, "."), ".")
		if dst.Name != "" && isInDomain(dst.Name, strings.ToLower(domain)) {
			return true
		}
	}
	return false
}

func matchNoProxyAddress(entry string, addr netip.Addr) bool {
	networkText, lengthText, hasLength := strings.Cut(entry, "/")
	network, err := netip.ParseAddr(networkText)
	if err != nil || network.Zone() != "" {
		return false
	}
	var prefixLength uint64
	if hasLength {
		prefixLength, err = strconv.ParseUint(lengthText, 10, 8)
		if err != nil {
			return false
		}
	}
	if prefixLength == 0 { // curl treats /0 as a single address
		return network == addr
	}
	return netip.PrefixFrom(network, int(prefixLength)).Contains(addr)
}
