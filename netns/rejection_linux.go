package netns

import (
	"encoding/binary"
	"net/netip"
	"os"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/policy/netrule"
)

// The "administratively prohibited" codes of Destination Unreachable (RFC 1812 5.2.7.1, RFC 4443 3.1).
const (
	prohibitedCode4 = 13
	prohibitedCode6 = 1
)

// WatchRejections reports the destination of each datagram that the firewall rejects. The firewall replies with an
// ICMP error that quotes the datagram, and socket, of nssetup.RoleRejections4 or RoleRejections6, receives a copy.
func WatchRejections(socket *os.File, isIPv6 bool, report func(netrule.Destination)) *PacketWatcher {
	return watchPackets(socket, func(packet []byte, _ unix.Sockaddr) {
		if destination, ok := parseRejection(packet, isIPv6); ok {
			report(destination)
		}
	})
}

// parseRejection returns the destination of the UDP or ICMP datagram that packet rejects.
func parseRejection(packet []byte, isIPv6 bool) (netrule.Destination, bool) {
	parseQuote := parseQuotedPacket4
	if isIPv6 {
		parseQuote = parseQuotedPacket6
	}
	quoted, ok := parseQuote(packet)
	const portsBytes = 4 // the source port, then the destination port
	switch {
	case !ok:
	case quoted.protocol == unix.IPPROTO_UDP && len(quoted.payload) >= portsBytes:
		port := binary.BigEndian.Uint16(quoted.payload[2:])
		return netrule.Destination{Protocol: netrule.UDP, Addr: quoted.destination, Port: port}, true
	case quoted.protocol == unix.IPPROTO_ICMP || quoted.protocol == unix.IPPROTO_ICMPV6:
		return netrule.Destination{Protocol: netrule.Ping, Addr: quoted.destination}, true
	}
	return netrule.Destination{}, false
}

// quotedPacket is the start of the IP packet that caused an ICMP error.
type quotedPacket struct {
	protocol    int
	destination netip.Addr
	payload     []byte
}

func parseQuotedPacket4(packet []byte) (quotedPacket, bool) {
	// A raw IPv4 socket also receives the IP header of the error, which has no options.
	quote := extractQuote(unix.IPPROTO_ICMP, prohibitedCode4, packet[min(len(packet), ipv4.HeaderLen):])
	header, err := icmp.ParseIPv4Header(quote)
	if err != nil {
		return quotedPacket{}, false
	}
	destination, ok := netip.AddrFromSlice(header.Dst.To4())
	return quotedPacket{header.Protocol, destination, quote[header.Len:]}, ok
}

func parseQuotedPacket6(packet []byte) (quotedPacket, bool) {
	quote := extractQuote(unix.IPPROTO_ICMPV6, prohibitedCode6, packet)
	header, err := ipv6.ParseHeader(quote)
	if err != nil {
		return quotedPacket{}, false
	}
	destination, ok := netip.AddrFromSlice(header.Dst)
	return quotedPacket{header.NextHeader, destination, quote[ipv6.HeaderLen:]}, ok
}

// extractQuote returns the packet quoted in data if that is a Destination Unreachable message with code, or nil.
func extractQuote(protocol, code int, data []byte) []byte {
	// The socket also receives every ping reply. Checking the type first avoids parsing those.
	unreachableType := byte(ipv4.ICMPTypeDestinationUnreachable)
	if protocol == unix.IPPROTO_ICMPV6 {
		unreachableType = byte(ipv6.ICMPTypeDestinationUnreachable)
	}
	if len(data) == 0 || data[0] != unreachableType {
		return nil
	}
	message, err := icmp.ParseMessage(protocol, data)
	if err != nil || message.Code != code {
		return nil
	}
	if body, ok := message.Body.(*icmp.DstUnreach); ok {
		return body.Data
	}
	return nil
}
