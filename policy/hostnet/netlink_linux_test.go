package hostnet

import (
	"net"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

func TestIsOnLinkRoute(t *testing.T) {
	unicast := netlink.Route{Type: unix.RTN_UNICAST, LinkIndex: 2}
	viaGateway := netlink.Route{Type: unix.RTN_UNICAST, LinkIndex: 2, Gw: net.IPv4(10, 0, 0, 1)}
	toPeer := netlink.Route{Type: unix.RTN_UNICAST, LinkIndex: 2, Protocol: unix.RTPROT_KERNEL}
	cases := []struct {
		name               string
		route              netlink.Route
		isTunnel, expected bool
	}{
		{"neighbour", unicast, false, true},
		{"gateway", viaGateway, false, false},
		{"through a tunnel", unicast, true, false},
		{"tunnel peer", toPeer, true, true},
		{"local range", netlink.Route{Type: unix.RTN_LOCAL, LinkIndex: 1}, false, true},
		{"unreachable", netlink.Route{Type: unix.RTN_UNREACHABLE, LinkIndex: 1}, false, false},
		{"multipath", netlink.Route{Type: unix.RTN_UNICAST}, false, false},
	}
	for _, c := range cases {
		if actual := isOnLinkRoute(c.route, c.isTunnel); actual != c.expected {
			t.Errorf("%s: isOnLinkRoute = %t, expected %t", c.name, actual, c.expected)
		}
	}
}
