package proxy

import (
	"net"
	"net/netip"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy/internal/relay"
)

// ServeCapture starts to carry the connections that a packet filter redirects to l, and returns.
func (s *Server) ServeCapture(l *net.TCPListener, getOriginalDestination func(*net.TCPConn) (netip.AddrPort, error)) {
	s.serveAccepted(l, func(c *relay.Client) *dialedRoute {
		address, err := getOriginalDestination(c.TCP)
		address = netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
		// Loopback is never redirected, so that is a client of the capture port itself.
		if err != nil || address.Addr().IsLoopback() {
			return nil
		}
		if dialed := s.dialedRoutes.take(address, nil); dialed != nil {
			return dialed
		}
		return &dialedRoute{route: s.Authorize(s.ctx, Capture, newCapturedDestination(address))}
	})
}

// serveAccepted serves a listener whose clients have completed their handshake, so a refusal can only be a reset.
// findRoute returns nil to reset the client.
func (s *Server) serveAccepted(l *net.TCPListener, findRoute func(*relay.Client) *dialedRoute) *listener {
	return s.startAcceptLoop(l, func(c *relay.Client) func() {
		s.dialing.add(1)
		respond := func(ok bool) {
			s.dialing.add(-1)
			if !ok {
				c.Reset()
			}
		}
		return func() {
			switch dialed := findRoute(c); {
			case dialed == nil:
				respond(false)
			case dialed.origin == nil:
				s.proxyConnection(c, dialed.route, false, respond)
			default:
				s.sending.add(1)
				respond(true)
				s.startTunnel(c, dialed.origin, dialed.route)
			}
		}
	})
}

// ReportDatagram reports a datagram that the sandbox's packet filter refused. If
// the rules would allow it, limitation names the missing capability.
func (s *Server) ReportDatagram(d netrule.Destination, limitation string) {
	d, _ = s.syntheticIPs.RestoreName(d)
	e := Event{Time: time.Now(), Inbound: Datagram, Destination: d, Verdict: s.Rules().Decide(d)}
	if e.Allowed {
		e.Verdict = settings.Verdict{Reason: limitation, Source: settings.Source{Origin: settings.FromSystem}}
	}
	s.Report(e)
}
