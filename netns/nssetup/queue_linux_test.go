package nssetup

import (
	"errors"
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/netns/internal/nstest"
)

// openTestQueue returns nil, after it has checked the error, if this user may not open /dev/net/tun.
func openTestQueue(t *testing.T, config Config, onFirstPacket func()) *PacketQueue {
	t.Helper()
	queue, err := OpenPacketQueue(config, onFirstPacket)
	if expected := unix.Access("/dev/net/tun", unix.R_OK|unix.W_OK); !errors.Is(err, expected) {
		t.Fatalf("OpenPacketQueue: error %v, expected %v", err, expected)
	}
	return queue
}

func TestQueuedPacketsTraverseTheFirewall(t *testing.T) {
	runInNamespace(t, func() {
		config := newConfig(
			newFamily4(nstest.FindProgram(t, "iptables-restore")),
			newFamily6(nstest.FindProgram(t, "ip6tables-restore")),
		)
		config.HasPacketQueue = true
		notified := make(chan struct{})
		queue := openTestQueue(t, config, func() { close(notified) })
		if queue == nil {
			return
		}
		if queue.HasPackets() {
			t.Error("a new queue has packets, expected none")
		}
		checkDatagrams(t, map[string]bool{"203.0.113.1:9": true, "192.0.2.1:9": true, "[2001:db8::100]:9": true})
		<-notified
		if !queue.HasPackets() {
			t.Error("the queue is empty, expected packets")
		}
		var namespace Namespace
		must(t, namespace.Apply(config, nil))
		must(t, queue.Release())
		checkRejectedDatagrams(t, &namespace, 2)
	})
}

func TestReleaseWithoutRouteFailsTheSender(t *testing.T) {
	runInNamespace(t, func() {
		notified := make(chan struct{})
		queue := openTestQueue(t, newConfig(newFamily4("")), func() { close(notified) })
		if queue == nil {
			return
		}
		conn, err := net.Dial("udp", "203.0.113.1:9")
		must(t, err)
		defer conn.Close()
		_, err = conn.Write([]byte("x"))
		must(t, err)
		<-notified
		must(t, queue.Release())
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, unix.ECONNREFUSED) {
			t.Errorf("read: error %v, expected ECONNREFUSED", err)
		}
	})
}

func TestIsApplicationPacket(t *testing.T) {
	cases := []struct {
		name     string
		packet   []byte
		expected bool
	}{
		{"IPv4 UDP", []byte{0x45, 9: unix.IPPROTO_UDP, 27: 0}, true},
		{"IGMP", []byte{0x45, 9: unix.IPPROTO_IGMP, 27: 0}, false},
		{"IPv4 header only", []byte{0x45, 19: 0}, false},
		{"IPv6 TCP", []byte{0x60, 6: unix.IPPROTO_TCP, 59: 0}, true},
		{"IPv6 echo request", []byte{0x60, 6: unix.IPPROTO_ICMPV6, 40: 128}, true},
		{"router solicitation", []byte{0x60, 6: unix.IPPROTO_ICMPV6, 40: 133}, false},
		{"multicast report", []byte{0x60, 6: unix.IPPROTO_HOPOPTS, 59: 0}, false},
		{"IPv6 header only", []byte{0x60, 6: unix.IPPROTO_TCP, 39: 0}, false},
	}
	for _, c := range cases {
		if actual := isApplicationPacket(c.packet); actual != c.expected {
			t.Errorf("%s: isApplicationPacket = %t, expected %t", c.name, actual, c.expected)
		}
	}
}
