package hostnet

import (
	"errors"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// minOnLinkBits excludes the very short prefixes with which VPNs and transparent proxies replace the default route.
const minOnLinkBits = 8

// readOnLinkPrefixes returns the destinations of the routes, in any table, that reach this host or a neighbour.
func readOnLinkPrefixes() ([]netip.Prefix, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	tunnels := map[int]bool{}
	for _, device := range interfaces {
		tunnels[device.Index] = device.Flags&net.FlagPointToPoint != 0
	}
	var onLink []netip.Prefix
	collect := func(route netlink.Route) bool {
		prefix, err := netip.ParsePrefix(route.Dst.String())
		if err == nil && prefix.Bits() >= minOnLinkBits && isOnLinkRoute(route, tunnels[route.LinkIndex]) {
			onLink = append(onLink, prefix)
		}
		return true
	}
	allTables := &netlink.Route{Table: unix.RT_TABLE_UNSPEC}
	for range maxReadAttempts {
		err = netlink.RouteListFilteredIter(netlink.FAMILY_ALL, allTables, netlink.RT_FILTER_TABLE, collect)
		if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return onLink, err
}

func isOnLinkRoute(route netlink.Route, isTunnel bool) bool {
	if route.Type == unix.RTN_LOCAL {
		return true
	}
	if route.Type != unix.RTN_UNICAST || route.LinkIndex == 0 || route.Gw != nil || route.Via != nil {
		return false
	}
	// No route through a tunnel has a gateway, also to the internet. The kernel adds the one to the tunnel's peer.
	return !isTunnel || route.Protocol == unix.RTPROT_KERNEL
}

// changeSubscription is a netlink socket that receives address and route changes. The kernel queues a
// notification before the call that made the change returns, so reading it on demand leaves no delay.
type changeSubscription struct{ fd int }

// subscribeToChanges returns nil if the socket cannot be opened.
func subscribeToChanges() *changeSubscription {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return nil
	}
	// A link that goes down loses its IPv4 routes without a route notification.
	const groups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR |
		unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV6_ROUTE
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		unix.Close(fd)
		return nil
	}
	return &changeSubscription{fd: fd}
}

// drain discards the queued notifications, and reports whether there was one or one was lost.
func (s *changeSubscription) drain() (changed bool) {
	var truncated [1]byte
	for {
		_, err := unix.Read(s.fd, truncated[:])
		if errors.Is(err, unix.EAGAIN) {
			return changed
		}
		if err != nil && !errors.Is(err, unix.ENOBUFS) {
			return true
		}
		changed = true
	}
}

func (s *changeSubscription) close() { unix.Close(s.fd) }
