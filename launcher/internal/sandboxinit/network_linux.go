package sandboxinit

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/netns/nssetup"
)

// queueReleaseTimeout bounds the wait, at the end of the sandbox, for the set-up that queued packets need.
const queueReleaseTimeout = 5 * time.Second

// queuePackets lets commands start before the network is set up. It replies when the first packet is waiting.
func (s *server) queuePackets(request ipc.Request) {
	queue, err := nssetup.OpenPacketQueue(*request.QueuePackets, func() { s.sendResult(request.ID, nil) })
	if err != nil {
		s.sendResult(request.ID, withStage(ipc.StageNetwork, err))
		return
	}
	s.packetQueue.Store(queue)
	s.setNetworkResult(nil)
}

func (s *server) releasePackets() error {
	defer s.setNetworkResult(nil) // set-up can fail before it reaches this process; the network then stays closed
	queue := s.packetQueue.Load()
	if queue == nil {
		return nil
	}
	return queue.Release()
}

func (s *server) hasQueuedPackets() bool {
	queue := s.packetQueue.Load()
	return queue != nil && queue.HasPackets()
}

// waitForQueuedPackets prevents the loss of a datagram that a process sent just before it exited.
func (s *server) waitForQueuedPackets() {
	pollUntil(queueReleaseTimeout, func() bool { return !s.hasQueuedPackets() })
}

// setNetworkResult lets commands start, or makes them fail with err. Only the first call counts.
func (s *server) setNetworkResult(err error) {
	s.networkOnce.Do(func() {
		s.networkErr = err
		close(s.networkReady)
	})
}

func (s *server) reportFirewallStatus(id int) {
	s.helperMu.Lock()
	status, err := s.network.ReadFirewallStatus()
	s.helperMu.Unlock()
	_ = s.conn.Send(ipc.Reply{ID: id, Firewall: status, Failure: encodeError(ipc.StageFirewall, err)})
}

func (s *server) configureNetwork(request ipc.Request, fds []int) {
	var ready *os.File
	if len(fds) > 0 {
		ready = os.NewFile(uintptr(fds[0]), "slirp4netns")
		defer ready.Close()
	}
	request.Network.HasPacketQueue = s.packetQueue.Load() != nil
	s.helperMu.Lock()
	applyErr := s.network.Apply(*request.Network, ready)
	s.helperMu.Unlock()
	err := withStage(ipc.StageNetwork, applyErr)
	// The supervisor tries again without the queue if the kernel cannot load its rules.
	isQueued := func(family nssetup.Family) bool { return family.QueuesHandshakes }
	if !errors.Is(applyErr, nssetup.ErrFirewall) || !slices.ContainsFunc(request.Network.Families, isQueued) {
		s.setNetworkResult(err)
	}
	s.sendResult(request.ID, err)
}
