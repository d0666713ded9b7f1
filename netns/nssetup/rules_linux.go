package nssetup

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	filterTable = "filter"
	natTable    = "nat"
	outputChain = "OUTPUT"
	// datagramChain has the RETURN rules of Family.Denied, then the ACCEPT rules of Family.Allowed.
	// A packet that it does not accept reaches the final REJECT of outputChain.
	datagramChain = "DATAGRAM"

	acceptTarget = "ACCEPT"
	returnTarget = "RETURN"
)

// formatRules returns the input of iptables-restore. Only addresses and numbers go into it, never text from settings.
func formatRules(family Family) string {
	loopbackRange := "127.0.0.0/8"
	icmpProtocol := "icmp"
	rejectType := "icmp-admin-prohibited"
	if family.Addr.Is6() {
		loopbackRange = "::1"
		icmpProtocol = "ipv6-icmp"
		rejectType = "icmp6-adm-prohibited"
	}
	var text strings.Builder
	writeLine := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }

	if family.QueuesHandshakes {
		writeLine("*mangle")
		writeLine("-A OUTPUT -d %s,%s -j RETURN", loopbackRange, family.Addr)
		writeLine("-A OUTPUT -p tcp --dport 53 -j RETURN")
		writeLine("-A OUTPUT -p tcp --syn -j NFQUEUE --queue-num %d --queue-bypass", HandshakeQueueNumber)
		writeLine("COMMIT")
	}
	writeLine("*nat")
	if family.QueuesHandshakes {
		writeLine("-A OUTPUT -m mark --mark %d -j RETURN", RefusalMark)
	}
	writeLine("-A OUTPUT -p udp --dport 53 -j REDIRECT --to-ports %d", DNSPort)
	writeLine("-A OUTPUT -p tcp --dport 53 -j REDIRECT --to-ports %d", DNSPort)
	// No rule negates an address, because go-iptables cannot parse the counters of one that does.
	writeLine("-A OUTPUT -d %s,%s -j RETURN", loopbackRange, family.Addr)
	writeLine("-A OUTPUT -p tcp -j REDIRECT --to-ports %d", CapturePort)
	writeLine("COMMIT")

	writeLine("*filter")
	writeLine(":%s - [0:0]", datagramChain)
	if family.QueuesHandshakes {
		writeLine("-A OUTPUT -p tcp -m mark --mark %d -j REJECT --reject-with tcp-reset", RefusalMark)
	}
	// A redirected packet still has its original output interface here, so this rule matches on addresses.
	writeLine("-A OUTPUT -d %s,%s -j ACCEPT", loopbackRange, family.Addr)
	// A queued packet traverses this chain again when it is resent.
	writeLine("-A OUTPUT -o %s -j ACCEPT", queueDeviceName)
	if family.Addr.Is6() {
		writeLine("-A OUTPUT -p ipv6-icmp --icmpv6-type neighbour-solicitation -j ACCEPT")
		writeLine("-A OUTPUT -p ipv6-icmp --icmpv6-type neighbour-advertisement -j ACCEPT")
	}
	writeLine("-A OUTPUT -p udp -j %s", datagramChain)
	writeLine("-A OUTPUT -p %s -j %s", icmpProtocol, datagramChain)
	// This rule is only for its counter. The next also counts the kernel's router solicitations and multicast reports.
	writeLine("-A OUTPUT -p udp -j REJECT --reject-with %s", rejectType)
	// This rule replaces a chain policy, because setting one blocks for 15 ms in the kernel.
	writeLine("-A OUTPUT -j REJECT --reject-with %s", rejectType)
	for _, denied := range family.Denied {
		writeLine("-A %s %s", datagramChain, strings.Join(denied.formatRuleSpec(returnTarget), " "))
	}
	for _, allowed := range family.Allowed {
		writeLine("-A %s %s", datagramChain, strings.Join(allowed.formatRuleSpec(acceptTarget), " "))
	}
	writeLine("COMMIT")
	return text.String()
}

// formatRuleSpec returns the iptables arguments of a rule that sends the packets in r to target.
func (r DatagramRange) formatRuleSpec(target string) []string {
	var spec []string
	if r.Port != 0 {
		spec = []string{"-p", "udp", "--dport", strconv.Itoa(int(r.Port))}
	}
	return append(spec, "-m", "iprange", "--dst-range", r.From.String()+"-"+r.To.String(), "-j", target)
}
