package netns

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/netns/nssetup"
)

var (
	synDestination4 = netip.MustParseAddrPort("203.0.113.1:443")
	synDestination6 = netip.MustParseAddrPort("[2001:db8::1]:80")
)

// fakeKernel is the kernel's end of a queue's socket.
type fakeKernel struct {
	t      *testing.T
	socket *os.File
}

type packetVerdict struct{ packetID, verdict, mark uint32 }

// startQueue answers the queue's configuration with errno, and returns the result of ServeHandshakes.
func startQueue(t *testing.T, errno unix.Errno, decide func(netip.AddrPort) HandshakeResult) (*fakeKernel, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	kernel := &fakeKernel{t: t, socket: os.NewFile(uintptr(fds[0]), "kernel")}
	socket := os.NewFile(uintptr(fds[1]), "queue")
	t.Cleanup(func() { _ = errors.Join(socket.Close(), kernel.socket.Close()) })
	kernel.sendMessage(unix.NLMSG_ERROR, nl.Uint32Attr(-uint32(errno)))
	err = ServeHandshakes(socket, decide)
	kernel.receiveAttributes()
	return kernel, err
}

func (k *fakeKernel) sendMessage(messageType int, data []byte) {
	request := nl.NewNetlinkRequest(messageType, 0)
	request.AddRawData(data)
	if _, err := k.socket.Write(request.Serialize()); err != nil {
		k.t.Fatal(err)
	}
}

// sendPacket leaves the payload attribute unpadded, as nfnetlink_queue does.
func (k *fakeKernel) sendPacket(packetID uint32, packet []byte) {
	k.sendMessage(messagePacket, slices.Concat(
		make([]byte, nl.SizeofNfgenmsg),
		nl.NewRtAttr(attributePacketHeader, nl.BEUint32Attr(packetID)).Serialize(),
		nl.NewRtAttr(attributePayload, packet).Serialize()[:unix.SizeofRtAttr+len(packet)],
	))
}

func (k *fakeKernel) receiveAttributes() map[uint16]syscall.NetlinkRouteAttr {
	k.t.Helper()
	_ = k.socket.SetReadDeadline(time.Now().Add(20 * time.Second))
	buffer := make([]byte, os.Getpagesize())
	length, err := k.socket.Read(buffer)
	if err != nil {
		k.t.Fatal(err)
	}
	attributes, err := nl.ParseRouteAttrAsMap(buffer[unix.NLMSG_HDRLEN+nl.SizeofNfgenmsg : length])
	if err != nil {
		k.t.Fatal(err)
	}
	return attributes
}

func (k *fakeKernel) expectVerdict(expected packetVerdict) {
	k.t.Helper()
	attributes := k.receiveAttributes()
	header := attributes[attributeVerdictHeader].Value
	actual := packetVerdict{verdict: binary.BigEndian.Uint32(header), packetID: binary.BigEndian.Uint32(header[4:])}
	if mark, hasMark := attributes[attributeMark]; hasMark {
		actual.mark = binary.BigEndian.Uint32(mark.Value)
	}
	if actual != expected {
		k.t.Errorf("verdict = %+v, expected %+v", actual, expected)
	}
}

func encodeSYN(key synKey) []byte {
	header := make([]byte, ipv6.HeaderLen)
	if addr := key.destination.Addr(); addr.Is4() {
		header = header[:ipv4.HeaderLen]
		header[0] = ipv4.Version<<4 | ipv4.HeaderLen/4
		copy(header[16:], addr.AsSlice())
	} else {
		header[0] = ipv6.Version << 4
		header[6] = unix.IPPROTO_TCP
		copy(header[24:], addr.AsSlice())
	}
	ports := binary.BigEndian.AppendUint16(nl.BEUint16Attr(key.sourcePort), key.destination.Port())
	return slices.Concat(header, ports, nl.BEUint32Attr(key.sequence))
}

func TestServeHandshakesReturnsBindError(t *testing.T) {
	if _, err := startQueue(t, unix.EINVAL, nil); !errors.Is(err, unix.EINVAL) {
		t.Errorf("error = %v, expected EINVAL", err)
	}
}

func TestHandshakeResultsBecomeVerdicts(t *testing.T) {
	results := map[uint16]HandshakeResult{1: CompleteHandshake, 2: RefuseHandshake, 3: IgnoreHandshake}
	kernel, err := startQueue(t, 0, func(to netip.AddrPort) HandshakeResult { return results[to.Port()] })
	if err != nil {
		t.Fatal(err)
	}
	for _, expected := range []packetVerdict{
		{1, verdictAccept, 0}, {2, verdictAccept, nssetup.RefusalMark}, {3, verdictDrop, 0},
	} {
		destination := netip.AddrPortFrom(synDestination4.Addr(), uint16(expected.packetID))
		for dataLength := range unix.NLMSG_ALIGNTO {
			packet := encodeSYN(synKey{destination: destination, sequence: uint32(dataLength)})
			kernel.sendPacket(expected.packetID, append(packet, make([]byte, dataLength)...))
			kernel.expectVerdict(expected)
		}
	}
}

func TestHeldHandshakeDropsOnlyItsRetransmissions(t *testing.T) {
	release := make(chan struct{})
	kernel, err := startQueue(t, 0, func(to netip.AddrPort) HandshakeResult {
		if to == synDestination4 {
			<-release
		}
		return CompleteHandshake
	})
	if err != nil {
		t.Fatal(err)
	}
	held := encodeSYN(synKey{destination: synDestination4})
	kernel.sendPacket(1, held)
	kernel.sendPacket(2, held)
	kernel.expectVerdict(packetVerdict{2, verdictDrop, 0})
	kernel.sendPacket(3, encodeSYN(synKey{destination: synDestination6}))
	kernel.expectVerdict(packetVerdict{3, verdictAccept, 0})
	close(release)
	kernel.expectVerdict(packetVerdict{1, verdictAccept, 0})
}

func TestParseSYN(t *testing.T) {
	key4 := synKey{synDestination4, 40000, 7}
	key6 := synKey{synDestination6, 40001, 8}
	withOptions := slices.Insert(encodeSYN(key4), ipv4.HeaderLen, 1, 1, 1, 1)
	withOptions[0]++
	for expected, packets := range map[synKey][][]byte{key4: {encodeSYN(key4), withOptions}, key6: {encodeSYN(key6)}} {
		for _, packet := range packets {
			if key, isParsed := parseSYN(packet); !isParsed || key != expected {
				t.Errorf("parseSYN(%x) = %v, %t, expected %v", packet, key, isParsed, expected)
			}
			for length := range packet {
				if _, isParsed := parseSYN(packet[:length]); isParsed {
					t.Errorf("parseSYN accepted the truncated packet %x", packet[:length])
				}
			}
		}
	}
}
