package netns

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// OriginalDestination returns the destination that conn had before iptables redirected it.
func OriginalDestination(conn *net.TCPConn) (netip.AddrPort, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return netip.AddrPort{}, err
	}
	// Both families use the same option number, and return a sockaddr with the port at the same offset.
	const portOffset = 2
	var sockaddr [unix.SizeofSockaddrInet6]byte
	level := unix.SOL_IP
	addrBytes := sockaddr[4:8] // sin_addr
	if conn.LocalAddr().(*net.TCPAddr).IP.To4() == nil {
		level = unix.SOL_IPV6
		addrBytes = sockaddr[8:24] // sin6_addr
	}
	var errno unix.Errno
	size := uint32(len(sockaddr))
	err = raw.Control(func(fd uintptr) {
		_, _, errno = unix.RawSyscall6(unix.SYS_GETSOCKOPT, fd, uintptr(level), unix.SO_ORIGINAL_DST,
			uintptr(unsafe.Pointer(&sockaddr)), uintptr(unsafe.Pointer(&size)), 0)
	})
	if err == nil && errno != 0 {
		err = os.NewSyscallError("getsockopt", errno)
	}
	addr, _ := netip.AddrFromSlice(addrBytes)
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(sockaddr[portOffset:])), err
}
