package httpproxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/elazarl/goproxy"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/egress"
	"github.com/sluice/sluice/proxy/internal/relay"
)

// connectRequest is the parsed form of a CONNECT request.
type connectRequest struct {
	destination netrule.Destination
	isGit       bool
}

type connectKey struct{}

func (w *Server) serveConnect(rw http.ResponseWriter, req *http.Request, isGit bool) {
	d, err := netrule.ParseDestination(netrule.TCP, req.URL.Host)
	if err != nil {
		writeError(rw, http.StatusBadRequest, err.Error())
		return
	}
	ctx := context.WithValue(req.Context(), connectKey{}, connectRequest{destination: d, isGit: isGit})
	w.proxy.ServeHTTP(bufferPreservingWriter{rw}, req.WithContext(ctx))
}

// authorizeConnect always selects ConnectHijack, because goproxy's own tunnels turn a reset into a clean close.
func (w *Server) authorizeConnect(host string, ctx *goproxy.ProxyCtx) (*goproxy.ConnectAction, string) {
	request := ctx.Req.Context().Value(connectKey{}).(connectRequest)
	r := w.config.Dialer.Authorize(w.ctx, egress.Connect, request.destination)
	r.ViaHeader = strings.Join(ctx.Req.Header["Via"], ", ")
	hijack := func(_ *http.Request, conn net.Conn, _ *goproxy.ProxyCtx) {
		c := conn.(*clientConn).Client
		// Returning frees the http.Server's buffers.
		go w.config.ProxyConnection(c, r, request.isGit, func(ok bool) { writeConnectResponse(c, r, ok) })
	}
	return &goproxy.ConnectAction{Action: goproxy.ConnectHijack, Hijack: hijack}, host
}

func writeConnectResponse(c *relay.Client, r *egress.Route, ok bool) {
	if ok {
		_, _ = io.WriteString(c, "HTTP/1.1 200 Connection established\r\n\r\n")
		return
	}
	resp := newErrorResponse(nil, r.Event)
	resp.Close = true // the bytes that follow were meant for the tunnel
	out := bufio.NewWriter(c)
	_ = errors.Join(resp.Write(out), out.Flush())
	c.DrainBeforeClose()
}

// bufferPreservingWriter moves the bytes that net/http has buffered into the connection's Head.
// goproxy discards the buffer that Hijack returns.
type bufferPreservingWriter struct{ http.ResponseWriter }

func (w bufferPreservingWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	c := conn.(*clientConn)
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	c.Head = slices.Concat(early, c.Head)
	return conn, buffered, nil
}
