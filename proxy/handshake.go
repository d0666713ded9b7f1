package proxy

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/egress"
	"github.com/sluice/sluice/proxy/internal/relay"
)

// claimTimeout is how long a dialed origin waits for its client, which may have abandoned the attempt.
const claimTimeout = 5 * time.Second

// dialedRoute is an open route. origin is nil if the proxy itself answers the client.
type dialedRoute struct {
	route  *egress.Route
	origin *relay.Conn
}

// dialedRouteTable holds the routes whose clients have not been accepted yet. Its key omits the client's port, which
// NAT may change. Routes to one address are interchangeable.
type dialedRouteTable struct {
	mu     sync.Mutex
	routes map[netip.AddrPort][]*dialedRoute
}

func (t *dialedRouteTable) add(address netip.AddrPort, dialed *dialedRoute) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.routes == nil {
		t.routes = map[netip.AddrPort][]*dialedRoute{}
	}
	t.routes[address] = append(t.routes[address], dialed)
}

// take removes and returns the route expected or, if that is nil, the newest one to address. It returns nil if there is
// none. An older one is more likely to be abandoned, and to have been closed by its origin.
func (t *dialedRouteTable) take(address netip.AddrPort, expected *dialedRoute) *dialedRoute {
	t.mu.Lock()
	defer t.mu.Unlock()
	routes := t.routes[address]
	index := len(routes) - 1
	if expected != nil {
		index = slices.Index(routes, expected)
	}
	if index < 0 {
		return nil
	}
	taken := routes[index]
	t.routes[address] = slices.Delete(routes, index, index+1)
	if len(routes) == 1 {
		delete(t.routes, address)
	}
	return taken
}

// PrepareCapture authorizes and dials the destination of a captured connection whose handshake is being held.
// If the returned event is allowed and has no failure, the capture socket expects the client.
func (s *Server) PrepareCapture(address netip.AddrPort) Event {
	defer s.openConns.add(-1)
	if s.openConns.add(1) > maxConnections {
		overload := Event{Time: time.Now(), Failure: &Failure{Stage: Overload, Err: errTooManyConnections}}
		s.Report(overload)
		return overload
	}
	s.dialing.add(1) // Drain waits for a denial's event, and not for a silent host
	r := s.Authorize(s.ctx, Capture, newCapturedDestination(address))
	s.dialing.add(-1)
	dialed := &dialedRoute{route: r}
	if !r.IsUpstreamProxy && !r.NeedsHTTPForwarding() {
		dialed.origin = s.DialRoute(s.ctx, r)
		if dialed.origin == nil {
			return r.Event
		}
	}
	if dialed.origin != nil && s.requiresInterception(r, false) { // its requests use the pooled connections
		dialed.origin.Close()
		dialed.origin = nil
	}
	accepted := r.Event
	accepted.Allowed = true // a client of the upstream proxy is served by this one
	s.dialedRoutes.add(address, dialed)
	time.AfterFunc(claimTimeout, func() {
		if s.dialedRoutes.take(address, dialed) != nil && dialed.origin != nil {
			dialed.origin.Close()
		}
	})
	return accepted
}

func newCapturedDestination(address netip.AddrPort) netrule.Destination {
	return netrule.Destination{Protocol: netrule.TCP, Addr: address.Addr(), Port: address.Port()}
}
