package proxy

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/egress"
)

// testProxy is a proxy whose every dial, whatever its address, leads to one origin on loopback.
type testProxy struct {
	*Server
	t          testing.TB
	addr       string
	originAddr atomic.Pointer[net.TCPAddr]
	rules      atomic.Pointer[netrule.RuleSet]

	mu      sync.Mutex
	answers map[string][]netip.Addr
	queried []string
	dialed  []netip.AddrPort
	events  []Event
}

var (
	publicAddr       = netip.MustParseAddr("203.0.113.1")
	privateAddr      = netip.MustParseAddr("10.0.0.1")
	unresponsiveAddr = netip.MustParseAddr("203.0.113.2") // never answers
	refusingAddr     = netip.MustParseAddr("203.0.113.3") // refuses
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listenLoopback(t testing.TB) *net.TCPListener {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	requireNoError(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func compileRules(t testing.TB, o policy.Options) *netrule.RuleSet {
	o.Dir = t.TempDir()
	o.Environ = append(o.Environ, "HOME="+t.TempDir())
	p, err := policy.Load(o)
	requireNoError(t, err)
	return p.Network.WithHostNetwork(netrule.HostNetwork{})
}

func newTestProxy(t testing.TB, o policy.Options, origin func(*net.TCPConn)) *testProxy {
	originListener := listenLoopback(t)
	proxyListener := listenLoopback(t)
	go func() {
		for conn, err := originListener.AcceptTCP(); err == nil; conn, err = originListener.AcceptTCP() {
			go func() { defer conn.Close(); origin(conn) }()
		}
	}()
	r := &testProxy{t: t, addr: proxyListener.Addr().String(), answers: map[string][]netip.Addr{"a.test": {publicAddr}}}
	r.rules.Store(compileRules(t, o))
	r.originAddr.Store(originListener.Addr().(*net.TCPAddr))
	r.Server = New(Config{
		Rules: r.rules.Load, Resolver: r, Timeout: time.Second,
		Addressing: func() Addressing { return Addressing{SyntheticIPs: netip.MustParsePrefix("198.19.0.0/30")} },
		OnEvent:    func(e Event) { r.withLock(func() { r.events = append(r.events, e) }) },
		Dial: func(ctx context.Context, to netip.AddrPort) (*net.TCPConn, error) {
			r.withLock(func() { r.dialed = append(r.dialed, to) })
			switch to.Addr() {
			case unresponsiveAddr:
				<-ctx.Done()
				return nil, ctx.Err()
			case refusingAddr:
				return nil, io.ErrClosedPipe
			}
			return egress.DialTCP(ctx, r.originAddr.Load().AddrPort())
		},
	})
	r.Serve(proxyListener)
	t.Cleanup(r.Close)
	return r
}

func (r *testProxy) withLock(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *testProxy) Hosts(string) []netip.Addr { return nil }

func (r *testProxy) Query(_ context.Context, name string) (answer Answer, _ error) {
	r.withLock(func() {
		r.queried = append(r.queried, name)
		answer.Addrs = r.answers[name]
	})
	return answer, nil
}

type proxyClient struct {
	*net.TCPConn
	in *bufio.Reader
}

// dialAndSend opens a connection to the proxy and writes text in one piece.
func (r *testProxy) dialAndSend(text string) proxyClient {
	conn, err := net.Dial("tcp", r.addr)
	requireNoError(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	requireNoError(r.t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	_, err = io.WriteString(conn, text)
	requireNoError(r.t, err)
	return proxyClient{conn.(*net.TCPConn), bufio.NewReader(conn)}
}

func (r *testProxy) readResponse(p proxyClient) *http.Response {
	r.t.Helper()
	resp, err := http.ReadResponse(p.in, nil)
	requireNoError(r.t, err)
	return resp
}

func formatConnect(target string) string {
	return "CONNECT " + target + " HTTP/1.1\r\nHost: " + target + "\r\n\r\n"
}

func formatGet(target string) string {
	return "GET http://" + target + "/ HTTP/1.1\r\nHost: " + target + "\r\n\r\n"
}

func serveEcho(conn *net.TCPConn) { _, _ = io.Copy(conn, struct{ io.Reader }{conn}) }

// newRequestHandler is an origin that reads one request and then does as told.
func newRequestHandler(do func(*net.TCPConn, *http.Request)) func(*net.TCPConn) {
	return func(conn *net.TCPConn) {
		if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			do(conn, req)
		}
	}
}

func writeString(w io.Writer, text string) { _, _ = io.WriteString(w, text) }
