package nssetup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// maxQueuedBytes bounds a PacketQueue. Further packets are dropped, as by a full transmit queue.
const maxQueuedBytes = 8 << 20

// queueDevice has a fixed index, above those of the fallback tunnels that a namespace can start with.
var queueDevice = &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 64, Name: queueDeviceName}}

// PacketQueue holds the sandbox's outgoing packets until iptables and slirp4netns are set up.
//
// It is a tun device with the sandbox's addresses and default routes, so programs see a configured network
// and no system call has to be intercepted. The device forwards nothing: a packet leaves only by being sent
// again from a raw socket, and so traverses the firewall.
type PacketQueue struct {
	device        *os.File
	routes        []*netlink.Route
	onFirstPacket func()

	mu          sync.Mutex
	buffer      []byte
	packets     [][]byte
	queuedBytes int
	released    bool
}

// OpenPacketQueue configures the addresses of config.Families, and calls onFirstPacket when a packet is waiting.
func OpenPacketQueue(config Config, onFirstPacket func()) (*PacketQueue, error) {
	if err := verifyIsolation(config.SupervisorNamespace); err != nil {
		return nil, err
	}
	fd, err := createTunDevice()
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", queueDevice.Name, err)
	}
	queue := &PacketQueue{device: os.NewFile(uintptr(fd), queueDevice.Name), onFirstPacket: onFirstPacket}
	if err := queue.configureDevice(config.Families); err != nil {
		_ = netlink.LinkDel(queueDevice) // if it remains, it forwards nothing
		queue.device.Close()
		return nil, fmt.Errorf("configure %s: %w", queueDevice.Name, err)
	}
	raw, _ := queue.device.SyscallConn() // fails only for a nil file
	go func() {
		_ = raw.Read(func(fd uintptr) bool { return !queue.readPackets(int(fd)) })
	}()
	return queue, nil
}

func createTunDevice() (int, error) {
	request, err := unix.NewIfreq(queueDevice.Name)
	if err != nil {
		return -1, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	err = errors.Join(
		unix.IoctlSetPointerInt(fd, unix.TUNSETIFINDEX, queueDevice.Index),
		unix.IoctlIfreq(fd, unix.TUNSETIFF, request),
		// Closing the descriptor would otherwise wait 15 to 40 ms for the device's removal.
		unix.IoctlSetInt(fd, unix.TUNSETPERSIST, 1),
	)
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func (q *PacketQueue) configureDevice(families []Family) error {
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer handle.Close()
	if err := errors.Join(handle.LinkSetMTU(queueDevice, MTU), handle.LinkSetUp(queueDevice)); err != nil {
		return err
	}
	for _, family := range families {
		route := &netlink.Route{LinkIndex: queueDevice.Index, Priority: queuePriority, Dst: newDefaultPrefix(family.Addr)}
		address := &netlink.Addr{IPNet: newHostPrefix(family.Addr), Flags: unix.IFA_F_NODAD}
		if err := errors.Join(handle.AddrAdd(queueDevice, address), handle.RouteAdd(route)); err != nil {
			return err
		}
		q.routes = append(q.routes, route)
	}
	return nil
}

// readPackets empties the device's own queue. It reports false if the device can no longer be read.
func (q *PacketQueue) readPackets(fd int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.buffer == nil {
		q.buffer = make([]byte, MTU)
	}
	for {
		length, err := unix.Read(fd, q.buffer)
		if err != nil {
			return errors.Is(err, unix.EAGAIN)
		}
		packet := q.buffer[:length]
		switch {
		case !isApplicationPacket(packet):
		case q.released: // it was routed just before the release
			resendPackets([][]byte{packet})
		case q.queuedBytes+length <= maxQueuedBytes:
			q.packets = append(q.packets, bytes.Clone(packet))
			q.queuedBytes += length
			if len(q.packets) == 1 {
				q.onFirstPacket()
			}
		}
	}
}

// HasPackets reports whether a packet that was sent before the call is still waiting for Release.
func (q *PacketQueue) HasPackets() bool {
	raw, _ := q.device.SyscallConn() // fails only for a nil file
	_ = raw.Control(func(fd uintptr) { q.readPackets(int(fd)) })
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.packets) > 0
}

// Release removes the queue's routes, and sends the waiting packets by the routes that remain.
func (q *PacketQueue) Release() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	var err error
	for _, route := range q.routes {
		err = errors.Join(err, netlink.RouteDel(route))
	}
	if err != nil { // a resent packet would come back
		return fmt.Errorf("remove the routes of %s: %w", queueDevice.Name, err)
	}
	resendPackets(q.packets)
	q.routes = nil
	q.packets = nil
	q.released = true
	return nil
}
