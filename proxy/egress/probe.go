package egress

import (
	"context"
	"crypto/tls"
	"net/netip"

	"github.com/sluice/sluice/policy/netrule"
)

// Finding is what the dial path makes of a destination.
type Finding struct {
	Event
	// Addresses are all that its name resolved to.
	Addresses []Address `json:"addresses,omitempty"`
	// Reached is the last step that a probe completed.
	Reached Stage `json:"reached,omitempty"`
}

// Address is one address of a destination.
type Address struct {
	Addr    netip.Addr    `json:"address"`
	Class   netrule.Class `json:"class"`
	Allowed bool          `json:"allowed"`
}

// Explain evaluates a destination as a connection to it would be evaluated. It looks the name up only if
// the rules allow that.
func (dialer *Dialer) Explain(ctx context.Context, d netrule.Destination) Finding {
	return dialer.newFinding(dialer.Evaluate(ctx, dialer.Rules(), "", d))
}

func (dialer *Dialer) newFinding(r *Route) Finding {
	f := Finding{Event: r.Event}
	rules := dialer.Rules()
	d := r.Destination
	for _, addr := range r.resolved {
		d.Addr = addr.Unmap()
		f.Addresses = append(f.Addresses, Address{d.Addr, rules.Classify(d), rules.Decide(d).Allowed})
	}
	return f
}

// Probe is Explain, and then connects if that is allowed. With a TLS configuration it also performs the handshake.
func (dialer *Dialer) Probe(ctx context.Context, d netrule.Destination, tlsConfig *tls.Config) Finding {
	r := dialer.Evaluate(ctx, dialer.Rules(), "", d)
	conn := dialer.DialRoute(ctx, r)
	f := dialer.newFinding(r)
	if conn == nil {
		return f
	}
	defer conn.Close()
	f.Reached = Connecting
	if tlsConfig == nil {
		return f
	}
	ctx, cancel := context.WithTimeout(ctx, dialer.config.Timeout)
	defer cancel()
	tlsConfig.ServerName = d.Host()
	tlsConfig.RootCAs = dialer.roots()
	if err := tls.Client(conn, tlsConfig).HandshakeContext(ctx); err != nil {
		f.Failure = &Failure{Stage: Securing, Err: err}
	} else {
		f.Reached = Securing
	}
	return f
}
