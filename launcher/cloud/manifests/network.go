package manifests

import (
	"net/netip"
	"slices"
)

// egressBlock is an ipBlock of a NetworkPolicy.
type egressBlock struct {
	Network    netip.Prefix
	Exceptions []netip.Prefix
}

// listEgressBlocks returns the internet and allowed, without blocked.
func listEgressBlocks(allowed, blocked []netip.Prefix) []egressBlock {
	// These have the pods, services and nodes of most clusters, and the cloud providers' metadata services.
	internal := parsePrefixes(
		"10.0.0.0/8", "100.64.0.0/10", "168.63.129.16/32", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",
		"192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3",
	)
	var blocks []egressBlock
	for _, network := range parsePrefixes("0.0.0.0/0", "2000::/3") {
		blocks = appendEgressBlock(blocks, network, slices.Concat(internal, blocked))
	}
	for _, network := range allowed {
		blocks = appendEgressBlock(blocks, network, blocked)
	}
	return blocks
}

// appendEgressBlock adds network unless a blocked prefix covers it. The API accepts only exceptions inside network.
func appendEgressBlock(blocks []egressBlock, network netip.Prefix, blocked []netip.Prefix) []egressBlock {
	block := egressBlock{Network: network.Masked()}
	for _, prefix := range blocked {
		if !prefix.Overlaps(network) {
			continue
		}
		if prefix.Bits() <= network.Bits() {
			return blocks
		}
		block.Exceptions = append(block.Exceptions, prefix.Masked())
	}
	return append(blocks, block)
}

func parsePrefixes(texts ...string) []netip.Prefix {
	prefixes := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		prefixes[i] = netip.MustParsePrefix(text)
	}
	return prefixes
}
