// Package upstream speaks to the proxy that stands between the host and the
// internet. It evaluates nothing: its caller has allowed each destination already.
package upstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/proxy/internal/boundedmap"

	xproxy "golang.org/x/net/proxy"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/internal/relay"
	"github.com/sluice/sluice/proxy/upstreamhelper"
)

// Host gives access to the host machine. All fields are required.
type Host struct {
	// Env holds the helper's environment and the state markers that runs share.
	Env *hostenv.Host
	// Nameservers are the host's nameservers at start-up.
	Nameservers []string
	// FindHelper returns the path of a trusted executable.
	FindHelper func(name string) (string, error)
	// ExtraCAs returns the additional root CAs that are currently configured, as PEM.
	ExtraCAs func() ([]byte, error)
	// NewCertPool returns the system's root CAs with extraPEM added.
	NewCertPool func(extraPEM []byte) *x509.CertPool
}

// Config says how a client reaches proxies.
type Config struct {
	// Dial connects to a proxy.
	Dial  func(context.Context, netrule.Destination) (*net.TCPConn, error)
	Roots func() *x509.CertPool
	// Host may be nil.
	Host *Host
	// Retry sends a password again that was lately rejected.
	Retry bool
}

// Client holds what is known of each proxy.
type Client struct {
	config       Config
	id           string
	secrets, pac upstreamhelper.Process

	mu         sync.Mutex
	accounts   map[accountKey]*account
	routes     boundedmap.Map[string, route]
	pacProxies []netrule.Hop // every proxy that a script has named
}

// New returns a client. It starts nothing.
func New(config Config) *Client {
	c := &Client{config: config, id: "sluice-" + rand.Text()[:12], accounts: map[accountKey]*account{}}
	for _, p := range []*upstreamhelper.Process{&c.secrets, &c.pac} {
		p.FindExecutable = func(name string) (string, error) { return "", errors.New(name + " cannot be found") }
		if config.Host != nil {
			p.FindExecutable = config.Host.FindHelper
			p.Env = config.Host.Env.Environ
		}
	}
	return c
}

func (c *Client) getHostEnv() *hostenv.Host {
	if c.config.Host == nil {
		return nil
	}
	return c.config.Host.Env
}

// Close ends the helpers.
func (c *Client) Close() {
	c.secrets.Close()
	c.pac.Close()
}

// Error is a proxy's failure.
type Error struct {
	Hop netrule.Hop
	// Unreachable is set if the proxy was not reached, so that another may be tried.
	Unreachable bool
	// Answered is set if the proxy accepted the login, and then did not connect.
	Answered bool
	Err      error
}

func (e *Error) Error() string { return "the upstream proxy " + e.Hop.String() + " " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

func newError(hop netrule.Hop, format string, args ...any) error {
	return &Error{Hop: hop, Err: fmt.Errorf(format, args...)}
}

// Via returns the Via header for a request that came with the header before.
func (c *Client) Via(incomingVia string) string {
	return strings.TrimPrefix(incomingVia+", 1.1 "+c.id, ", ")
}

// IsLoop reports whether a request with this Via header has been here already.
func (c *Client) IsLoop(via string) bool { return strings.Contains(via, c.id) }

// dialProxy connects to a proxy. The connection's deadline is that of ctx.
func (c *Client) dialProxy(ctx context.Context, hop netrule.Hop) (*relay.Conn, error) {
	conn, err := c.dialSocket(ctx, hop)
	if err != nil {
		return nil, &Error{Hop: hop, Unreachable: true, Err: fmt.Errorf("cannot be reached: %w", err)}
	}
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)
	if hop.Scheme == netrule.SchemeHTTPS {
		tlsConn := tls.Client(conn.Conn, &tls.Config{ServerName: hop.At.Host(), RootCAs: c.config.Roots()})
		if err := tlsConn.HandshakeContext(ctx); err != nil {
			conn.Discard()
			return nil, &Error{Hop: hop, Unreachable: true, Err: fmt.Errorf("failed at TLS: %w", err)}
		}
		conn.Conn = tlsConn
	}
	return conn, nil
}

func (c *Client) dialSocket(ctx context.Context, hop netrule.Hop) (*relay.Conn, error) {
	if hop.SocketPath != "" {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", hop.SocketPath)
		return &relay.Conn{Conn: conn}, err
	}
	tcp, err := c.config.Dial(ctx, hop.At)
	return relay.Wrap(tcp), err
}

// request is one that has no body. Its parts are canonical or made here, so they hold no line end.
type request struct{ method, target, host, via string }

const maxReplyBytes = 1 << 20

// sendRequest sends a request and reads the reply, leaving the connection ready for more.
func sendRequest(ctx context.Context, conn *relay.Conn, r request, authorization string) (*http.Response, error) {
	defer context.AfterFunc(ctx, func() { conn.TCP.Close() })()
	text := fmt.Sprintf(
		"%s %s HTTP/1.1\r\nHost: %s\r\nVia: %s\r\nProxy-Connection: keep-alive\r\n",
		r.method,
		r.target,
		r.host,
		r.via,
	)

	if authorization != "" {
		text += "Proxy-Authorization: " + authorization + "\r\n"
	}
	if _, err := io.WriteString(conn, text+"\r\n"); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	in := bufio.NewReader(io.LimitReader(conn, maxReplyBytes))
	resp, err := http.ReadResponse(in, &http.Request{Method: r.method})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err) // the end of ctx shows as a closed connection
	}
	if resp.StatusCode == http.StatusProxyAuthRequired && !resp.Close {
		_, err = io.Copy(io.Discard, resp.Body)
	}
	conn.Head, _ = in.Peek(in.Buffered())
	resp.Body = http.NoBody
	return resp, err
}

// DialTunnel returns a connection to the destination through a proxy, which is given its name.
func (c *Client) DialTunnel(
	ctx context.Context,
	hop netrule.Hop,
	login netrule.Login,
	to netrule.Destination,
	via string,
) (conn *relay.Conn, err error) {
	a := c.getAccount(hop, login)
	r := request{http.MethodConnect, to.String(), to.String(), c.Via(via)}
	if hop.Scheme == netrule.SchemeSOCKS5 {
		return a.dialSOCKS(ctx, to)
	}
	if hop.Scheme == netrule.SchemeSOCKS4 || hop.Scheme == netrule.SchemeSOCKS4A {
		return c.dialSOCKS4(ctx, hop, login.User, to)
	}
	resp, err := a.sendWithAuth(ctx, true, func(m method) (resp *http.Response, err error) {
		conn.Discard()
		var authorization string
		conn, authorization, err = a.dialAuthenticated(ctx, m, r)
		if err != nil {
			return nil, err
		}
		return sendRequest(ctx, conn, r, authorization)
	})
	if err == nil && resp.StatusCode/100 != 2 {
		err = NewResponseError(hop, resp)
	}
	if err != nil {
		conn.Discard()
		return nil, asError(hop, err)
	}
	return conn, conn.SetDeadline(time.Time{})
}

// NewResponseError describes a proxy's own error reply.
func NewResponseError(hop netrule.Hop, resp *http.Response) error {
	if resp.StatusCode == http.StatusLoopDetected {
		return newError(hop, "leads back into sluice")
	}
	status := fmt.Sprint(resp.StatusCode, " ", http.StatusText(resp.StatusCode))
	description := "could not connect"
	if resp.StatusCode == http.StatusForbidden {
		description = "refused it by its own rules"
	}
	return &Error{Hop: hop, Answered: true, Err: fmt.Errorf("%s (%s)", description, status)}
}

func asError(hop netrule.Hop, err error) error {
	if _, ok := errors.AsType[*Error](err); ok {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return newError(hop, "did not answer: %w", os.ErrDeadlineExceeded)
	}
	return newError(hop, "broke off: %w", err)
}

// existingConnDialer hands the SOCKS client a connection that is made already.
type existingConnDialer struct{ net.Conn }

func (c existingConnDialer) Dial(string, string) (net.Conn, error) { return c.Conn, nil }

func (a *account) dialSOCKS(ctx context.Context, to netrule.Destination) (conn *relay.Conn, err error) {
	if a.login.User != "" {
		a.setMethod(basic)
	}
	_, err = a.sendWithAuth(ctx, true, func(m method) (*http.Response, error) {
		var auth *xproxy.Auth
		if m == basic {
			password, err := a.getPassword(ctx)
			if err != nil {
				return nil, err
			}
			auth = &xproxy.Auth{User: a.login.User, Password: password}
		}
		conn, err = a.client.dialProxy(ctx, a.hop)
		if err != nil {
			return nil, err
		}
		dialer, _ := xproxy.SOCKS5("tcp", a.hop.At.String(), auth, existingConnDialer{conn}) // it has no way to fail
		_, err := dialer.(xproxy.ContextDialer).DialContext(ctx, "tcp", to.String())
		switch {
		case err == nil:
			return &http.Response{StatusCode: http.StatusOK}, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, asError(a.hop, err)
		case strings.Contains(err.Error(), "authentication"):
			return &http.Response{
				StatusCode: http.StatusProxyAuthRequired,
				Header:     http.Header{"Proxy-Authenticate": {"Password"}},
			}, nil
		}
		return nil, &Error{Hop: a.hop, Answered: true, Err: fmt.Errorf("refused it: %w", errors.Unwrap(err))}
	})
	if err != nil {
		conn.Discard()
		return nil, err
	}
	return conn, conn.SetDeadline(time.Time{})
}
