package netrule

import (
	"net/netip"
	"slices"
	"sync"
)

// Class is the category of an address, which selects the settings that apply to it.
type Class string

// The classes. ClassLoopback and ClassMetadata are local addresses with rules of their own.
const (
	ClassInternet Class = "internet"
	ClassLocal    Class = "local"
	ClassLoopback Class = "loopback"
	ClassMetadata Class = "metadata"
)

var localPrefixes = sync.OnceValue(func() []netip.Prefix {
	return mustParsePrefixes(
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
		"192.0.0.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3",
		// Everything outside global unicast (2000::/3), then Teredo and the other protocol blocks in it.
		"::/3", "4000::/2", "8000::/1", "2001::/23",
	)
})

var metadataPrefixes = sync.OnceValue(func() []netip.Prefix {
	return mustParsePrefixes(
		"169.254.169.254/32",                                                             // most providers
		"169.254.170.2/32", "169.254.170.23/32", "fd00:ec2::254/128", "fd00:ec2::23/128", // AWS
		"fd20:ce::254/128",                    // Google
		"168.63.129.16/32",                    // Azure
		"100.100.100.200/32",                  // Alibaba
		"192.0.0.192/32",                      // Oracle
		"169.254.0.23/32",                     // Tencent
		"169.254.42.42/32", "fd00:42::42/128", // Scaleway
	)
})

func mustParsePrefixes(texts ...string) []netip.Prefix {
	list := make([]netip.Prefix, len(texts))
	for index, text := range texts {
		list[index] = netip.MustParsePrefix(text)
	}
	return list
}

// FakeIPRange is reserved for benchmarks, but some VPN clients resolve every name to an address in it.
var FakeIPRange = netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 18, 0, 0}), 15)

// embeddingPrefixes are the IPv6 ranges that contain an IPv4 address directly after their prefix: NAT64 and 6to4.
var embeddingPrefixes = []netip.Prefix{
	netip.PrefixFrom(netip.AddrFrom16([16]byte{0, 0x64, 0xff, 0x9b}), 96),
	netip.PrefixFrom(netip.AddrFrom16([16]byte{0x20, 0x02}), 16),
}

// extractIPv4 returns the IPv4 address embedded in addr, or else addr.
func extractIPv4(addr netip.Addr) netip.Addr {
	for _, embedding := range embeddingPrefixes {
		if embedding.Contains(addr) {
			bytes := addr.As16()
			return netip.AddrFrom4([4]byte(bytes[embedding.Bits()/8:]))
		}
	}
	return addr
}

// embedIPv4 returns the part of embedding that corresponds to prefix, which is IPv4.
func embedIPv4(prefix, embedding netip.Prefix) netip.Prefix {
	bytes := embedding.Addr().As16()
	copy(bytes[embedding.Bits()/8:], prefix.Addr().AsSlice())
	return netip.PrefixFrom(netip.AddrFrom16(bytes), embedding.Bits()+prefix.Bits())
}

func containsAddr(list []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(list, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

// Classify returns the class of dst.Addr.
func (r *RuleSet) Classify(dst Destination) Class {
	addr := canonicalizeAddr(dst.Addr)
	embedded := extractIPv4(addr)
	switch {
	case addr.IsLoopback():
		return ClassLoopback
	case containsAddr(metadataPrefixes(), embedded):
		return ClassMetadata
	case FakeIPRange.Contains(addr) && (dst.Name != "" || dst.Answered) && !r.hostNetwork.HasAddr(addr):
		return ClassInternet
	case !addr.IsValid(),
		containsAddr(localPrefixes(), embedded),
		r.hostNetwork.isOnLink(addr),
		r.hostNetwork.isOnLink(embedded):
		return ClassLocal
	}
	return ClassInternet
}
