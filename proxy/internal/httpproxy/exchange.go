package httpproxy

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/elazarl/goproxy"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/egress"
	"github.com/sluice/sluice/proxy/internal/relay"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

// exchange is one plain HTTP request on its way through goproxy.
type exchange struct {
	*egress.Route
	server         *Server
	responseWriter http.ResponseWriter
	sent           atomic.Int64
	body           io.ReadCloser // the origin's
	contentLength  int64         // of body; -1 if unknown
	untrack        func()        // set by RoundTrip
	intercepted    bool
	destination    netrule.Destination
	forwarded      bool // every request handler passed it
	hasResponse    bool // the origin or the upstream proxy responded
	bodyTruncated  bool // reading the origin's body failed
}

type exchangeKey struct{}

func getExchange(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

func (w *Server) servePlain(rw http.ResponseWriter, req *http.Request) {
	if req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		writeError(rw, http.StatusBadRequest, "this is a proxy; it expects CONNECT or a whole http:// URL")
		return
	}
	d, err := netrule.ParseDestination(netrule.TCP, netrule.URLHostPort(req.URL))
	if err != nil {
		writeError(rw, http.StatusBadRequest, err.Error())
		return
	}
	// net/http cancels a request when its client half-closes, as `nc` does. A client
	// that is really gone shows when the reply is written.
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	defer context.AfterFunc(req.Context(), func() { time.AfterFunc(w.config.Timeout, cancel) })()

	x := &exchange{server: w, destination: d, responseWriter: rw, intercepted: req.TLS != nil}
	defer func() {
		if x.untrack != nil {
			x.untrack()
		}
	}()
	w.proxy.ServeHTTP(rw, req.WithContext(context.WithValue(ctx, exchangeKey{}, x)))
	if !x.forwarded {
		return
	}
	x.Sent = x.sent.Load()
	w.config.Dialer.Report(x.Event)
	if x.bodyTruncated && req.ProtoMajor == 2 {
		panic(http.ErrAbortHandler) // net/http's way to reset one stream
	} else if x.bodyTruncated {
		// A reset, because a close would complete a body that has no stated length.
		req.Context().Value(clientKey{}).(*clientConn).Reset()
	}
}

// RoundTrip sends the request on, adding nothing to it.
func (x *exchange) RoundTrip(req *http.Request, _ *goproxy.ProxyCtx) (*http.Response, error) {
	trailers := strings.Contains(req.Header.Get("Te"), "trailers")
	dropHopHeaders(req.Header)
	if trailers {
		req.Header.Set("Te", "trailers")
	}
	if _, ok := req.Header["User-Agent"]; !ok {
		req.Header["User-Agent"] = nil
	}
	req.Close = false
	if req.ContentLength == 0 {
		req.Body = http.NoBody
	} else {
		req.Body = io.NopCloser(countedBody{req.Body, &x.sent})
	}
	x.untrack = x.server.config.Dialer.TrackConnection(x.Route)
	resp, hop, failure := x.server.config.Dialer.SendRequest(x.Route, req)
	x.RecordAttempt(hop, failure)
	if x.Failure != nil {
		return newErrorResponse(req, x.Event), nil
	}
	x.hasResponse = true
	if hop.Scheme != netrule.SchemeDirect && req.URL.Scheme == "http" && upstream.IsProxyResponse(resp) {
		x.Failure = &egress.Failure{Stage: egress.Upstream, Err: upstream.NewResponseError(hop, resp)}
	}
	if resp.StatusCode == http.StatusSwitchingProtocols {
		return resp, nil
	}
	for _, list := range resp.Header["Connection"] {
		for name := range strings.SplitSeq(list, ",") {
			resp.Header.Del(strings.TrimSpace(name))
		}
	}
	resp.Header.Del("Connection")
	dropHopHeaders(resp.Header)
	// A nil value keeps net/http from making these up.
	x.responseWriter.Header()["Content-Type"] = nil
	x.responseWriter.Header()["Date"] = nil
	if resp.Body != http.NoBody {
		x.body = resp.Body
		x.contentLength = resp.ContentLength
		resp.Body = x
	}
	return resp, nil
}

// dropHopHeaders removes those of RFC 9110 section 7.6.1 that net/http and goproxy leave.
func dropHopHeaders(h http.Header) {
	for _, name := range []string{"Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Te"} {
		delete(h, name)
	}
}

func (x *exchange) Read(p []byte) (int, error) {
	n, err := x.body.Read(p)
	x.Received += int64(n)
	return n, err
}

func (x *exchange) Close() error { return x.body.Close() }

// flushIncompleteBody leaves the last bytes buffered, so that HTTP/2 sends them in the frame that ends the stream.
func (x *exchange) flushIncompleteBody() {
	if x.Received != x.contentLength {
		x.responseWriter.(http.Flusher).Flush()
	}
}

// WriteTo passes the origin's body on as it arrives, and notices a truncated body, which goproxy would not.
func (x *exchange) WriteTo(io.Writer) (int64, error) {
	n, readErr, writeErr := relay.CopyBuffered(x.responseWriter, x, x.flushIncompleteBody)
	x.bodyTruncated = readErr != nil
	if x.bodyTruncated {
		x.Failure = &egress.Failure{Stage: egress.Exchanging, Err: readErr}
	}
	return n, cmp.Or(readErr, writeErr)
}

// countedBody is left open for the server to close, so that it can go to a second hop if the first is down.
type countedBody struct {
	io.Reader
	count *atomic.Int64
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.count.Add(int64(n))
	return n, err
}
