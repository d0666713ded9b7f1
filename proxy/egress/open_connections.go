package egress

import (
	"sync"

	"github.com/sluice/sluice/policy/netrule"
)

// OpenConnection counts the tunnels and the HTTP requests in progress that have one destination and inbound protocol.
type OpenConnection struct {
	Inbound     Inbound             `json:"door"`
	Destination netrule.Destination `json:"destination"`
	Count       int                 `json:"count"`
}

type connectionKey struct {
	inbound     Inbound
	destination netrule.Destination
}

type connectionTable struct {
	mu     sync.Mutex
	counts map[connectionKey]int
}

func (t *connectionTable) adjustCount(key connectionKey, delta int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[connectionKey]int{}
	}
	t.counts[key] += delta
	if t.counts[key] == 0 {
		delete(t.counts, key)
	}
}

// TrackConnection includes route in [Dialer.ListOpenConnections] until untrack is called.
func (dialer *Dialer) TrackConnection(route *Route) (untrack func()) {
	key := connectionKey{route.Inbound, route.Destination}
	dialer.connections.adjustCount(key, 1)
	return func() { dialer.connections.adjustCount(key, -1) }
}

// ListOpenConnections returns the tracked connections, in no particular order.
func (dialer *Dialer) ListOpenConnections() []OpenConnection {
	dialer.connections.mu.Lock()
	defer dialer.connections.mu.Unlock()
	var connections []OpenConnection
	for key, count := range dialer.connections.counts {
		connections = append(connections, OpenConnection{key.inbound, key.destination, count})
	}
	return connections
}
