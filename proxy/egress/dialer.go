// Package egress is the only dial path of the proxy. It evaluates a name, resolves it once, evaluates each
// address, and dials only an allowed address. It is not a supported API.
package egress

import (
	"context"
	"crypto/x509"
	"net"
	"net/netip"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

const (
	// MaxHeaderBytes limits the header of an HTTP request or response.
	MaxHeaderBytes = 256 << 10
	// DefaultTimeout bounds a client's request header, and each of resolving and connecting.
	DefaultTimeout = 30 * time.Second
)

// Config says how a Dialer evaluates and reaches destinations.
type Config struct {
	// Rules returns the rules in force. It is asked for each connection, request and query.
	Rules func() *netrule.RuleSet
	// OnEvent receives each decision. It is called from many goroutines.
	OnEvent func(Event)
	// Approve is asked about a connection's denials so far. It returns the rules to evaluate it by instead, or nil.
	Approve func(context.Context, []Event) *netrule.RuleSet
	// RestoreName maps a synthetic address back to its name, and returns false for an unallocated one. It may be nil.
	RestoreName func(netrule.Destination) (netrule.Destination, bool)
	// FindCAFile returns the path of additional root CAs for a destination, or "". It may be nil.
	FindCAFile func(netrule.Destination) string

	// Host provides extra root CAs, the helper executable and state markers. It may be nil.
	Host *Host
	// RetryPassword sends the upstream proxy a password that it lately rejected.
	RetryPassword bool
	// Timeout replaces DefaultTimeout.
	Timeout time.Duration
	// Resolver and Dial replace the host's.
	Resolver Resolver
	Dial     func(context.Context, netip.AddrPort) (*net.TCPConn, error)
}

// Dialer authorizes destinations and connects to them, directly or through an upstream proxy.
type Dialer struct {
	ctx             context.Context
	config          Config
	pools           pools
	upstream        *upstream.Client
	roots           func() *x509.CertPool
	resolverTimeout resolverTimeoutState
	lookups         lookupCache
	nameservers     *nameserverList
	connections     connectionTable
}

// New returns a Dialer whose DNS queries end with ctx.
func New(ctx context.Context, c Config) *Dialer {
	if c.Timeout == 0 {
		c.Timeout = DefaultTimeout
	}
	nameservers := new(nameserverList)
	if c.Resolver == nil {
		c.Resolver = hostResolver{nameservers}
	}
	if c.Dial == nil {
		c.Dial = DialTCP
	}
	if c.OnEvent == nil {
		c.OnEvent = func(Event) {}
	}
	if c.RestoreName == nil {
		c.RestoreName = func(d netrule.Destination) (netrule.Destination, bool) { return d, true }
	}
	if c.FindCAFile == nil {
		c.FindCAFile = func(netrule.Destination) string { return "" }
	}
	dialer := &Dialer{ctx: ctx, config: c, nameservers: nameservers}
	dialer.roots = func() *x509.CertPool { return nil }
	if c.Host != nil {
		cache := new(rootCache)
		dialer.roots = func() *x509.CertPool { return cache.get(c.Host) }
		dialer.updateNameservers(c.Host.Nameservers)
	}
	dialer.upstream = upstream.New(
		upstream.Config{Dial: dialer.dialUpstream, Roots: dialer.roots, Host: c.Host, Retry: c.RetryPassword},
	)
	return dialer
}

// Rules returns the rules in force.
func (dialer *Dialer) Rules() *netrule.RuleSet {
	rules := dialer.config.Rules()
	dialer.updateNameservers(rules.HostNetwork().Nameservers)
	return rules
}

// Host gives access to the host machine.
type Host = upstream.Host

// Report passes e to Config.OnEvent.
func (dialer *Dialer) Report(e Event) { dialer.config.OnEvent(e) }

// IsLoop reports whether a request with this Via header has already passed through the Dialer.
func (dialer *Dialer) IsLoop(via string) bool { return dialer.upstream.IsLoop(via) }

// Close stops the helper processes and closes idle connections.
func (dialer *Dialer) Close() {
	dialer.upstream.Close()
	dialer.pools.mu.Lock()
	defer dialer.pools.mu.Unlock()
	dialer.pools.closeIdle()
}
