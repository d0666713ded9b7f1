package proxy

import (
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
)

func TestProbeAndDialFollowRules(t *testing.T) {
	p := newTestProxy(t, policy.Options{AllowHosts: []string{"a.test"}}, serveEcho)
	for name, expected := range map[string]bool{"a.test": true, "b.test": false} {
		d := netrule.Destination{Protocol: netrule.TCP, Name: name, Port: 443}
		if finding := p.Explain(t.Context(), d); finding.Allowed != expected {
			t.Errorf("Explain(%s).Allowed = %t, expected %t", d, finding.Allowed, expected)
		}
		if finding := p.Probe(t.Context(), d, nil); (finding.Reached == Connecting) != expected {
			t.Errorf("Probe(%s).Reached = %q, expected a connection: %t", d, finding.Reached, expected)
		}
		conn, err := p.Dial(t.Context(), d.String())
		if err == nil {
			conn.Close()
		}
		if (err == nil) != expected {
			t.Errorf("Dial(%s) error = %v, expected success: %t", d, err, expected)
		}
	}
}

func TestDNSOverUDPAndTCP(t *testing.T) {
	p := newTestProxy(t, policy.Options{}, serveEcho)
	stream := listenLoopback(t)
	p.ServeDNSStream(stream)
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	requireNoError(t, err)
	p.ServeDNSPacket(packets)
	for _, addr := range []net.Addr{stream.Addr(), packets.LocalAddr()} {
		client := dns.Client{Net: addr.Network(), Timeout: 20 * time.Second}
		reply, _, err := client.Exchange(new(dns.Msg).SetQuestion("a.test.", dns.TypeA), addr.String())
		requireNoError(t, err)
		if len(reply.Answer) != 1 || !reply.Answer[0].(*dns.A).A.Equal(publicAddr.AsSlice()) {
			t.Errorf("%s answer = %v, expected %s", addr.Network(), reply.Answer, publicAddr)
		}
	}
}

func TestCapturedConnectionFollowsRules(t *testing.T) {
	p := newTestProxy(t, policy.Options{}, serveEcho)
	for addr, expected := range map[netip.Addr]string{publicAddr: "data", privateAddr: ""} {
		l := listenLoopback(t)
		p.ServeCapture(l, func(*net.TCPConn) (netip.AddrPort, error) { return netip.AddrPortFrom(addr, 443), nil })
		var received []byte
		// A denial resets the connection, which can fail any of these calls.
		conn, err := net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr))
		if err == nil {
			writeString(conn, "data")
			_ = conn.CloseWrite()
			received, _ = io.ReadAll(conn)
			conn.Close()
		}
		if string(received) != expected {
			t.Errorf("%s: received %q, expected %q", addr, received, expected)
		}
	}
	p.Drain(t.Context())
}
