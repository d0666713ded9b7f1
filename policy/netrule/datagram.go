package netrule

import (
	"maps"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// DatagramRule is the verdict on UDP and ping to the addresses From to To, inclusive.
type DatagramRule struct {
	From, To netip.Addr
	// Port limits the rule to UDP to that port. 0 matches every port, and ping.
	Port  uint16
	Allow bool
}

// DatagramRules states [RuleSet.Decide] for a packet filter. A datagram is allowed if it matches a rule that allows
// and none that denies. Taking the first rule that matches gives the same result.
//
// The verdict can change only at the boundary of a prefix that the decision uses,
// so one decision for each interval between boundaries covers every address.
func (r *RuleSet) DatagramRules() []DatagramRule {
	if _, denied := r.checkDatagramLimits(ClassInternet); denied {
		return nil
	}
	boundaries := r.listBoundaries()
	var portRules, rangeRules []DatagramRule
	for index, from := range boundaries {
		to := netipx.PrefixLastIP(netip.PrefixFrom(from, 0))
		if index+1 < len(boundaries) && boundaries[index+1].Is4() == from.Is4() {
			to = boundaries[index+1].Prev()
		}
		allowed := r.Decide(Destination{Protocol: Ping, Addr: from}).Allowed
		for _, port := range r.listRulePorts(from) {
			if r.Decide(Destination{Protocol: UDP, Addr: from, Port: port}).Allowed != allowed {
				portRules = append(portRules, DatagramRule{From: from, To: to, Port: port, Allow: !allowed})
			}
		}
		if !allowed {
			continue
		}
		if last := len(rangeRules) - 1; last >= 0 && rangeRules[last].To.Next() == from {
			rangeRules[last].To = to
		} else {
			rangeRules = append(rangeRules, DatagramRule{From: from, To: to, Allow: true})
		}
	}
	return append(portRules, rangeRules...)
}

// listBoundaries returns, in ascending order, each address at which the verdict may change.
func (r *RuleSet) listBoundaries() []netip.Addr {
	canonicalized := mustParsePrefixes("0.0.0.0/32", "::/128", "::1/128", "::ffff:0:0/96")
	prefixes := slices.Concat(
		localPrefixes(), metadataPrefixes(), embeddingPrefixes, canonicalized, r.hostNetwork.Prefixes, r.hostNetwork.OnLink,
	)
	for _, list := range r.allHostLists() {
		prefixes = slices.AppendSeq(prefixes, maps.Keys(list.prefixes))
	}
	var embedded []netip.Prefix
	for _, prefix := range prefixes {
		if prefix.Addr().Is4() {
			for _, embedding := range embeddingPrefixes {
				embedded = append(embedded, embedIPv4(prefix.Masked(), embedding))
			}
		}
	}
	var boundaries []netip.Addr
	for _, prefix := range append(prefixes, embedded...) {
		addrs := netipx.RangeOfPrefix(prefix)
		boundaries = append(boundaries, addrs.From())
		if next := addrs.To().Next(); next.IsValid() {
			boundaries = append(boundaries, next)
		}
	}
	slices.SortFunc(boundaries, netip.Addr.Compare)
	return slices.Compact(boundaries)
}

// listRulePorts returns, in ascending order, the ports of the rules that match addr and have one.
func (r *RuleSet) listRulePorts(addr netip.Addr) []uint16 {
	var ports []uint16
	for _, list := range r.allHostLists() {
		rules := slices.Clone(list.wildcards)
		for _, bits := range list.prefixLengths {
			for _, candidate := range [...]netip.Addr{addr, extractIPv4(addr)} {
				prefix, _ := candidate.Prefix(bits) // an invalid length gives the zero prefix, which no rule has
				rules = append(rules, list.prefixes[prefix]...)
			}
		}
		for _, rule := range rules {
			if rule.Port != 0 {
				ports = append(ports, rule.Port)
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
