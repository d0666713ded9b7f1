package upstream

import (
	"net/netip"
	"testing"

	"github.com/sluice/sluice/policy/netrule"
)

func TestEncodeSOCKS4Request(t *testing.T) {
	const byAddress = "\x04\x01\x01\xbb\xc0\x00\x02\x01me\x00"
	const byHost = "\x04\x01\x01\xbb\x00\x00\x00\x01me\x00"
	address := netip.MustParseAddr("192.0.2.1")
	for _, c := range []struct {
		scheme   netrule.Scheme
		to       netrule.Destination
		expected string
	}{
		{netrule.SchemeSOCKS4, netrule.Destination{Name: "a.test", Addr: address}, byAddress},
		{netrule.SchemeSOCKS4, netrule.Destination{Name: "a.test"}, byHost + "a.test\x00"},
		{netrule.SchemeSOCKS4A, netrule.Destination{Name: "a.test", Addr: address}, byHost + "a.test\x00"},
		{netrule.SchemeSOCKS4A, netrule.Destination{Addr: address}, byAddress},
		{netrule.SchemeSOCKS4A, netrule.Destination{Addr: netip.IPv6Loopback()}, byHost + "::1\x00"},
	} {
		c.to.Port = 443
		if actual := string(encodeSOCKS4Request(c.scheme, "me", c.to)); actual != c.expected {
			t.Errorf("%s to %s: request %q, expected %q", c.scheme, c.to, actual, c.expected)
		}
	}
}

func TestCheckSOCKS4Reply(t *testing.T) {
	for reply, expectedOK := range map[[socks4ReplyLength]byte]bool{
		{0, 90}: true, {0, 91}: false, {0, 93}: false, {5, 90}: false,
	} {
		if err := checkSOCKS4Reply(netrule.Hop{}, reply); (err == nil) != expectedOK {
			t.Errorf("reply %v: error %v, expected success: %t", reply, err, expectedOK)
		}
	}
}
