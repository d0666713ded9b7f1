package netns

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// maxFlushedPackets is more than a socket's default receive buffer holds. It ends a flush during a flood.
const maxFlushedPackets = 1024

// PacketWatcher passes the packets of a raw socket to a handler, one at a time.
type PacketWatcher struct {
	socket *os.File

	mu           sync.Mutex
	handlePacket func(packet []byte, source unix.Sockaddr)
}

func watchPackets(socket *os.File, handlePacket func([]byte, unix.Sockaddr)) *PacketWatcher {
	watcher := &PacketWatcher{socket: socket, handlePacket: handlePacket}
	raw, _ := socket.SyscallConn() // fails only for a nil file
	go func() {
		// Each pass is bounded, so that Close can take the socket.
		for raw.Read(watcher.readPackets) == nil {
		}
	}()
	return watcher
}

// readPackets reports whether more packets may be queued.
func (w *PacketWatcher) readPackets(fd uintptr) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	var packet [128]byte
	for range maxFlushedPackets {
		length, source, err := unix.Recvfrom(int(fd), packet[:], 0)
		if errors.Is(err, unix.EAGAIN) {
			return false
		}
		if err == nil {
			w.handlePacket(packet[:length], source)
		}
	}
	return true
}

// Flush returns when the packets that have arrived are handled.
func (w *PacketWatcher) Flush() {
	raw, _ := w.socket.SyscallConn()                        // fails only for a nil file
	_ = raw.Control(func(fd uintptr) { w.readPackets(fd) }) // fails after Close
}

// Close handles the packets that have arrived, and closes the socket.
func (w *PacketWatcher) Close() {
	w.Flush()
	w.socket.Close()
}

// WatchResets reports the destination of each TCP connection that is refused inside the sandbox.
// The socket has the role nssetup.RoleResets4 or nssetup.RoleResets6.
func WatchResets(socket *os.File, report func(netip.AddrPort)) *PacketWatcher {
	return watchPackets(socket, func(packet []byte, source unix.Sockaddr) {
		var addr netip.Addr
		switch source := source.(type) {
		case *unix.SockaddrInet4:
			addr = netip.AddrFrom4(source.Addr)
			packet = packet[min(len(packet), ipv4.HeaderLen):]
		case *unix.SockaddrInet6:
			addr = netip.AddrFrom16(source.Addr)
		}
		if len(packet) >= 2 {
			report(netip.AddrPortFrom(addr, binary.BigEndian.Uint16(packet)))
		}
	})
}
