package nssetup

import (
	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// attachResetFilter makes a raw TCP socket receive only the header of a segment that refuses a connection:
// a reset with sequence number 0 (RFC 9293, 3.10.7.1).
func attachResetFilter(fd, family int) error {
	const (
		sequenceOffset = 4
		flagsOffset    = 13
		resetFlag      = 0x04
		capturedBytes  = 64
	)
	// An IPv4 raw socket sees the IP header too. The kernel's own resets have no IP options.
	var start uint32
	if family == unix.AF_INET {
		start = ipv4.HeaderLen
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: start + flagsOffset},
		{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: resetFlag, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: start + sequenceOffset},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: 0, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: capturedBytes},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program)
}

// openResetSocket returns a socket that receives a copy of each refusal of a TCP connection.
func openResetSocket(family int) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.IPPROTO_TCP)
	if err != nil {
		return -1, err
	}
	if err := attachResetFilter(fd, family); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}
