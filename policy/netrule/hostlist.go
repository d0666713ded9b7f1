package netrule

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/settings"
)

// listKind selects how broadly the rules of a hostList match.
type listKind int

const (
	allowlist listKind = iota
	// In a denylist, a name also matches its subdomains, and an IPv4 address the IPv6 addresses that embed it.
	denylist
)

// hostList is a list of rules, indexed so that the time of a match does not depend on its length.
type hostList struct {
	kind             listKind
	rules            []*hostRule
	firstRequestRule *hostRule
	firstNameRule    *hostRule // the first rule with a name other than localhost, or nil

	wildcards     []*hostRule
	names         map[string][]*hostRule
	subdomains    map[string][]*hostRule // by parent domain
	prefixes      map[netip.Prefix][]*hostRule
	prefixLengths []int // in descending order
}

func newHostList(entries []settings.Entry, kind listKind) (*hostList, error) {
	list := &hostList{
		kind:       kind,
		names:      map[string][]*hostRule{},
		subdomains: map[string][]*hostRule{},
		prefixes:   map[netip.Prefix][]*hostRule{},
	}
	requestRules := map[HostPattern]*hostRule{}
	for _, entry := range entries {
		rule, request, err := parseHostRule(entry)
		if err != nil {
			return nil, err
		}
		if request == nil {
			list.addRule(rule)
			continue
		}
		if requestRules[rule.HostPattern] == nil {
			rule.requests = new(requestTree)
			requestRules[rule.HostPattern] = rule
			list.firstRequestRule = cmp.Or(list.firstRequestRule, rule)
			list.addRule(rule)
		}
		requestRules[rule.HostPattern].requests.addRule(request, &rule.Entry, kind)
	}
	slices.Sort(list.prefixLengths)
	slices.Reverse(list.prefixLengths)
	return list, nil
}

func (l *hostList) addRule(rule *hostRule) {
	l.rules = append(l.rules, rule)
	switch {
	case rule.Prefix.IsValid():
		l.indexPrefix(rule.Prefix, rule)
	case rule.Name == "":
		l.wildcards = append(l.wildcards, rule)
	case rule.Name == "localhost" && !rule.Subdomains:
		bits := 32
		if l.kind == denylist {
			bits = 8
		}
		l.indexPrefix(netip.PrefixFrom(Loopback4, bits).Masked(), rule)
		l.indexPrefix(netip.PrefixFrom(netip.IPv6Loopback(), 128), rule)
	default:
		if l.firstNameRule == nil {
			l.firstNameRule = rule
		}
		if !rule.Subdomains {
			l.names[rule.Name] = append(l.names[rule.Name], rule)
		}
		if rule.Subdomains || l.kind == denylist {
			l.subdomains[rule.Name] = append(l.subdomains[rule.Name], rule)
		}
	}
}

func (l *hostList) indexPrefix(prefix netip.Prefix, rule *hostRule) {
	l.prefixes[prefix] = append(l.prefixes[prefix], rule)
	if !slices.Contains(l.prefixLengths, prefix.Bits()) {
		l.prefixLengths = append(l.prefixLengths, prefix.Bits())
	}
}

// ruleFilter selects among the rules that match a destination.
type ruleFilter func(*hostRule) bool

func acceptAny(*hostRule) bool { return true }

// matchPort returns the first of rules that matches dst.Port, or nil. A DNS query has no port: it matches
// an allowlist's rule for any port, and a denylist's rule only if that is for all ports.
func (l *hostList) matchPort(rules []*hostRule, dst Destination, accept ruleFilter) *hostRule {
	for _, rule := range rules {
		hasPort := rule.Port == 0 || rule.Port == dst.Port || (dst.Protocol == DNS && l.kind == allowlist)
		if hasPort && accept(rule) {
			return rule
		}
	}
	return nil
}

// matchName returns a name rule that matches dst, or nil. "*" is not a name rule.
func (l *hostList) matchName(dst Destination, accept ruleFilter) *hostRule {
	for _, name := range [...]string{dst.Name, dst.Full} {
		if rule := l.matchPort(l.names[name], dst, accept); rule != nil {
			return rule
		}
		for name != "" {
			_, name, _ = strings.Cut(name, ".")
			if rule := l.matchPort(l.subdomains[name], dst, accept); rule != nil {
				return rule
			}
		}
		// With the search domain corp.test, *.corp.test would otherwise allow evil.test as evil.test.corp.test.
		if l.kind == allowlist && strings.Contains(dst.Name, ".") {
			break
		}
	}
	return nil
}

// matchAddr returns the rule with the longest prefix that contains addr and that matches dst.Port, or nil.
func (l *hostList) matchAddr(addr netip.Addr, dst Destination, accept ruleFilter) *hostRule {
	for _, bits := range l.prefixLengths {
		if prefix, err := addr.Prefix(bits); err == nil {
			if rule := l.matchPort(l.prefixes[prefix], dst, accept); rule != nil {
				return rule
			}
		}
	}
	return nil
}

// match returns a rule that matches dst, or nil.
func (l *hostList) match(dst Destination) *hostRule { return l.findRule(dst, acceptAny) }

// findRule returns a rule that matches dst and that accept selects, or nil. It tries names, then addresses, then "*".
func (l *hostList) findRule(dst Destination, accept ruleFilter) *hostRule {
	if rule := l.matchName(dst, accept); rule != nil {
		return rule
	}
	if rule := l.matchAddr(dst.Addr, dst, accept); rule != nil {
		return rule
	}
	if l.kind == denylist {
		if rule := l.matchAddr(extractIPv4(dst.Addr), dst, accept); rule != nil {
			return rule
		}
	}
	return l.matchPort(l.wildcards, dst, accept)
}

// mayMatch reports whether dst could match once its name is resolved.
func (l *hostList) mayMatch(dst Destination) bool { return l.match(dst) != nil || len(l.prefixes) > 0 }
