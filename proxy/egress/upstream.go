package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

// Behind an upstream proxy the host's resolver may never answer for outside names.
// It is asked anyway, since a name that it knows as local is local.
const (
	lookupTimeout = time.Second
	// shortLookupTimeout applies once a lookup has gone unanswered, in this run or a recent one.
	shortLookupTimeout = 100 * time.Millisecond
	timeoutStateTTL    = 10 * time.Minute
)

// resolverTimeoutState remembers that the resolver has left a lookup unanswered.
type resolverTimeoutState struct {
	mu     sync.Mutex
	marker hostenv.Marker
	since  time.Time
}

// reset starts over for other nameservers, with their state marker.
func (s *resolverTimeoutState) reset(marker hostenv.Marker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.marker = marker
	s.since = time.Time{}
}

func (s *resolverTimeoutState) getTimeout() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.since) < timeoutStateTTL || s.marker.IsSet() {
		return shortLookupTimeout
	}
	return lookupTimeout
}

func (s *resolverTimeoutState) recordTimeout() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.since) > timeoutStateTTL/2 {
		s.since = time.Now()
		_ = s.marker.Set() // without it the next run only waits longer
	}
}

// evaluateWithUpstream is Evaluate for a host that has an upstream proxy.
func (dialer *Dialer) evaluateWithUpstream(ctx context.Context, r *Route) {
	ctx, cancel := context.WithTimeout(ctx, dialer.config.Timeout)
	defer cancel()
	requested := r.Destination
	u := r.Rules.UpstreamProxy()
	dialer.evaluateAddresses(ctx, r, !u.IsExempt(requested))
	if len(r.resolved) == 0 && r.Failure != nil {
		if errors.Is(r.Failure, errNoAnswer) {
			dialer.resolverTimeout.recordTimeout()
		}
		r.Verdict = r.Rules.DecideUnresolved(requested)
		r.lookupFailure = r.Failure
		r.Failure = nil
	}
	proxies, err := dialer.upstream.Proxies(ctx, u)
	r.IsUpstreamProxy = slices.ContainsFunc(proxies, func(h netrule.Hop) bool { return dialer.isProxy(ctx, r, h.At) })
	if r.IsUpstreamProxy {
		r.Verdict = settings.Verdict{
			Reason: "it is the upstream proxy, which is reached only through sluice's own",
			Source: u.Source,
		}
		return
	}
	if !r.Allowed {
		return
	}
	// The upstream's loopback and metadata service are another machine's.
	if class := r.Rules.Classify(r.Destination); class == netrule.ClassLoopback || class == netrule.ClassMetadata {
		r.hops = directOnly
		return
	}
	if err == nil {
		r.hops, err = dialer.upstream.Hops(ctx, u, r.targetDestination(), r.Inbound == HTTP || requested.Port == 80)
	}
	if err != nil {
		r.Failure = &Failure{Stage: Upstream, Err: err}
		return
	}
	if r.hops[0].Scheme != netrule.SchemeDirect {
		r.Via = r.hops[0].String()
	} else if r.lookupFailure != nil && len(r.hops) == 1 {
		dialer.evaluateAddresses(ctx, r, false)
	}
	// A proxy may pick any of the addresses, so one that is denied denies them all.
	if r.firstDenial != nil &&
		slices.ContainsFunc(r.hops, func(h netrule.Hop) bool { return h.Scheme != netrule.SchemeDirect }) {
		r.Verdict = *r.firstDenial
		r.Via = ""
	}
}

// isProxy reports whether a route leads to the upstream proxy at the given address, under any name.
func (dialer *Dialer) isProxy(ctx context.Context, r *Route, proxyAddress netrule.Destination) bool {
	if proxyAddress.Port == 0 { // the proxy is on a Unix socket
		return false
	}
	if d := r.Destination; d.Port != proxyAddress.Port || d.Host() == proxyAddress.Host() {
		return d.Port == proxyAddress.Port
	}
	isHostAddr := func(addr netip.Addr) bool {
		return addr.IsLoopback() || addr.IsUnspecified() || r.Rules.HostNetwork().HasAddr(addr)
	}
	addrs, _ := dialer.resolveUpstream(ctx, proxyAddress)
	return slices.ContainsFunc(addrs, func(a netip.Addr) bool {
		return slices.ContainsFunc(
			r.resolved,
			func(b netip.Addr) bool {
				return a.Unmap().WithZone("") == b.Unmap() || (isHostAddr(a.Unmap()) && isHostAddr(b.Unmap()))
			},
		)
	})
}

// resolveUpstream returns the addresses of an upstream proxy. The lookup is not subject to the host rules.
func (dialer *Dialer) resolveUpstream(ctx context.Context, proxyAddress netrule.Destination) ([]netip.Addr, error) {
	if proxyAddress.Name == "" {
		return []netip.Addr{proxyAddress.Addr}, nil
	}
	e := Event{Destination: proxyAddress}
	if addrs := dialer.Resolve(
		ctx,
		dialer.Rules().HostNetwork(),
		func(netrule.Destination) settings.Verdict { return settings.Verdict{Allowed: true} },
		&e,
		nil,
	).Addrs; e.Failure == nil {
		return addrs, nil
	}
	return nil, e.Failure.Err
}

func (dialer *Dialer) dialUpstream(ctx context.Context, proxyAddress netrule.Destination) (*net.TCPConn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialer.config.Timeout/3) // leaves time for the next in a script's list
	defer cancel()
	addrs, err := dialer.resolveUpstream(ctx, proxyAddress)
	if err != nil {
		return nil, err
	}
	return dialer.dialHappyEyeballs(ctx, addrs, proxyAddress.Port)
}

// tryHops calls try for the route's hops until one is reached. The direct way is among them only if the
// settings say so.
func (dialer *Dialer) tryHops(r *Route, try func(netrule.Hop) error) (hop netrule.Hop, failure *Failure) {
	for _, hop = range r.hops {
		err := error(r.lookupFailure)
		if hop.Scheme != netrule.SchemeDirect || len(r.allowedAddrs) > 0 {
			err = try(hop)
		}
		if err == nil {
			return hop, nil
		}
		upstreamErr, isUpstreamError := errors.AsType[*upstream.Error](err)
		var isFailure bool
		failure, isFailure = errors.AsType[*Failure](err)
		switch {
		case isUpstreamError && upstreamErr.Unreachable:
			failure = &Failure{Stage: Upstream, Err: upstreamErr}
			dialer.upstream.MarkUnreachable(hop)
		case isUpstreamError:
			return hop, &Failure{Stage: Upstream, Err: upstreamErr}
		case !isFailure:
			return hop, &Failure{Stage: Exchanging, Err: err}
		}
	}
	return hop, failure
}

// IsUpstream reports whether an upstream proxy listens at addr.
func (dialer *Dialer) IsUpstream(ctx context.Context, addr netip.AddrPort) bool {
	rules := dialer.Rules()
	if rules.UpstreamProxy() == nil {
		return false
	}
	route := &Route{Rules: rules, resolved: []netip.Addr{addr.Addr()}}
	route.Destination = netrule.Destination{Addr: addr.Addr(), Port: addr.Port()}
	proxies, _ := dialer.upstream.Proxies(ctx, rules.UpstreamProxy()) // each connection reports it
	return slices.ContainsFunc(proxies, func(h netrule.Hop) bool { return dialer.isProxy(ctx, route, h.At) })
}

// CheckUpstream connects to each upstream proxy and logs in, asking for a name that cannot exist.
func (dialer *Dialer) CheckUpstream(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, dialer.config.Timeout)
	defer cancel()
	u := dialer.Rules().UpstreamProxy()
	proxies, err := dialer.upstream.Proxies(ctx, u)
	if u.PAC == "" {
		isFallback := func(hop netrule.Hop) bool { return hop != u.Plain && hop != u.Tunnel }
		proxies = slices.DeleteFunc(proxies, isFallback)
	}
	err = errors.Join(err, u.VariableError)
	for _, hop := range proxies {
		err = errors.Join(err, dialer.checkHops(ctx, u, u.ListHops(hop)))
	}
	return err
}

// checkHops logs in to the first of hops that is reachable.
func (dialer *Dialer) checkHops(ctx context.Context, u *netrule.Upstream, hops []netrule.Hop) error {
	target := netrule.Destination{Name: "sluice.invalid", Port: 443}
	var dialErrors error
	for _, hop := range hops {
		conn, err := dialer.upstream.DialTunnel(ctx, hop, u.Login(hop), target, "")
		if err == nil {
			conn.Close()
			return nil
		}
		upstreamErr, isUpstreamError := errors.AsType[*upstream.Error](err)
		if isUpstreamError && upstreamErr.Answered {
			return nil
		}
		if !isUpstreamError || !upstreamErr.Unreachable {
			return err
		}
		dialErrors = errors.Join(dialErrors, err)
	}
	return dialErrors
}

// UpstreamPorts returns the ports of the upstream proxies that run on this host.
func (dialer *Dialer) UpstreamPorts(ctx context.Context) (ports []uint16, _ error) {
	u := dialer.Rules().UpstreamProxy()
	if u == nil {
		return nil, nil
	}
	proxies, err := dialer.upstream.Proxies(ctx, u)
	for _, hop := range proxies {
		if dialer.IsUpstream(ctx, netip.AddrPortFrom(netrule.Loopback4, hop.At.Port)) {
			ports = append(ports, hop.At.Port)
		}
	}
	return ports, err
}
