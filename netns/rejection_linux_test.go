package netns

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/policy/netrule"
)

var (
	quotedUDP4  = []byte{0x45, 9: unix.IPPROTO_UDP, 16: 203, 0, 113, 10, 22: 0x1b, 0x5f}
	quotedPing6 = []byte{0x60, 6: unix.IPPROTO_ICMPV6, 24: 0x20, 0x01, 0x0d, 0xb8, 39: 1, 43: 0}
)

func newICMPv4Packet(messageType, code byte, quote []byte) []byte {
	return slices.Concat(make([]byte, 20), []byte{messageType, code, 7: 0}, quote)
}

func newICMPv6Packet(messageType, code byte, quote []byte) []byte {
	return slices.Concat([]byte{messageType, code, 7: 0}, quote)
}

func TestParseRejection(t *testing.T) {
	cases := []struct {
		name     string
		packet   []byte
		isIPv6   bool
		expected string
	}{
		{"IPv4 UDP", newICMPv4Packet(3, 13, quotedUDP4), false, "udp 203.0.113.10:7007"},
		{"port unreachable", newICMPv4Packet(3, 3, quotedUDP4), false, ""},
		{"echo reply", newICMPv4Packet(0, 13, quotedUDP4), false, ""},
		{"truncated ports", newICMPv4Packet(3, 13, quotedUDP4[:23]), false, ""},
		{"header length 0", newICMPv4Packet(3, 13, []byte{0x40, 27: 0}), false, ""},
		{"header length past the end", newICMPv4Packet(3, 13, []byte{0x4f, 9: unix.IPPROTO_UDP, 27: 0}), false, ""},
		{"IPv6 ping", newICMPv6Packet(1, 1, quotedPing6), true, "ping 2001:db8::1"},
		{"no route", newICMPv6Packet(1, 0, quotedPing6), true, ""},
		{"empty", nil, true, ""},
	}
	for _, c := range cases {
		actual := ""
		if destination, ok := parseRejection(c.packet, c.isIPv6); ok {
			actual = string(destination.Protocol) + " " + destination.String()
		}
		if actual != c.expected {
			t.Errorf("%s: parsed %q, expected %q", c.name, actual, c.expected)
		}
	}
}

// A command can make the firewall quote any datagram.
func FuzzParseRejection(f *testing.F) {
	f.Add(newICMPv4Packet(3, 13, quotedUDP4), false)
	f.Add(newICMPv6Packet(1, 1, quotedPing6), true)
	f.Fuzz(func(t *testing.T, packet []byte, isIPv6 bool) {
		destination, ok := parseRejection(packet, isIPv6)
		isDatagram := destination.Protocol == netrule.UDP || destination.Protocol == netrule.Ping
		if ok && (!isDatagram || !destination.Addr.IsValid() || destination.Addr.Is6() != isIPv6) {
			t.Errorf("parsed %+v, expected UDP or ping with isIPv6 = %t", destination, isIPv6)
		}
	})
}
