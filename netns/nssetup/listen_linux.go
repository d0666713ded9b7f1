package nssetup

import (
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// listenBacklog is above any net.core.somaxconn, which caps it.
const listenBacklog = 1 << 16

// Listen brings loopback up and opens the sockets that the supervisor serves. The socket fds[i] has roles[i].
func Listen() (roles []Role, fds []int, err error) {
	if err := netlink.LinkSetUp(loopbackDevice); err != nil {
		return nil, nil, fmt.Errorf("bring up the sandbox's loopback: %w", err)
	}
	// On loopback, BBR's pacing only costs throughput.
	setSysctl("ipv4/tcp_congestion_control", "reno")
	setSysctl("ipv4/ping_group_range", fmt.Sprint(os.Getgid(), os.Getgid()))
	if os.Geteuid() == 0 {
		setSysctl("ipv4/ip_unprivileged_port_start", "0") // as on the host, root may listen on any port
	}
	sockets := []struct {
		role       Role
		socketType int
		addr       netip.Addr
		port       uint16
	}{
		{RoleProxy, unix.SOCK_STREAM, loopback4, ProxyPort},
		{RoleCapture, unix.SOCK_STREAM, loopback4, CapturePort},
		{RoleCapture, unix.SOCK_STREAM, loopback6, CapturePort},
		{RoleDNSStream, unix.SOCK_STREAM, loopback4, DNSPort},
		{RoleDNSStream, unix.SOCK_STREAM, loopback6, DNSPort},
		{RoleDNSPacket, unix.SOCK_DGRAM, loopback4, DNSPort},
		{RoleDNSPacket, unix.SOCK_DGRAM, loopback6, DNSPort},
		{RoleRejections4, unix.SOCK_RAW, netip.IPv4Unspecified(), 0},
		{RoleRejections6, unix.SOCK_RAW, netip.IPv6Unspecified(), 0},
	}
	for _, socket := range sockets {
		fd, err := openSocket(socket.socketType, netip.AddrPortFrom(socket.addr, socket.port))
		if socket.addr.Is6() && IsIPv6Unavailable(err) {
			continue
		}
		if err != nil {
			closeSockets(fds)
			return nil, nil, fmt.Errorf("open a socket on %s in the sandbox: %w", socket.addr, err)
		}
		roles = append(roles, socket.role)
		fds = append(fds, fd)
	}
	for role, family := range map[Role]int{RoleResets4: unix.AF_INET, RoleResets6: unix.AF_INET6} {
		fd, err := openResetSocket(family)
		if err == nil { // without it, only the report of a denied port is missing
			roles = append(roles, role)
			fds = append(fds, fd)
		}
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_NETFILTER)
	if err == nil { // without it, a denied connection is reset after its handshake
		roles = append(roles, RoleHandshakes)
		fds = append(fds, fd)
	}
	return roles, fds, nil
}

// IsIPv6Unavailable reports whether err, from opening an IPv6 socket, means that IPv6 is disabled.
func IsIPv6Unavailable(err error) bool {
	return errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EADDRNOTAVAIL)
}

func toSockaddr(address netip.AddrPort) (family int, sockaddr unix.Sockaddr) {
	if address.Addr().Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
}

// openSocket returns a non-blocking socket that is bound to address. A stream socket listens; a raw one is for ICMP.
func openSocket(socketType int, address netip.AddrPort) (int, error) {
	family, sockaddr := toSockaddr(address)
	protocol := 0
	if socketType == unix.SOCK_RAW {
		protocol = unix.IPPROTO_ICMP
		if family == unix.AF_INET6 {
			protocol = unix.IPPROTO_ICMPV6
		}
	}
	fd, err := unix.Socket(family, socketType|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, protocol)
	if err != nil {
		return -1, err
	}
	if socketType == unix.SOCK_STREAM {
		// The connections of a closed port forward must not prevent a command from binding the port.
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	}
	err = unix.Bind(fd, sockaddr)
	if err == nil && socketType == unix.SOCK_STREAM {
		err = unix.Listen(fd, listenBacklog)
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func closeSockets(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}

// setSysctl writes value to /proc/sys/net/name. It ignores errors: no sysctl that it sets is a restriction,
// and a container may mount them read-only.
func setSysctl(name, value string) {
	if fd, err := unix.Open("/proc/sys/net/"+name, unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.Write(fd, []byte(value))
		unix.Close(fd)
	}
}
