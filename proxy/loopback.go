package proxy

import (
	"net"
	"slices"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy/egress"
	"github.com/sluice/sluice/proxy/internal/relay"
)

func newLocalhostDestination(port uint16) netrule.Destination {
	return netrule.Destination{Protocol: netrule.TCP, Name: "localhost", Port: port}
}

// AllowsLoopback reports whether the rules allow a port of the host's loopback, or, if isRequested, the
// user can be prompted.
func (s *Server) AllowsLoopback(port uint16, isRequested bool) bool {
	r := s.Evaluate(s.ctx, s.Rules(), Mirror, newLocalhostDestination(port))
	return r.Allowed || r.IsUpstreamProxy || (isRequested && s.CanPrompt(r))
}

// ReportLoopback reports that a command tried a port that only the host listens on, and that the rules do not allow.
func (s *Server) ReportLoopback(port uint16) {
	s.Report(s.Evaluate(s.ctx, s.Rules(), Mirror, newLocalhostDestination(port)).Event)
}

// ServeMirror starts to carry l's connections to a port of the host's loopback. The function that it returns closes l.
func (s *Server) ServeMirror(l *net.TCPListener, port uint16) (stop func()) {
	d := s.serveAccepted(l, func(*relay.Client) *dialedRoute {
		return &dialedRoute{route: s.Authorize(s.ctx, Mirror, newLocalhostDestination(port))}
	})
	return func() { s.closeListener(d) }
}

func (s *Server) closeListener(d *listener) {
	d.listener.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = slices.DeleteFunc(s.listeners, func(other *listener) bool { return other == d })
}

// ServePublished starts to carry l's connections, which come from the host, to the server that dial reaches
// in the sandbox. The function that it returns closes l.
func (s *Server) ServePublished(l *net.TCPListener, dial func() (*net.TCPConn, error)) (stop func()) {
	port := l.Addr().(*net.TCPAddr).AddrPort().Port()
	d := s.startAcceptLoop(l, func(c *relay.Client) func() {
		return func() {
			sandboxConn, err := dial()
			if err != nil {
				c.Reset()
				return
			}
			// The sandbox's end plays the client, since its bytes are the ones that Drain waits for.
			hostConn := c.TCP
			c.SetSocket(s.ctx, sandboxConn)
			s.sending.add(1)
			s.startTunnel(c, relay.Wrap(hostConn), &egress.Route{Event: Event{
				Time: time.Now(), Inbound: Published, Destination: newLocalhostDestination(port),
				Verdict: settings.Verdict{Allowed: true, Reason: "the port is published"},
			}})
		}
	})
	return func() { s.closeListener(d) }
}
