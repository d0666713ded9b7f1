package proxy

import (
	"crypto/subtle"
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/egress"
	"github.com/sluice/sluice/proxy/internal/inspect"
	"github.com/sluice/sluice/proxy/internal/relay"
	"github.com/sluice/sluice/proxy/internal/socks5"
)

// dispatchProtocol hands a connection to the protocol that its first byte shows.
func (s *Server) dispatchProtocol(c *relay.Client) {
	switch {
	case c.Peek(s.config.Timeout) != nil:
		c.Close()
	case socks5.IsGreeting(c.Head[0]):
		s.serveSOCKS(c)
	default:
		s.httpProxy.ServeConn(c, nil)
	}
}

func (s *Server) isAuthorized(credential string) bool {
	if password, isGit := strings.CutPrefix(credential, GitUser+":"); isGit {
		user, _, _ := strings.Cut(s.config.Credential, ":")
		credential = user + ":" + password
	}
	return s.config.Credential == "" || subtle.ConstantTimeCompare([]byte(credential), []byte(s.config.Credential)) == 1
}

func (s *Server) serveSOCKS(c *relay.Client) {
	d, ok := socks5.Handshake(c, s.config.Credential == "", s.isAuthorized)
	if !ok {
		c.Close()
		return
	}
	r := s.Authorize(s.ctx, SOCKS, d)
	s.proxyConnection(c, r, false, func(ok bool) {
		switch {
		case ok:
			socks5.WriteReply(c, socks5.ReplyOK)
		case r.Denied():
			socks5.WriteReply(c, socks5.ReplyDenied)
		case r.Failure.Timeout():
			socks5.WriteReply(c, socks5.ReplyTimedOut)
		case errors.Is(r.Failure, syscall.ECONNREFUSED):
			socks5.WriteReply(c, socks5.ReplyRefused)
		default:
			socks5.WriteReply(c, socks5.ReplyUnreachable)
		}
	})
}

// proxyConnection takes a client's stream to its evaluated destination. It calls answer once, as soon
// as the outcome is known, and closes the client in the end.
func (s *Server) proxyConnection(c *relay.Client, r *egress.Route, isGit bool, respond func(ok bool)) {
	switch {
	case s.requiresInterception(r, isGit):
		respond(true)
		s.httpProxy.InterceptTLS(c, r)
	case r.IsUpstreamProxy && (r.Inbound == Capture || r.Inbound == Mirror):
		respond(true)
		s.dispatchProtocol(c)
	case r.NeedsHTTPForwarding(): // many proxies refuse CONNECT to this port, so its requests go one by one
		respond(true)
		s.httpProxy.ServeConn(c, r)
	default:
		origin := s.DialRoute(s.ctx, r)
		if origin == nil {
			respond(false)
			c.Close()
			return
		}
		s.sending.add(1)
		respond(true)
		s.startTunnel(c, origin, r)
	}
}

// requiresInterception reports whether r is open and leads to a host with a credential or with filtered requests.
func (s *Server) requiresInterception(r *egress.Route, isGit bool) bool {
	if !r.IsOpen() {
		return false
	}
	if _, hasCredential := s.credentialStore.FindScope(r.Destination, isGit); hasCredential {
		return true
	}
	if !r.Rules.HasRequestRules() && !r.Rules.ProtectsBranches() {
		return false
	}
	return slices.ContainsFunc(r.ListDestinations(), func(d netrule.Destination) bool {
		return s.credentialStore.RequiresFiltering(r.Rules, d)
	})
}

// startTunnel relays between c and origin. The caller has incremented s.sending.
func (s *Server) startTunnel(c *relay.Client, origin *relay.Conn, r *egress.Route) {
	relay.StartTunnel(s.ctx, c, origin, &tunnelHooks{server: s, route: r, untrack: s.TrackConnection(r)})
}

// tunnelHooks connects one tunnel to inspection, Drain and the event log.
type tunnelHooks struct {
	server  *Server
	route   *egress.Route
	untrack func()
}

func (h *tunnelHooks) Inspect(to, from *relay.Conn) (sent int64, readErr, writeErr error) {
	return inspect.ForwardPrefix(h.server.Dialer, &h.server.credentialStore, h.route, to, from)
}

func (h *tunnelHooks) FinishSending() { h.server.sending.add(-1) }

func (h *tunnelHooks) Finish(sent, received int64) {
	h.untrack()
	h.route.Sent = sent
	h.route.Received = received
	h.server.Report(h.route.Event)
}
