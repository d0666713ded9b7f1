package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/policy/netrule"
)

// pool keeps connections for requests.
type pool interface {
	http.RoundTripper
	CloseIdleConnections()
}

// maxPools bounds the pools that approvals can create.
const maxPools = 256

type poolKey struct {
	hop    netrule.Hop
	isTLS  bool
	caFile string
	// isHTTP1Only is set for an intercepted HTTP/1 client. It has one request at a time on a connection, so
	// HTTP/2 to the origin would only add cost.
	isHTTP1Only bool
	// approvedAddrs lists the addresses that an approval allowed. It keeps those connections
	// from being reused by a request that is not allowed to reach the same addresses.
	approvedAddrs string
}

// pools holds the idle connections that one set of rules allowed.
type pools struct {
	mu    sync.Mutex
	rules *netrule.RuleSet
	byKey map[poolKey]pool
}

// getPool drops the idle connections if the rules have changed.
func (dialer *Dialer) getPool(rules *netrule.RuleSet, key poolKey) pool {
	p := &dialer.pools
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rules != rules || len(p.byKey) >= maxPools {
		p.closeIdle()
		p.rules = rules
		p.byKey = map[poolKey]pool{}
	}
	if p.byKey[key] == nil {
		p.byKey[key] = dialer.newPool(rules, key)
	}
	return p.byKey[key]
}

func (p *pools) closeIdle() {
	for _, transport := range p.byKey {
		transport.CloseIdleConnections()
	}
}

func (dialer *Dialer) newPool(rules *netrule.RuleSet, key poolKey) pool {
	t := &http.Transport{
		DisableCompression:     true,
		MaxIdleConns:           512,
		MaxIdleConnsPerHost:    128,
		IdleConnTimeout:        30 * time.Second,
		ExpectContinueTimeout:  time.Second,
		TLSHandshakeTimeout:    dialer.config.Timeout,
		MaxResponseHeaderBytes: MaxHeaderBytes,
	}
	if hop := key.hop; !key.isTLS && (hop.Scheme == netrule.SchemeHTTP || hop.Scheme == netrule.SchemeHTTPS) {
		return dialer.upstream.NewForwarder(hop, rules.UpstreamProxy().Login(hop), t, dialer.config.Timeout)
	}
	t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := dialer.dialHop(ctx, ctx.Value(routeKey{}).(*Route), key.hop)
		if err != nil {
			return nil, err
		}
		return conn, nil
	}
	if key.isTLS {
		t.TLSClientConfig = &tls.Config{RootCAs: dialer.roots()}
		t.ForceAttemptHTTP2 = !key.isHTTP1Only
		if key.caFile != "" {
			caPEM, _ := os.ReadFile(key.caFile) // without them nothing is trusted
			t.TLSClientConfig.RootCAs = dialer.newCertPool(append(caPEM, '\n'))
		}
	}
	return t
}

type routeKey struct{}

// SendRequest sends a request along its evaluated route, and returns the last hop that it tried.
func (dialer *Dialer) SendRequest(
	r *Route,
	req *http.Request,
) (resp *http.Response, lastHop netrule.Hop, failure *Failure) {
	req = req.WithContext(context.WithValue(req.Context(), routeKey{}, new(*r))) // a dial may outlast its request
	poolRules := r.Rules
	approvedAddrs := ""
	if r.rulesBeforeApproval != nil {
		// Each approval returns a new RuleSet, which would otherwise discard every pool.
		poolRules = r.rulesBeforeApproval
		approvedAddrs = fmt.Sprint(r.allowedAddrs)
	}
	lastHop, failure = dialer.tryHops(r, func(hop netrule.Hop) (err error) {
		isTLS := req.URL.Scheme == "https"
		if hop.Scheme != netrule.SchemeDirect &&
			!isTLS { // the proxy goes by this name, so it must be the one that was evaluated
			req.Host = strings.TrimSuffix(r.targetDestination().String(), ":80")
		}
		caFile := dialer.config.FindCAFile(r.Destination)
		isHTTP1Only := req.TLS != nil && req.ProtoMajor == 1
		resp, err = dialer.getPool(poolRules, poolKey{hop, isTLS, caFile, isHTTP1Only, approvedAddrs}).RoundTrip(req)
		if errors.As(err, new(*tls.CertificateVerificationError)) && isTLS {
			return &Failure{Stage: Securing, Err: err}
		}
		isSwitched := err == nil && resp.StatusCode == http.StatusSwitchingProtocols
		if isSwitched && r.Request.Method != "" && req.Header.Get("Upgrade") == "" {
			resp.Body.Close()
			return errUnrequestedUpgrade
		}
		return err
	})
	return resp, lastHop, failure
}
