package egress

import (
	"context"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// nameserverList holds the host's nameservers, as the rules last gave them.
type nameserverList struct {
	mu        sync.Mutex
	addresses []string
	known     bool
	changed   bool // addresses has been replaced at least once
}

// update stores addresses, and reports whether they are new.
func (l *nameserverList) update(addresses []string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known && slices.Equal(l.addresses, addresses) {
		return false
	}
	l.changed = l.known
	l.known = true
	l.addresses = addresses
	return true
}

// newResolver returns the resolver for one lookup, which passes its replies to collector. Go reads resolv.conf again at
// most every five seconds, or never with "options no-reload", so after a change a query for a removed nameserver goes
// to a current one.
func (l *nameserverList) newResolver(collector *recordCollector) *net.Resolver {
	// Other systems have a resolver service, which follows changes itself.
	if runtime.GOOS != "linux" {
		return net.DefaultResolver
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	addresses := l.addresses
	mayBeStale := l.changed && len(addresses) > 0
	var dialCount atomic.Uint32
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		if mayBeStale && !slices.Contains(addresses, host) {
			// Each attempt dials twice, for the A and the AAAA query.
			attempt := int(dialCount.Add(1)-1) / 2
			host = addresses[attempt%len(addresses)]
		}
		conn, err := new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(host, port))
		if udpConn, isUDP := conn.(*net.UDPConn); isUDP {
			return collectingConn{UDPConn: udpConn, collector: collector}, nil
		}
		return conn, err
	}
	return &net.Resolver{PreferGo: true, Dial: dial}
}

// updateNameservers discards what other nameservers than addresses have answered, or left unanswered.
func (dialer *Dialer) updateNameservers(addresses []string) {
	if !dialer.nameservers.update(addresses) {
		return
	}
	dialer.lookups.clear()
	if host := dialer.config.Host; host != nil {
		dialer.resolverTimeout.reset(host.Env.Marker("silent", strings.Join(addresses, " "), timeoutStateTTL))
	}
}
