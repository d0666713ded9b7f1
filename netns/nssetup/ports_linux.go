package nssetup

import (
	"encoding/binary"
	"net/netip"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

var (
	loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	loopback6 = netip.IPv6Loopback()
)

// ListLoopbackPorts returns the TCP ports that accept connections on the calling process's loopback addresses.
// It builds the sock_diag(7) request itself, because the netlink library would also dump every connection.
func ListLoopbackPorts() []uint16 {
	const (
		listenState  = 10 // TCP_LISTEN
		requestBytes = 56 // struct inet_diag_req_v2
		statesOffset = 4
		portOffset   = 4 // in struct inet_diag_msg
		addrOffset   = 8
	)
	var ports []uint16
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		query := make([]byte, requestBytes)
		query[0] = family
		query[1] = unix.IPPROTO_TCP
		binary.NativeEndian.PutUint32(query[statesOffset:], 1<<listenState)
		request := nl.NewNetlinkRequest(nl.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP)
		request.AddRawData(query)
		// After an error, the ports that are not listed are not forwarded.
		messages, _ := request.Execute(unix.NETLINK_SOCK_DIAG, nl.SOCK_DIAG_BY_FAMILY)
		for _, message := range messages {
			addr := netip.AddrFrom16([16]byte(message[addrOffset:])).Unmap()
			if family == unix.AF_INET {
				addr = netip.AddrFrom4([4]byte(message[addrOffset:]))
			}
			if addr.IsUnspecified() || addr == loopback4 || addr == loopback6 {
				ports = append(ports, binary.BigEndian.Uint16(message[portOffset:]))
			}
		}
	}
	return ports
}

// ListenLoopback listens on port at both loopback addresses. It returns nil if either is in use.
func ListenLoopback(port uint16) []int {
	var fds []int
	for _, addr := range []netip.Addr{loopback4, loopback6} {
		fd, err := openSocket(unix.SOCK_STREAM, netip.AddrPortFrom(addr, port))
		if err == nil {
			fds = append(fds, fd)
		} else if !IsIPv6Unavailable(err) {
			closeSockets(fds)
			return nil
		}
	}
	return fds
}

// DialLoopback connects to port at either loopback address. It returns one socket or none.
func DialLoopback(port uint16) []int {
	for _, addr := range []netip.Addr{loopback4, loopback6} {
		family, sockaddr := toSockaddr(netip.AddrPortFrom(addr, port))
		fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			continue
		}
		if unix.Connect(fd, sockaddr) == nil {
			return []int{fd}
		}
		unix.Close(fd)
	}
	return nil
}
