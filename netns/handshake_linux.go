package netns

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"syscall"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/netns/nssetup"
)

// Constants of linux/netfilter/nfnetlink_queue.h and linux/netfilter.h. go-nfqueue cannot use a socket that
// another process opened, and the supervisor cannot enter the sandbox's namespace.
const (
	messagePacket  = unix.NFNL_SUBSYS_QUEUE << 8
	messageVerdict = messagePacket + 1
	messageConfig  = messagePacket + 2

	attributePacketHeader  = 1
	attributeVerdictHeader = 2
	attributeMark          = 3
	attributePayload       = 10

	configCommand   = 1
	configParams    = 2
	configMaxLength = 3
	commandBind     = 1
	modeCopyPacket  = 2

	verdictDrop   = 0
	verdictAccept = 1
)

const (
	// copiedBytes covers an IP header with options and the start of the TCP header.
	copiedBytes = 128
	// maxHeldPackets bounds the kernel's queue. A further SYN is dropped, and its client sends it again.
	maxHeldPackets     = 16384
	receiveBufferBytes = 8 << 20
)

// HandshakeResult is the answer to a SYN.
type HandshakeResult int

// The results.
const (
	// RefuseHandshake makes connect fail with ECONNREFUSED.
	RefuseHandshake HandshakeResult = iota
	// CompleteHandshake passes the SYN to the capture socket.
	CompleteHandshake
	// IgnoreHandshake drops the SYN, as a silent host does.
	IgnoreHandshake
)

// handshakeQueue holds the SYN of each captured connection until its destination has been dialed.
// It enforces nothing: without it, the proxy accepts a connection first and then resets it.
type handshakeQueue struct {
	socket *os.File
	decide func(destination netip.AddrPort) HandshakeResult
	// held has the keys of the SYNs whose result is pending.
	held sync.Map
}

// synKey is equal for a SYN and its retransmissions.
type synKey struct {
	destination netip.AddrPort
	sourcePort  uint16
	sequence    uint32
}

// ServeHandshakes binds socket, which has the role nssetup.RoleHandshakes, and calls decide in a new goroutine for each
// connection attempt until socket is closed. It fails if the kernel has no nfnetlink_queue.
func ServeHandshakes(socket *os.File, decide func(netip.AddrPort) HandshakeResult) error {
	queue := &handshakeQueue{socket: socket, decide: decide}
	if err := queue.bind(); err != nil {
		return fmt.Errorf("bind the netfilter queue: %w", err)
	}
	go queue.readPackets()
	return nil
}

func (q *handshakeQueue) bind() error {
	raw, _ := q.socket.SyscallConn() // fails only for a nil file
	_ = raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, receiveBufferBytes) // the host may cap it
	})
	err := q.sendMessage(messageConfig, unix.NLM_F_ACK,
		nl.NewRtAttr(configCommand, []byte{commandBind, 0, 0, unix.AF_UNSPEC}),
		nl.NewRtAttr(configParams, append(nl.BEUint32Attr(copiedBytes), modeCopyPacket)),
		nl.NewRtAttr(configMaxLength, nl.BEUint32Attr(maxHeldPackets)))
	if err != nil {
		return err
	}
	messages, err := q.receiveMessages(make([]byte, os.Getpagesize()))
	if err != nil {
		return err
	}
	if len(messages) == 0 || messages[0].Header.Type != unix.NLMSG_ERROR {
		return errors.New("the reply is not an acknowledgement")
	}
	if code := int32(binary.NativeEndian.Uint32(messages[0].Data)); code != 0 {
		return unix.Errno(-code)
	}
	return nil
}

func (q *handshakeQueue) sendMessage(messageType, flags int, attributes ...*nl.RtAttr) error {
	request := nl.NewNetlinkRequest(messageType, flags)
	request.AddData(&nl.Nfgenmsg{Version: unix.NFNETLINK_V0, ResId: nssetup.HandshakeQueueNumber})
	for _, attribute := range attributes {
		request.AddData(attribute)
	}
	_, err := q.socket.Write(request.Serialize())
	return err
}

func (q *handshakeQueue) receiveMessages(buffer []byte) ([]syscall.NetlinkMessage, error) {
	length, err := q.socket.Read(buffer)
	if err != nil {
		return nil, err
	}
	return syscall.ParseNetlinkMessage(padToAlignment(buffer[:length]))
}

// padToAlignment appends the padding that the netlink parsers require. The kernel omits it after the payload
// attribute, whose length is arbitrary if the SYN has data (TCP Fast Open).
func padToAlignment(encoded []byte) []byte {
	return append(encoded, make([]byte, -len(encoded)&(unix.NLMSG_ALIGNTO-1))...)
}

// readPackets runs until the socket is closed.
func (q *handshakeQueue) readPackets() {
	buffer := make([]byte, os.Getpagesize())
	for {
		messages, err := q.receiveMessages(buffer)
		if err != nil && !errors.Is(err, unix.ENOBUFS) { // after an overflow, the clients retransmit
			return
		}
		for _, message := range messages {
			if message.Header.Type == messagePacket {
				q.handlePacket(message.Data[nl.SizeofNfgenmsg:])
			}
		}
	}
}

func (q *handshakeQueue) handlePacket(encodedAttributes []byte) {
	attributes, _ := nl.ParseRouteAttrAsMap(padToAlignment(encodedAttributes)) // the kernel writes valid attributes
	header := attributes[attributePacketHeader].Value
	if len(header) < 4 {
		return
	}
	packetID := binary.BigEndian.Uint32(header)
	key, isParsed := parseSYN(attributes[attributePayload].Value)
	if !isParsed {
		q.sendVerdict(packetID, CompleteHandshake)
		return
	}
	if _, isRetransmission := q.held.LoadOrStore(key, nil); isRetransmission {
		q.sendVerdict(packetID, IgnoreHandshake)
		return
	}
	go func() {
		defer q.held.Delete(key)
		q.sendVerdict(packetID, q.decide(key.destination))
	}()
}

func (q *handshakeQueue) sendVerdict(packetID uint32, result HandshakeResult) {
	verdict := uint32(verdictAccept)
	if result == IgnoreHandshake {
		verdict = verdictDrop
	}
	header := binary.BigEndian.AppendUint32(nl.BEUint32Attr(verdict), packetID)
	attributes := []*nl.RtAttr{nl.NewRtAttr(attributeVerdictHeader, header)}
	if result == RefuseHandshake {
		attributes = append(attributes, nl.NewRtAttr(attributeMark, nl.BEUint32Attr(nssetup.RefusalMark)))
	}
	_ = q.sendMessage(messageVerdict, 0, attributes...) // it fails only after the sandbox has ended
}

// parseSYN reports false for a truncated packet, and for one with an IPv6 extension header.
func parseSYN(packet []byte) (synKey, bool) {
	const tcpPrefixBytes = 8 // both ports and the sequence number
	var addr netip.Addr
	var segment []byte
	switch {
	case len(packet) >= ipv4.HeaderLen && packet[0]>>4 == ipv4.Version:
		addr = netip.AddrFrom4([4]byte(packet[16:]))
		segment = packet[min(len(packet), int(packet[0]&0x0f)*4):]
	case len(packet) >= ipv6.HeaderLen && packet[6] == unix.IPPROTO_TCP:
		addr = netip.AddrFrom16([16]byte(packet[24:]))
		segment = packet[ipv6.HeaderLen:]
	}
	if len(segment) < tcpPrefixBytes {
		return synKey{}, false
	}
	return synKey{
		destination: netip.AddrPortFrom(addr, binary.BigEndian.Uint16(segment[2:])),
		sourcePort:  binary.BigEndian.Uint16(segment),
		sequence:    binary.BigEndian.Uint32(segment[4:]),
	}, true
}
