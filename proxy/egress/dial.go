package egress

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy/internal/relay"
)

// fallbackDelay is how long one address gets before the next is tried too (RFC 8305 section 5).
const fallbackDelay = 250 * time.Millisecond

// Route is a evaluated destination. Only Evaluate returns one that is open.
type Route struct {
	Event
	Rules           *netrule.RuleSet
	resolved        []netip.Addr
	allowedAddrs    []netip.Addr      // those that the rules allow
	firstDenial     *settings.Verdict // on the first that they do not
	hops            []netrule.Hop
	lookupFailure   *Failure // why a name that is left to the upstream proxy has no address
	IsUpstreamProxy bool     // it is the upstream proxy, whose clients sluice serves itself
	ViaHeader       string   // the client's Via header

	rulesBeforeApproval *netrule.RuleSet // nil unless Rules came from Config.Approve
}

var directOnly = []netrule.Hop{{}}

// IsOpen reports whether the route is allowed and has not failed.
func (r *Route) IsOpen() bool { return r.Allowed && r.Failure == nil }

// targetDestination is the destination as an upstream proxy is told it.
func (r *Route) targetDestination() netrule.Destination {
	d := r.Destination
	d.Name = cmp.Or(d.Full, d.Name)
	if index := slices.IndexFunc(r.allowedAddrs, netip.Addr.Is4); index >= 0 {
		d.Addr = r.allowedAddrs[index] // SOCKS4 carries only IPv4
	}
	return d
}

// Evaluate applies rules to d and to each of its addresses, without connecting or prompting.
func (dialer *Dialer) Evaluate(
	ctx context.Context,
	rules *netrule.RuleSet,
	inbound Inbound,
	d netrule.Destination,
) *Route {
	d, known := dialer.config.RestoreName(d)
	r := &Route{Event: Event{Time: time.Now(), Inbound: inbound, Destination: d}, Rules: rules, hops: directOnly}
	switch {
	case !known:
		r.Reason = "it is a synthetic address that was never given out"
		r.Source = settings.Source{Origin: settings.FromDefault}
	case rules.UpstreamProxy() != nil:
		dialer.evaluateWithUpstream(ctx, r)
	default:
		dialer.evaluateAddresses(ctx, r, false)
	}
	return r
}

// CanPrompt reports whether the user can be asked to approve the denied route r.
func (dialer *Dialer) CanPrompt(r *Route) bool {
	return dialer.config.Approve != nil && r.Denied() && r.Fix.Flags() != nil
}

// Authorize evaluates a connection, and holds one that is denied while the user is prompted. A name
// may take two questions: to be looked up, and for the local address that it turns out to have.
func (dialer *Dialer) Authorize(ctx context.Context, inbound Inbound, d netrule.Destination) *Route {
	missCount := dialer.lookups.missCount.Load()
	r := dialer.Evaluate(ctx, dialer.Rules(), inbound, d)
	mayHaveBlocked := dialer.lookups.missCount.Load() != missCount || r.Rules.UpstreamProxy() != nil
	if r.IsOpen() && r.Destination.Name != "" && mayHaveBlocked {
		// The host's addresses or the settings may have changed while the name was resolved.
		if rules := dialer.Rules(); rules != r.Rules {
			r = dialer.Evaluate(ctx, rules, inbound, d)
		}
	}
	currentRules := r.Rules
	for denials := []Event{}; dialer.CanPrompt(r) && len(denials) < 3; {
		denials = append(denials, r.Event)
		rules := dialer.config.Approve(ctx, denials)
		if rules == nil {
			break
		}
		r = dialer.Evaluate(ctx, rules, inbound, d)
		r.rulesBeforeApproval = currentRules
		if r.Allowed {
			r.Reason = "the user approved it"
			r.Source = denials[0].Source
		}
	}
	return r
}

// evaluateAddresses resolves the route's name, if it has one, and evaluates each address.
func (dialer *Dialer) evaluateAddresses(ctx context.Context, r *Route, useShortTimeout bool) {
	r.resolved = []netip.Addr{r.Destination.Addr}
	if r.Destination.Name != "" {
		var getTimeout func() time.Duration
		if useShortTimeout { // an unresolved local name stays local, so nothing is lost by giving up on one
			getTimeout = dialer.resolverTimeout.getTimeout
		}
		r.resolved = dialer.Resolve(ctx, r.Rules.HostNetwork(), r.Rules.DecideName, &r.Event, getTimeout).Addrs
	}
	d := r.Destination
	for i, addr := range r.resolved {
		d.Addr = addr.Unmap()
		v := r.Rules.Decide(d)
		if i == 0 || (v.Allowed && len(r.allowedAddrs) == 0) {
			r.Verdict = v
			r.Destination = d
		}
		if v.Allowed {
			r.allowedAddrs = append(r.allowedAddrs, d.Addr)
		} else if r.firstDenial == nil {
			r.firstDenial = new(v)
		}
	}
}

// dialHop connects through one of the route's hops.
func (dialer *Dialer) dialHop(ctx context.Context, r *Route, hop netrule.Hop) (*relay.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialer.config.Timeout)
	defer cancel()
	if hop.Scheme != netrule.SchemeDirect {
		return dialer.upstream.DialTunnel(ctx, hop, r.Rules.UpstreamProxy().Login(hop), r.targetDestination(), r.ViaHeader)
	}
	conn, err := dialer.dialHappyEyeballs(ctx, r.allowedAddrs, r.Destination.Port)
	if err != nil {
		return nil, &Failure{Stage: Connecting, Err: err}
	}
	return relay.Wrap(conn), nil
}

// dialHappyEyeballs tries addresses in turn, fallbackDelay apart, and returns the first connection made.
func (dialer *Dialer) dialHappyEyeballs(ctx context.Context, addrs []netip.Addr, port uint16) (*net.TCPConn, error) {
	dial := func(addr netip.Addr) (*net.TCPConn, error) {
		return dialer.config.Dial(ctx, netip.AddrPortFrom(addr.Unmap(), port))
	}
	if len(addrs) == 1 {
		return dial(addrs[0])
	}
	type result struct {
		conn *net.TCPConn
		err  error
	}
	results := make(chan result)
	var firstErr error
	next := 0
	running := 0
	for next < len(addrs) || running > 0 {
		var delay <-chan time.Time
		if next < len(addrs) {
			go func(addr netip.Addr) {
				conn, err := dial(addr)
				select {
				case results <- result{conn, err}:
				case <-ctx.Done():
					if err == nil {
						conn.Close()
					}
				}
			}(addrs[next])
			next = next + 1
			running = running + 1
			delay = time.After(fallbackDelay)
		}
		select {
		case res := <-results:
			if res.err == nil {
				return res.conn, nil
			}
			running = running - 1
			firstErr = cmp.Or(firstErr, res.err)
		case <-delay:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, firstErr
}

// DialTCP is the default for Config.Dial.
func DialTCP(ctx context.Context, to netip.AddrPort) (*net.TCPConn, error) {
	// Dialer.DialTCP would bind first, which cannot reuse a port that is in TIME_WAIT.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", to.String())
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// DialRoute connects to the destination of r. If it returns no connection, it has reported the route's event.
func (dialer *Dialer) DialRoute(ctx context.Context, r *Route) (conn *relay.Conn) {
	if r.IsOpen() {
		hop, failure := dialer.tryHops(r, func(hop netrule.Hop) (err error) {
			conn, err = dialer.dialHop(ctx, r, hop)
			return err
		})
		r.RecordAttempt(hop, failure)
	}
	if r.IsOpen() {
		return conn
	}
	if r.Denied() || ctx.Err() == nil { // being cut short by Close is not the destination's failure
		dialer.config.OnEvent(r.Event)
	}
	return nil
}

// RecordAttempt stores the last hop that was tried, and its failure if any, in the route's event.
func (r *Route) RecordAttempt(hop netrule.Hop, failure *Failure) {
	r.Failure = failure
	r.Via = ""
	if hop.Scheme != netrule.SchemeDirect {
		r.Via = hop.String()
	}
}

// NeedsHTTPForwarding reports whether the route leads to port 80 through an HTTP proxy.
func (r *Route) NeedsHTTPForwarding() bool {
	if !r.IsOpen() || r.Destination.Port != 80 {
		return false
	}
	return r.hops[0].Scheme == netrule.SchemeHTTP || r.hops[0].Scheme == netrule.SchemeHTTPS
}
