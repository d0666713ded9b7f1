package nssetup

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/netns/internal/nstest"
)

// otherNamespace is the ID of no real namespace.
const otherNamespace = "NS(0:0)"

var must = nstest.Must

// parseRange parses FROM-TO, or a single address.
func parseRange(text string, port uint16) DatagramRange {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	return DatagramRange{From: netip.MustParseAddr(from), To: netip.MustParseAddr(to), Port: port}
}

func newFamily4(restorePath string) Family {
	return Family{
		RestorePath: restorePath,
		Addr:        netip.MustParseAddr("192.0.0.100"),
		Gateway:     netip.MustParseAddr("192.0.0.2"),
		Allowed:     []DatagramRange{parseRange("203.0.113.0-203.0.113.127", 0), parseRange("198.51.100.1", 7)},
		Denied:      []DatagramRange{parseRange("203.0.113.5", 9)},
	}
}

func newFamily6(restorePath string) Family {
	return Family{
		RestorePath: restorePath,
		Addr:        netip.MustParseAddr("fd51:1ce:0:1::100"),
		Gateway:     netip.MustParseAddr("fe80::2"),
		Allowed:     []DatagramRange{parseRange("2001:db8::-2001:db8::ff", 0)},
	}
}

func newConfig(families ...Family) Config {
	return Config{SupervisorNamespace: otherNamespace, Families: families}
}

// runInNamespace calls test in a new network namespace whose loopback is up.
func runInNamespace(t *testing.T, test func()) {
	t.Helper()
	nstest.Run(t, 0, func() {
		must(t, netlink.LinkSetUp(loopbackDevice))
		test()
	})
}

// sendDatagram sends one UDP datagram. The firewall's rejection is EPERM.
func sendDatagram(destination string) error {
	family, sockaddr := toSockaddr(netip.MustParseAddrPort(destination))
	fd, err := unix.Socket(family, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Sendto(fd, []byte("x"), 0, sockaddr)
}

// checkDatagrams sends to each destination, and compares whether the firewall accepts it.
func checkDatagrams(t *testing.T, expectedByDestination map[string]bool) {
	t.Helper()
	for destination, expected := range expectedByDestination {
		err := sendDatagram(destination)
		if (expected && err != nil) || (!expected && !errors.Is(err, unix.EPERM)) {
			t.Errorf("send to %s: error %v, expected accepted = %t", destination, err, expected)
		}
	}
}

func countDefaultRoutes(t *testing.T) int {
	t.Helper()
	allTables := &netlink.Route{Table: unix.RT_TABLE_UNSPEC}
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, allTables, netlink.RT_FILTER_TABLE)
	must(t, err)
	routeCount := 0
	for _, route := range routes {
		if route.Dst.String() == "0.0.0.0/0" {
			routeCount++
		}
	}
	return routeCount
}
