package proxy

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy/internal/httpproxy"
	"github.com/sluice/sluice/proxy/internal/relay"
)

// Each fault ends in an error that the client can see, directly and through an upstream proxy.
func TestFaultyOriginsAndUpstreams(t *testing.T) {
	const reply = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nbody"
	faults := map[string]func(*net.TCPConn){
		"slow": func(c *net.TCPConn) {
			for _, part := range strings.SplitAfter(reply, "o") {
				time.Sleep(600 * time.Millisecond) // in all, longer than the test proxy's timeout
				writeString(c, part)
			}
		},
		"closes":     func(*net.TCPConn) {},
		"resets":     relay.Reset,
		"cuts head":  func(c *net.TCPConn) { writeString(c, reply[:20]) },
		"cuts body":  func(c *net.TCPConn) { writeString(c, reply[:len(reply)-1]) },
		"resets end": func(c *net.TCPConn) { writeString(c, "HTTP/1.1 200 OK\r\n\r\nbo"); relay.Reset(c) },
		"babbles":    func(c *net.TCPConn) { writeString(c, "\x00\x01\x02\r\n\r\n") },
	}
	for name, fault := range faults {
		for _, upstream := range []string{"", "203.0.113.9:3128"} {
			for _, tunnelled := range []bool{false, true} {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					var origin func(*net.TCPConn)
					origin = newRequestHandler(func(c *net.TCPConn, req *http.Request) {
						if req.Method != http.MethodConnect {
							fault(c)
							return
						}
						writeString(c, "HTTP/1.1 200 OK\r\n\r\n")
						origin(c)
					})
					r := newTestProxy(t, policy.Options{Upstream: upstream}, origin)
					request := formatGet("a.test:81")
					if tunnelled {
						request = formatConnect("a.test:81") + request
					}
					p := r.dialAndSend(request)
					if tunnelled && r.readResponse(p).StatusCode != http.StatusOK {
						t.Fatal("no tunnel")
					}
					resp, err := http.ReadResponse(p.in, nil)
					if err == nil {
						_, err = io.ReadAll(resp.Body)
					}
					if isComplete := err == nil && resp.StatusCode == http.StatusOK; isComplete != (name == "slow") {
						t.Errorf("upstream %q, tunnelled %t: %v, %v", upstream, tunnelled, resp, err)
					}
				})
			}
		}
	}
}

func TestStalledUpstreamTimesOut(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"http", "https", "socks5"} {
		r := newTestProxy(
			t,
			policy.Options{Upstream: scheme + "://203.0.113.9:3128"},
			func(c *net.TCPConn) { _, _ = io.Copy(io.Discard, c) },
		)
		if resp := r.readResponse(
			r.dialAndSend(formatConnect("a.test:443")),
		); resp.StatusCode != http.StatusGatewayTimeout ||
			strings.Contains(resp.Header.Get(httpproxy.DenialHeader), "refused") {
			t.Errorf("%s: %s %v", scheme, resp.Status, resp.Header)
		}
	}
}
