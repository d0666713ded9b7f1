package namespaces

import (
	"net/netip"
	"os"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/netns"
	"github.com/sluice/sluice/netns/nssetup"
)

// handshakeGate is the state of the queue that delays a captured connect until its destination has been dialed.
type handshakeGate struct {
	socket   *os.File // nil if the kernel has no netfilter netlink
	bindOnce sync.Once
	// isUnavailable is set once the kernel has rejected the queue or its rules.
	isUnavailable atomic.Bool
	// hasLoaded is set once the rules have been loaded with the queue.
	hasLoaded bool
}

func (g *handshakeGate) listLimitations() []backend.Limitation {
	if !g.isUnavailable.Load() {
		return nil
	}
	return []backend.Limitation{{
		Code:    backend.NoHandshakeQueue,
		Message: "the kernel has no NFQUEUE, so connect succeeds for a denied or closed port, and the connection is reset",
		Fix:     "as root, run: modprobe -a nfnetlink_queue xt_NFQUEUE xt_mark",
	}}
}

func (g *handshakeGate) close() {
	if g.socket != nil {
		g.socket.Close()
	}
}

func (n *network) decideHandshake(destination netip.AddrPort) netns.HandshakeResult {
	switch outcome := n.proxy.PrepareCapture(destination); {
	case outcome.Failure != nil && outcome.Failure.Timeout():
		return netns.IgnoreHandshake
	case outcome.Failure != nil || !outcome.Allowed:
		return netns.RefuseHandshake
	}
	return netns.CompleteHandshake
}

// sendNetworkConfig has the init process apply config, with the handshake queue if the kernel supports it.
func (n *network) sendNetworkConfig(config nssetup.Config, fds []int) (reply, error) {
	gate := &n.handshakes
	gate.bindOnce.Do(func() {
		if n.waitForSockets() != nil || len(config.Families) == 0 {
			return
		}
		gate.isUnavailable.Store(gate.socket == nil || netns.ServeHandshakes(gate.socket, n.decideHandshake) != nil)
	})
	send := func(isQueued bool) (reply, error) {
		for index := range config.Families {
			config.Families[index].QueuesHandshakes = isQueued
		}
		return n.init.roundTrip(ipc.Request{Network: &config}, fds...)
	}
	if gate.isUnavailable.Load() {
		return send(false)
	}
	response, err := send(true)
	if gate.hasLoaded || response.Failure == nil || response.Failure.Stage != ipc.StageFirewall {
		gate.hasLoaded = true
		return response, err
	}
	response, err = send(false)
	gate.isUnavailable.Store(err == nil)
	return response, err
}
