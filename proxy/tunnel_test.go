package proxy

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/internal/httpproxy"
	"github.com/sluice/sluice/proxy/internal/relay"
)

const socksConnectRequest = "\x05\x01\x00" + "\x05\x01\x00\x03\x06a.test\x00\x01"

// forEachTunnelProtocol opens a tunnel through each inbound protocol, with early bytes in the same write as the request.
func forEachTunnelProtocol(t *testing.T, origin func(*net.TCPConn), early string, check func(*testing.T, proxyClient)) {
	t.Run("connect", func(t *testing.T) {
		r := newTestProxy(t, policy.Options{}, origin)
		p := r.dialAndSend(formatConnect("a.test:1") + early)
		if resp := r.readResponse(p); resp.StatusCode != http.StatusOK {
			t.Fatal(resp.Status)
		}
		check(t, p)
	})
	t.Run("socks", func(t *testing.T) {
		p := newTestProxy(t, policy.Options{}, origin).dialAndSend(socksConnectRequest + early)
		_, err := p.in.Discard(12)
		requireNoError(t, err)
		check(t, p)
	})
}

func TestTunnelKeepsEveryByteAndHalfClose(t *testing.T) {
	data := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	const early = 6000 // more than any buffer on the way
	forEachTunnelProtocol(
		t,
		func(c *net.TCPConn) { serveEcho(c); writeString(c, "after") },
		string(data[:early]),
		func(t *testing.T, p proxyClient) {
			go func() { _, _ = p.Write(data[early:]); _ = p.CloseWrite() }()
			got, err := io.ReadAll(p.in)
			if err != nil || !bytes.Equal(got, append(slices.Clone(data), "after"...)) {
				t.Errorf("%d bytes, %v", len(got), err)
			}
		},
	)
}

func TestTunnelPassesResetsBothWays(t *testing.T) {
	forEachTunnelProtocol(
		t,
		func(c *net.TCPConn) { _, _ = c.Read(make([]byte, 1)); relay.Reset(c) },
		"",
		func(t *testing.T, p proxyClient) {
			writeString(p, "x")
			if _, err := io.ReadAll(p.in); err == nil {
				t.Error("the origin's reset looked like a clean end")
			}
		},
	)
	ended := make(chan error)
	forEachTunnelProtocol(
		t,
		func(c *net.TCPConn) { _, err := io.ReadAll(c); ended <- err },
		"",
		func(t *testing.T, p proxyClient) {
			relay.Reset(p.TCPConn)
			if <-ended == nil {
				t.Error("the client's reset looked like a clean end")
			}
		},
	)
}

func TestTunnelOutlastsTheTimeout(t *testing.T) {
	t.Parallel()
	forEachTunnelProtocol(t, serveEcho, "", func(t *testing.T, p proxyClient) {
		time.Sleep(1200 * time.Millisecond)
		writeString(p, "x")
		_, err := p.in.ReadByte()
		requireNoError(t, err)
	})
}

func TestOnlyEvaluatedAddressesAreDialed(t *testing.T) {
	t.Parallel()
	metadata := netip.MustParseAddr("169.254.169.254")
	for _, request := range []func(string) string{formatConnect, formatGet} {
		r := newTestProxy(
			t,
			policy.Options{BlockHosts: []string{"blocked.test"}},
			newRequestHandler(func(c *net.TCPConn, _ *http.Request) { writeString(c, "HTTP/1.1 200 OK\r\n\r\n") }),
		)
		r.answers = map[string][]netip.Addr{
			"mixed.test": {
				privateAddr,
				metadata,
				unresponsiveAddr,
				refusingAddr,
				publicAddr,
			},
			"lan.test":     {privateAddr},
			"meta.test":    {metadata},
			"silent.test":  {unresponsiveAddr},
			"closed.test":  {refusingAddr},
			"blocked.test": {publicAddr},
		}
		for target, expected := range map[string]int{
			"mixed.test:1": 200, "lan.test:1": 403, "meta.test:1": 403, "[::ffff:169.254.169.254]:1": 403, "BLOCKED.test.:1": 403,
			"0xa000001:1": 400, "silent.test:1": 504, "closed.test:1": 502, "unknown.test:1": 502,
		} {
			resp := r.readResponse(r.dialAndSend(request(target)))
			if resp.StatusCode != expected || (resp.Header.Get(httpproxy.DenialHeader) == "") != (expected == 200) {
				t.Errorf("%s: %s %v, expected %d", target, resp.Status, resp.Header, expected)
			}
		}
		r.withLock(func() {
			if slices.Contains(r.queried, "blocked.test") ||
				slices.ContainsFunc(
					r.dialed,
					func(to netip.AddrPort) bool { return to.Addr() == privateAddr || to.Addr() == metadata },
				) {
				t.Errorf("asked for %v and dialed %v", r.queried, r.dialed)
			}
		})
	}
}

func TestSyntheticIPs(t *testing.T) {
	r := newTestProxy(t, policy.Options{AllowHosts: []string{"a.test"}}, serveEcho)
	queryName := func(name string) *dns.Msg { return r.dnsServer.Answer(new(dns.Msg).SetQuestion(name, dns.TypeA)) }
	for name, expected := range map[string]bool{"A.test.": true, "b.test.": false, "c.test.": false} {
		addr, _ := netip.AddrFromSlice(queryName(name).Answer[0].(*dns.A).A)
		if route := r.Evaluate(
			t.Context(),
			r.Rules(),
			Capture,
			netrule.Destination{Protocol: netrule.TCP, Addr: addr, Port: 1},
		); route.Allowed != expected {
			t.Errorf("%s: %+v", name, route.Event)
		}
	}
	if reply := queryName(
		"d.test.",
	); reply.Rcode != dns.RcodeServerFailure ||
		!slices.Equal(r.queried, []string{"a.test"}) {
		t.Errorf("with the range used up: %v; asked for %v", reply, r.queried)
	}
}
