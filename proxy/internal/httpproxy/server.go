// Package httpproxy serves HTTP proxy requests, CONNECT and intercepted TLS through ordered goproxy handlers.
package httpproxy

import (
	"cmp"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/sluice/sluice/policy/textutil"
	"github.com/sluice/sluice/proxy/egress"
	"github.com/sluice/sluice/proxy/internal/inject"
	"github.com/sluice/sluice/proxy/internal/relay"
)

// DenialHeader carries the reason on a reply that sluice made itself, which sets it apart from an origin's.
const DenialHeader = "X-Sluice-Error"

type clientKey struct{}

// Config holds the dependencies of a Server. Its fields are required, unless noted.
type Config struct {
	Dialer      *egress.Dialer
	Credentials *inject.Store
	Timeout     time.Duration
	// IsAuthorized checks the "user:password" of a Proxy-Authorization header.
	IsAuthorized func(login string) bool
	// ProxyConnection takes over the stream of a CONNECT request, and calls respond once with the outcome.
	ProxyConnection func(c *relay.Client, r *egress.Route, isGit bool, respond func(ok bool))
	// Control answers the requests to ControlHost. It may be nil.
	Control http.HandlerFunc
}

// Server serves the connections that are passed to ServeConn and InterceptTLS.
type Server struct {
	ctx       context.Context
	config    Config
	http      http.Server
	proxy     *goproxy.ProxyHttpServer
	startOnce sync.Once
	clients   chan net.Conn
}

// clientConn is a connection that the http.Server reads requests from.
type clientConn struct {
	*relay.Client
	origin *egress.Route // the server that the client addresses; nil if it addresses the proxy
	// hasData is set once the client has sent anything, and isHTTP once that has been recognized as HTTP.
	hasData, isHTTP atomic.Bool
}

// ServeConn serves HTTP on c. origin is nil if the client addresses the proxy itself.
func (w *Server) ServeConn(c *relay.Client, origin *egress.Route) {
	w.enqueueConn(&clientConn{Client: c, origin: origin})
}

// New returns a server that stops when ctx ends.
func New(ctx context.Context, config Config) *Server {
	w := &Server{ctx: ctx, config: config, clients: make(chan net.Conn)}
	w.proxy = w.newGoproxy()
	w.http = http.Server{
		Handler:                      w,
		ReadHeaderTimeout:            config.Timeout,
		IdleTimeout:                  10 * time.Minute,
		MaxHeaderBytes:               egress.MaxHeaderBytes,
		ErrorLog:                     log.New(io.Discard, "", 0),
		DisableGeneralOptionsHandler: true,
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, clientKey{}, unwrapClientConn(c))
		},
		ConnState: w.trackConnState,
		HTTP2: &http.HTTP2Config{
			MaxReadFrameSize:              1 << 20,
			MaxReceiveBufferPerStream:     2 << 20,
			MaxReceiveBufferPerConnection: 2 << 20,
		},
	}
	return w
}

func (w *Server) enqueueConn(c net.Conn) {
	w.startOnce.Do(func() { go func() { _ = w.http.Serve(channelListener{w}) }() })
	select {
	case w.clients <- c:
	case <-w.ctx.Done():
		c.Close()
	}
}

type channelListener struct{ server *Server }

func (l channelListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.server.clients:
		return c, nil
	case <-l.server.ctx.Done():
		return nil, net.ErrClosed
	}
}
func (channelListener) Close() error   { return nil }
func (channelListener) Addr() net.Addr { return &net.TCPAddr{} }

func (w *Server) ServeHTTP(rw http.ResponseWriter, req *http.Request) {
	authRequest := &http.Request{Header: http.Header{"Authorization": req.Header["Proxy-Authorization"]}}
	user, password, _ := authRequest.BasicAuth()
	client := req.Context().Value(clientKey{}).(*clientConn)
	client.isHTTP.Store(true)
	switch origin := client.origin; {
	case w.config.Dialer.IsLoop(strings.Join(req.Header["Via"], ",")):
		writeError(rw, http.StatusLoopDetected, "the upstream proxy leads back into sluice")
	case origin != nil && req.TLS != nil:
		w.serveIntercepted(rw, req, origin)
	case origin != nil && req.Method != http.MethodConnect:
		req.URL.Scheme = "http"
		req.URL.Host = cmp.Or(req.Host, origin.Destination.String())
		w.servePlain(rw, req)
	case !w.config.IsAuthorized(user + ":" + password):
		rw.Header().Set("Proxy-Authenticate", `Basic realm="sluice"`)
		writeError(rw, http.StatusProxyAuthRequired, "this proxy needs its credential")
	case w.isControlRequest(req):
		w.config.Control(rw, req)
	case req.Method == http.MethodConnect:
		w.serveConnect(rw, req, user == GitUser)
	default:
		w.servePlain(rw, req)
	}
}

// newErrorResponse is the reply to a request that was denied or failed.
func newErrorResponse(req *http.Request, e egress.Event) *http.Response {
	status, lines := describeEvent(e)
	resp := goproxy.NewResponse(cmp.Or(req, &http.Request{}), "text/plain; charset=utf-8", status, formatErrorBody(lines))
	resp.ProtoMajor = 1
	resp.ProtoMinor = 1
	resp.Header.Set(DenialHeader, lines[0])
	return resp
}

// describeEvent gives the status and the lines that answer a request that was denied or failed.
func describeEvent(e egress.Event) (status int, lines []string) {
	status = http.StatusForbidden
	lines = []string{textutil.Printable(e.Summary())}
	switch {
	case e.Failure != nil && e.Failure.Timeout():
		status = http.StatusGatewayTimeout
	case e.Failure != nil:
		status = http.StatusBadGateway
	case len(e.Fix) > 0 || e.Alternative != "":
		lines = append(lines, "hint: "+textutil.Printable(e.Hint(e.Destination.Host())))
	}
	return status, lines
}

func formatErrorBody(lines []string) string { return "sluice: " + strings.Join(lines, "\n") + "\n" }

func writeError(rw http.ResponseWriter, status int, lines ...string) {
	rw.Header().Set(DenialHeader, lines[0])
	rw.Header().Set("Content-Type", "text/plain; charset=utf-8")
	rw.WriteHeader(status)
	_, _ = io.WriteString(rw, formatErrorBody(lines))
}
