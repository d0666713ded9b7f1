package nssetup

import (
	"errors"
	"net/netip"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

// isApplicationPacket reports whether packet is TCP, UDP or ping, and not the kernel's own
// router solicitation or multicast report.
func isApplicationPacket(packet []byte) bool {
	if len(packet) <= ipv4.HeaderLen {
		return false
	}
	if packet[0]>>4 == ipv4.Version {
		return packet[9] != unix.IPPROTO_IGMP
	}
	if len(packet) <= ipv6.HeaderLen {
		return false
	}
	if packet[6] == unix.IPPROTO_ICMPV6 {
		return ipv6.ICMPType(packet[ipv6.HeaderLen]) == ipv6.ICMPTypeEchoRequest
	}
	return packet[6] != unix.IPPROTO_HOPOPTS
}

// parseAddresses returns the addresses of a packet for which isApplicationPacket is true.
func parseAddresses(packet []byte) (source, destination netip.Addr) {
	if packet[0]>>4 == ipv4.Version {
		return netip.AddrFrom4([4]byte(packet[12:])), netip.AddrFrom4([4]byte(packet[16:]))
	}
	return netip.AddrFrom16([16]byte(packet[8:])), netip.AddrFrom16([16]byte(packet[24:]))
}

// resendPackets passes IP packets through routing and the OUTPUT chains again. The firewall
// itself answers one that it rejects.
func resendPackets(packets [][]byte) {
	for _, packet := range packets {
		_, destination := parseAddresses(packet)
		err := sendRaw(unix.IPPROTO_RAW, destination, packet)
		if errors.Is(err, unix.ENETUNREACH) {
			sendUnreachable(packet)
		}
	}
}

// sendUnreachable makes the socket that sent packet fail now, and not after its own timeout.
func sendUnreachable(packet []byte) {
	const maxQuotedBytes = 128
	source, _ := parseAddresses(packet)
	// Of the codes, only "port unreachable" is a hard error for both TCP and UDP.
	message := icmp.Message{Type: ipv4.ICMPTypeDestinationUnreachable, Code: 3}
	if source.Is6() {
		message = icmp.Message{Type: ipv6.ICMPTypeDestinationUnreachable, Code: 4}
	}
	message.Body = &icmp.DstUnreach{Data: packet[:min(len(packet), maxQuotedBytes)]}
	data, err := message.Marshal(nil)
	if err == nil {
		_ = sendRaw(message.Type.Protocol(), source, data) // the socket's timeout still applies
	}
}

func sendRaw(protocol int, destination netip.Addr, data []byte) error {
	family, address := toSockaddr(netip.AddrPortFrom(destination, 0))
	fd, err := unix.Socket(family, unix.SOCK_RAW|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Sendto(fd, data, unix.MSG_DONTWAIT, address)
}
