package nssetup

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Priorities of the default routes. The route with the lowest number is used.
const (
	tapPriority = iota + 1
	queuePriority
	loopbackPriority
)

// loopbackDevice is the first interface of every network namespace.
var loopbackDevice = &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1, Name: "lo"}}

// addLoopbackRoutes adds the default routes that remain without slirp4netns. A TCP connection
// needs some route before iptables can redirect it.
func addLoopbackRoutes(config Config) error {
	for _, family := range config.Families {
		route := &netlink.Route{Priority: loopbackPriority}
		if family.Addr.Is4() && !config.HasSlirp {
			// On loopback the kernel sends an ICMP error from the packet's destination address,
			// and only if that address is local. Rejections would otherwise not be reported.
			route.Type = unix.RTN_LOCAL
			route.Scope = netlink.SCOPE_HOST
			route.Src = family.Addr.AsSlice()
		}
		if err := addDefaultRoute(loopbackDevice, family.Addr, route); err != nil {
			return err
		}
	}
	return nil
}

// configureTap brings TapDevice up, and routes families through it.
func configureTap(families []Family) error {
	tap, err := netlink.LinkByName(TapDevice)
	if err != nil {
		return fmt.Errorf("%w: find %s: %w", ErrSlirp, TapDevice, err)
	}
	setSysctl("ipv6/conf/"+TapDevice+"/accept_ra", "0")
	setSysctl("ipv6/conf/"+TapDevice+"/accept_dad", "0")
	if err := errors.Join(netlink.LinkSetMTU(tap, MTU), netlink.LinkSetUp(tap)); err != nil {
		return fmt.Errorf("bring up %s: %w", TapDevice, err)
	}
	for _, family := range families {
		route := &netlink.Route{Priority: tapPriority, Gw: family.Gateway.AsSlice(), Flags: int(netlink.FLAG_ONLINK)}
		if err := addDefaultRoute(tap, family.Addr, route); err != nil {
			return err
		}
	}
	return nil
}

// addDefaultRoute assigns addr to device, and adds route as a default route through it.
func addDefaultRoute(device netlink.Link, addr netip.Addr, route *netlink.Route) error {
	route.LinkIndex = device.Attrs().Index
	route.Dst = newDefaultPrefix(addr)
	err := netlink.AddrReplace(device, &netlink.Addr{IPNet: newHostPrefix(addr), Flags: unix.IFA_F_NODAD})
	if err == nil && addr.Is6() && device == loopbackDevice {
		// The kernel adds this route later, from a work queue, and until then replies to addr are lost.
		err = netlink.RouteReplace(&netlink.Route{
			LinkIndex: route.LinkIndex,
			Table:     unix.RT_TABLE_LOCAL,
			Type:      unix.RTN_LOCAL,
			Dst:       newHostPrefix(addr),
		})
	}
	if err == nil {
		err = netlink.RouteReplace(route)
	}
	if err != nil {
		return fmt.Errorf("route %s through %s: %w", addr, device.Attrs().Name, err)
	}
	return nil
}

func newHostPrefix(addr netip.Addr) *net.IPNet {
	return &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(addr.BitLen(), addr.BitLen())}
}

func newDefaultPrefix(addr netip.Addr) *net.IPNet {
	return &net.IPNet{IP: make(net.IP, addr.BitLen()/8), Mask: net.CIDRMask(0, addr.BitLen())}
}
