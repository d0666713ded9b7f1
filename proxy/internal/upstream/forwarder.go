package upstream

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/internal/relay"
)

// Forwarder sends plain HTTP to a proxy in absolute form, since many allow CONNECT only to port 443.
type Forwarder struct {
	account *account
	timeout time.Duration
	// NTLM and Negotiate bind a connection, so each of their requests gets one of its own.
	pooled, unpooled *http.Transport
}

// dialAuthParams is what a request's dial needs to know.
type dialAuthParams struct {
	method method
	probe  request
}

type dialAuthParamsKey struct{}

// NewForwarder returns a forwarder whose transports are copies of base.
func (c *Client) NewForwarder(
	hop netrule.Hop,
	login netrule.Login,
	base *http.Transport,
	timeout time.Duration,
) *Forwarder {
	f := &Forwarder{account: c.getAccount(hop, login), timeout: timeout, pooled: base.Clone()}
	f.pooled.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: hop.At.String()})
	f.pooled.DialContext = f.dial
	f.unpooled = f.pooled.Clone()
	f.unpooled.DisableKeepAlives = true
	return f
}

// CloseIdleConnections closes the connections that are kept.
func (f *Forwarder) CloseIdleConnections() { f.pooled.CloseIdleConnections() }

func (f *Forwarder) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	params := ctx.Value(dialAuthParamsKey{}).(dialAuthParams)
	conn, header, err := f.account.dialAuthenticated(ctx, params.method, params.probe)
	if err != nil {
		return nil, err
	}
	return &authorizingConn{conn, header}, conn.SetDeadline(time.Time{})
}

// authorizingConn adds a Proxy-Authorization to the first request, which is known only once its connection is.
type authorizingConn struct {
	*relay.Conn
	header string
}

func (c *authorizingConn) Write(p []byte) (int, error) {
	end := bytes.IndexByte(p, '\n') + 1
	if c.header == "" || end == 0 {
		return c.Conn.Write(p)
	}
	authorized := slices.Concat(p[:end], []byte("Proxy-Authorization: "+c.header+"\r\n"), p[end:])
	c.header = ""
	if _, err := c.Conn.Write(authorized); err != nil {
		return 0, err
	}
	return len(p), nil
}

// RoundTrip sends a request whose Host is the destination that was evaluated.
func (f *Forwarder) RoundTrip(req *http.Request) (*http.Response, error) {
	a := f.account
	ctx := req.Context()
	probe := request{http.MethodHead, "http://" + req.Host + "/", req.Host, a.client.Via(req.Header.Get("Via"))}
	bodiless := req.Body == nil || req.Body == http.NoBody
	// A body can be sent only once, so what the proxy wants must be known before it.
	if m, verified := a.getState(); !bodiless && !verified && m == anonymous && a.hasCredentials(ctx) {
		if err := f.probeAuthSchemes(ctx, probe); err != nil {
			return nil, asError(a.hop, err)
		}
	}
	resp, err := a.sendWithAuth(ctx, bodiless, func(m method) (*http.Response, error) {
		transport := f.unpooled
		header := req.Header.Clone()
		header.Set("Via", probe.via)
		if m == anonymous || m == basic {
			credential, _, err := a.buildAuthorization(ctx, m)
			if err != nil {
				return nil, err
			} else if m == basic {
				header.Set("Proxy-Authorization", credential)
			}
			transport = f.pooled
			m = anonymous
		}
		authorized := req.WithContext(context.WithValue(ctx, dialAuthParamsKey{}, dialAuthParams{m, probe}))
		authorized.Header = header
		return transport.RoundTrip(authorized)
	})
	if op, ok := err.(*net.OpError); ok && op.Op == "proxyconnect" { //nolint:errorlint // only net/http's own wrapping
		err = op.Err
	}
	if err != nil {
		return nil, asError(a.hop, err)
	}
	return resp, nil
}

// probeAuthSchemes sends a request without credentials, which a proxy that wants some answers itself.
func (f *Forwarder) probeAuthSchemes(ctx context.Context, probe request) error {
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	_, _, err := f.account.attemptAuth(ctx, func(m method) (*http.Response, error) {
		conn, header, err := f.account.dialAuthenticated(ctx, m, probe)
		if err != nil {
			return nil, err
		}
		defer conn.Discard()
		return sendRequest(ctx, conn, probe, header)
	})
	return err
}

// hasCredentials reports whether there is a login or a Kerberos ticket for the proxy.
func (a *account) hasCredentials(ctx context.Context) bool {
	_, ticketCacheErr := os.Stat("/tmp/krb5cc_" + strconv.Itoa(os.Getuid()))
	env := a.client.getHostEnv()
	if a.login.User != "" || ticketCacheErr == nil || (env != nil && env.Getenv("KRB5CCNAME") != "") {
		return true
	}
	if _, err := os.Stat("/etc/krb5.conf"); env == nil || (err != nil && env.Getenv("KRB5_CONFIG") == "") {
		return false
	}
	// Only the helper reads the cache that default_ccache_name selects.
	_, _, err := a.buildAuthorization(ctx, negotiate)
	return err == nil
}

// IsProxyResponse reports whether an error reply shows that the proxy made it, and not the origin.
func IsProxyResponse(resp *http.Response) bool {
	h := resp.Header
	return resp.StatusCode >= 400 && (h.Get("X-Squid-Error")+h.Get("X-Sluice-Error") != "" ||
		strings.Contains(h.Get("Proxy-Status"), "error=") || strings.HasPrefix(h.Get("Server"), "tinyproxy"))
}
