package proxy

import (
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy/egress"
	"github.com/sluice/sluice/proxy/internal/relay"
)

func TestHeadersPassUnchanged(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://127.0.0.1:1")
	originRequests := make(chan *http.Request, 1)
	r := newTestProxy(t, policy.Options{}, newRequestHandler(func(c *net.TCPConn, req *http.Request) {
		originRequests <- req
		writeString(
			c,
			"HTTP/1.1 200 OK\r\nContent-Length: 6\r\nConnection: X-Hop\r\nX-Hop: 1\r\nKeep-Alive: 5\r\nX-End: 1\r\n\r\n<html>",
		)
	}))
	resp := r.readResponse(
		r.dialAndSend(
			"GET http://a.test/a%2Fb?q=%20 HTTP/1.1\r\nHost: other.test\r\nX-End: 1\r\nConnection: X-Hop\r\nX-Hop: 1\r\n" +
				"Keep-Alive: 5\r\nProxy-Connection: keep-alive\r\nProxy-Authorization: x\r\nAccept-Encoding: br\r\n\r\n",
		),
	)
	req := <-originRequests
	if got := slices.Sorted(maps.Keys(req.Header)); !slices.Equal(got, []string{"Accept-Encoding", "X-End"}) ||
		req.Header.Get("Accept-Encoding") != "br" || req.Host != "a.test" || req.RequestURI != "/a%2Fb?q=%20" {
		t.Errorf("the origin got %s %s %v", req.Host, req.RequestURI, req.Header)
	}
	if got := slices.Sorted(maps.Keys(resp.Header)); !slices.Equal(got, []string{"Content-Length", "X-End"}) {
		t.Errorf("the client got %v", resp.Header)
	}
}

func TestTruncatedResponseBodyReturnsError(t *testing.T) {
	for name, start := range map[string]string{
		"chunked": "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n", "sized": "Content-Length: 9\r\n\r\nx", "unsized": "\r\nx",
	} {
		for _, version := range []string{"HTTP/1.1", "HTTP/1.0"} {
			truncate := make(chan struct{})
			r := newTestProxy(t, policy.Options{}, newRequestHandler(func(c *net.TCPConn, _ *http.Request) {
				writeString(c, "HTTP/1.1 200 OK\r\n"+start)
				<-truncate
				if name == "unsized" {
					relay.Reset(c)
				}
			}))
			resp := r.readResponse(r.dialAndSend(strings.Replace(formatGet("a.test"), "HTTP/1.1", version, 1)))
			_, err := io.ReadFull(resp.Body, make([]byte, 1))
			requireNoError(t, err)
			close(truncate)
			if _, err := io.ReadAll(resp.Body); err == nil {
				t.Errorf("%s, %s: a cut body looked complete", name, version)
			}
		}
	}
}

func TestExpectAndTrailers(t *testing.T) {
	r := newTestProxy(t, policy.Options{}, newRequestHandler(func(c *net.TCPConn, req *http.Request) {
		if req.URL.Path == "/no" {
			writeString(c, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
			return
		}
		writeString(c, "HTTP/1.1 100 Continue\r\n\r\n")
		body, _ := io.ReadAll(req.Body)
		writeString(
			c,
			"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: Back\r\n\r\n0\r\nBack: "+string(
				body,
			)+req.Trailer.Get(
				"Sum",
			)+"\r\n\r\n",
		)
	}))
	const headers = " HTTP/1.1\r\nHost: a.test\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\nTrailer: Sum\r\n\r\n"
	if resp := r.readResponse(
		r.dialAndSend("PUT http://a.test/no" + headers),
	); resp.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("a refused upload got %s first", resp.Status)
	}
	p := r.dialAndSend("PUT http://a.test/" + headers)
	if resp := r.readResponse(p); resp.StatusCode != http.StatusContinue {
		t.Fatal(resp.Status)
	}
	writeString(p, "2\r\nup\r\n0\r\nSum: 7\r\n\r\n")
	resp := r.readResponse(p)
	if _, err := io.ReadAll(resp.Body); err != nil || resp.Trailer.Get("Back") != "up7" {
		t.Errorf("%v, %v", resp.Trailer, err)
	}
}

func TestWebSocket(t *testing.T) {
	const upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	r := newTestProxy(t, policy.Options{}, newRequestHandler(func(c *net.TCPConn, req *http.Request) {
		if req.Header.Get("Upgrade") == "websocket" {
			writeString(c, "HTTP/1.1 101 Switching Protocols\r\n"+upgrade+"hi ")
			serveEcho(c)
		}
	}))
	p := r.dialAndSend("GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\n" + upgrade)
	if resp := r.readResponse(p); resp.StatusCode != http.StatusSwitchingProtocols {
		t.Fatal(resp.Status)
	}
	writeString(p, "frame")
	requireNoError(t, p.CloseWrite())
	if got, err := io.ReadAll(p.in); string(got) != "hi frame" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestPolicyReloadAppliesToKeepAliveConnection(t *testing.T) {
	r := newTestProxy(t, policy.Options{}, func(c *net.TCPConn) {
		for range 2 {
			newRequestHandler(func(c *net.TCPConn, _ *http.Request) { writeString(c, "HTTP/1.1 204 No Content\r\n\r\n") })(c)
		}
	})
	p := r.dialAndSend(formatGet("a.test"))
	first := r.readResponse(p)
	r.rules.Store(compileRules(t, policy.Options{BlockHosts: []string{"a.test"}}))
	writeString(p, formatGet("a.test"))
	if second := r.readResponse(p); first.StatusCode != http.StatusNoContent || second.StatusCode != http.StatusForbidden {
		t.Errorf("%s, then %s", first.Status, second.Status)
	}
}

func TestHeaderLimit(t *testing.T) {
	r := newTestProxy(t, policy.Options{}, serveEcho)
	resp := r.readResponse(
		r.dialAndSend("GET http://a.test/ HTTP/1.1\r\nX: " + strings.Repeat("x", egress.MaxHeaderBytes+8192)),
	)
	if resp.StatusCode != http.StatusRequestHeaderFieldsTooLarge {
		t.Error(resp.Status)
	}
}
