package launcher

import (
	"context"
	"sync"
	"time"
)

// bridgePollInterval is the period for finding the ports on which two bridged sandboxes listen.
const bridgePollInterval = 250 * time.Millisecond

// BridgePorts lets the commands of s reach the servers of peer on their own loopback interface, but not the reverse.
// It also publishes every port on which they listen, as an agent does for the callback of a login.
// Both last until ctx is done. The returned function applies a change without the delay of polling.
func (s *Session) BridgePorts(ctx context.Context, peer *Session) (syncPorts func()) {
	var mu sync.Mutex
	syncPorts = func() {
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() == nil {
			s.sandbox.BridgePorts(peer.sandbox)
		}
	}
	go func() {
		for ctx.Err() == nil {
			time.Sleep(bridgePollInterval)
			syncPorts()
		}
	}()
	return syncPorts
}
