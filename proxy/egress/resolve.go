package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/proxy/internal/boundedmap"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
)

// Resolver finds the addresses of a canonical name, exactly as given.
type Resolver interface {
	// Hosts consults the hosts file and sends no query.
	Hosts(name string) []netip.Addr
	// Query asks DNS. A name that does not exist is a *net.DNSError with IsNotFound.
	Query(ctx context.Context, name string) (Answer, error)
}

type hostResolver struct{ nameservers *nameserverList }

var errNoQuery = errors.New("no query may be sent")

var hostsOnly = net.Resolver{
	PreferGo: true,
	Dial:     func(context.Context, string, string) (net.Conn, error) { return nil, errNoQuery },
}

func (hostResolver) Hosts(name string) []netip.Addr {
	addrs, _ := hostsOnly.LookupNetIP(context.Background(), "ip", name)
	return addrs
}

func (r hostResolver) Query(ctx context.Context, name string) (Answer, error) {
	collector := &recordCollector{targets: map[string]string{}}
	// The final dot keeps the resolver from trying search domains that nobody evaluated.
	addrs, err := r.nameservers.newResolver(collector).LookupNetIP(ctx, "ip", name+".")
	return collector.buildAnswer(name, addrs), err
}

// IsNotFound reports whether err says that a name does not exist.
func IsNotFound(err error) bool {
	dnsErr, ok := errors.AsType[*net.DNSError](err)
	return ok && dnsErr.IsNotFound
}

const (
	// lookupTTL is shorter than nearly every TTL, and long enough to cover a burst of connections.
	lookupTTL  = 5 * time.Second
	maxLookups = 4096
)

type lookupKey struct {
	name  string
	query bool
}

type lookup struct {
	done      chan struct{}
	startTime time.Time
	answer    Answer
	err       error
	expires   time.Time // zero while it is in flight; guarded by lookupCache.mu
}

// lookupCache shares lookups that are in flight or recent.
type lookupCache struct {
	// missCount counts the calls of get that found no completed lookup.
	missCount atomic.Uint64

	mu      sync.Mutex
	entries boundedmap.Map[lookupKey, *lookup]
}

func (c *lookupCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Clear()
}

var errNoAnswer = errors.New("the resolver did not answer")

// get waits for a lookup. If getTimeout is not nil, it returns errNoAnswer once the lookup has run that long.
func (c *lookupCache) get(
	ctx context.Context,
	key lookupKey,
	getTimeout func() time.Duration,
	resolve func() (Answer, error),
) (Answer, error) {
	c.mu.Lock()
	l := c.entries.Get(key)
	if l == nil || (!l.expires.IsZero() && time.Now().After(l.expires)) {
		l = &lookup{done: make(chan struct{}), startTime: time.Now()}
		c.entries.Put(key, l, maxLookups)
		go func() {
			defer close(l.done)
			l.answer, l.err = resolve()
			c.mu.Lock()
			defer c.mu.Unlock()
			l.expires = time.Now()
			if l.err == nil || IsNotFound(l.err) {
				l.expires = l.expires.Add(lookupTTL)
			}
		}()
	}
	if l.expires.IsZero() {
		c.missCount.Add(1)
	}
	c.mu.Unlock()
	var timeout <-chan time.Time
	select {
	case <-l.done:
		return l.answer, l.err
	default:
		if getTimeout != nil {
			timeout = time.After(time.Until(l.startTime.Add(getTimeout())))
		}
	}
	select {
	case <-l.done:
		return l.answer, l.err
	case <-timeout:
		return Answer{}, errNoAnswer
	case <-ctx.Done():
		return Answer{}, ctx.Err()
	}
}

// Resolve finds the addresses of e's name, and sends no query that decide does not allow.
// If it finds none, e says why. With a nil getTimeout it waits for the resolver's own timeout.
func (dialer *Dialer) Resolve(
	ctx context.Context,
	hostNetwork netrule.HostNetwork,
	decide func(netrule.Destination) settings.Verdict,
	e *Event,
	getTimeout func() time.Duration,
) Answer {
	d := e.Destination
	if netrule.IsLocalhost(d.Name) {
		return Answer{Addrs: []netip.Addr{netrule.Loopback4, netip.IPv6Loopback()}}
	}
	answer, _ := dialer.lookups.get(
		ctx,
		lookupKey{name: d.Name},
		nil,
		func() (Answer, error) { return Answer{Addrs: dialer.config.Resolver.Hosts(d.Name)}, nil },
	)
	if len(answer.Addrs) > 0 {
		return answer
	}
	var denial *settings.Verdict
	for i, c := range hostNetwork.ExpandSearchDomains(d) {
		v := decide(c)
		if !v.Allowed {
			if i == 0 {
				denial = &v
			}
			continue
		}
		name := c.Name
		if c.Full != "" {
			name = c.Full
		}
		answer, err := dialer.lookups.get(ctx, lookupKey{name, true}, getTimeout, func() (Answer, error) {
			ctx, cancel := context.WithTimeout(dialer.ctx, dialer.config.Timeout)
			defer cancel()
			return dialer.config.Resolver.Query(ctx, name)
		})
		if len(answer.Addrs) > 0 {
			e.Destination = c
			return answer
		}
		e.Verdict = v
		if err != nil && !IsNotFound(err) {
			e.Failure = &Failure{Stage: Resolving, Err: err}
			return Answer{}
		}
	}
	if denial != nil {
		e.Verdict = *denial
	} else {
		e.Failure = &Failure{Stage: Resolving, Err: &net.DNSError{Err: "no such host", Name: d.Name, IsNotFound: true}}
	}
	return Answer{}
}
