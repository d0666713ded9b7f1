package proxy

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/proxy/egress"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/internal/inspect"
	"github.com/sluice/sluice/proxy/internal/relay"
)

func TestDeniedNameOnAllowedConnection(t *testing.T) {
	hello := func(name string) string {
		client, server := net.Pipe()
		defer client.Close()
		go func() { _ = tls.Client(client, &tls.Config{ServerName: name}).Handshake() }()
		buf := make([]byte, 1<<16)
		n, _ := server.Read(buf)
		return string(buf[:n])
	}
	// The same hello in two records, the first of which ends inside its header.
	split := func(h string) string {
		return h[:3] + "\x00\x02" + h[5:7] + h[:3] + string([]byte{byte((len(h) - 7) >> 8), byte(len(h) - 7)}) + h[7:]
	}
	request := func(host string) string {
		return "POST / HTTP/1.1\r\nHost: " + host + "\r\nContent-Length: 4\r\n\r\nbody"
	}
	for name, build := range map[string]func(host string) string{
		"TLS": hello, "split TLS": func(h string) string { return split(hello(h)) }, "HTTP": request,
		"trailing dot":  func(h string) string { return strings.Replace(hello(h+"x"), h+"x", h+".", 1) },
		"later request": func(h string) string { return request("a.test") + "\r\n" + request(strings.ToUpper(h)+".:80") },
		"long line":     func(h string) string { return strings.Replace(request(h), "/", "/"+strings.Repeat("x", 5000), 1) },
		"absolute form": func(h string) string { return strings.Replace(request("a.test"), "/", "http://"+h+"/", 1) },
	} {
		for host, allowed := range map[string]bool{"b.test": true, "denied.test": false} {
			received := make(chan string, 1)
			r := newTestProxy(t, policy.Options{BlockHosts: []string{"denied.test"}}, func(c *net.TCPConn) {
				writeString(c, "first\n")
				data, _ := io.ReadAll(c)
				received <- string(data)
			})
			text := build(host)
			p := r.dialAndSend(formatConnect("a.test:443"))
			for line := ""; line != "first\n"; { // the server is heard before the client has spoken
				var err error
				line, err = p.in.ReadString('\n')
				requireNoError(t, err)
			}
			writeString(p, text)
			_ = p.CloseWrite()
			// A server acts only on a whole ClientHello, or on a whole header, which the body follows.
			got := <-received
			isComplete := len(got) >= len(strings.TrimSuffix(text, "body"))
			if (allowed && got != text) || (!allowed && isComplete) {
				t.Errorf("%s to %s: the origin got %d of %d bytes", name, host, len(got), len(text))
			}
		}
	}
}

// memoryConn gives its input a few bytes at a time, and keeps what is written.
type memoryConn struct {
	net.Conn
	bytes.Buffer
	maxReadSize int
}

func (c *memoryConn) Read(p []byte) (int, error) {
	return c.Buffer.Read(p[:min(len(p), c.maxReadSize)])
}
func (c *memoryConn) Write(p []byte) (int, error) { return c.Buffer.Write(p) }

// What passes is what was sent, and a Go server finds no request for the denied host in it.
func FuzzInspector(f *testing.F) {
	f.Add([]byte(formatGet("a.test")+formatGet("denied.test")), uint8(200))
	f.Add(
		[]byte(
			"POST / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\nGET / HTTP/1.0\nhost: denied.test\n\n",
		),
		uint8(0),
	)
	f.Add([]byte("!ODD / HTTP/1.1\r\nHost: denied.test\r\n\r\n"), uint8(9))
	f.Add([]byte(strings.Repeat("A", 3000)+" / HTTP/1.1\r\nHost: denied.test\r\n\r\n"), uint8(9))
	f.Add([]byte("GET http://a.test/"+strings.Repeat("A", 3000)+" HTTP/1.1\r\n\r\n"+formatGet("denied.test")), uint8(9))
	f.Add([]byte("\x16\x03\x01\x00\x05\x01\x00\x00\x01\x03"), uint8(2))
	s := New(Config{})
	r := &egress.Route{Rules: compileRules(f, policy.Options{BlockHosts: []string{"denied.test"}})}
	r.Destination = netrule.Destination{Protocol: netrule.TCP, Name: "a.test", Addr: publicAddr, Port: 80}
	f.Fuzz(func(t *testing.T, sent []byte, step uint8) {
		from := &memoryConn{maxReadSize: 1 + int(step)}
		to := new(memoryConn)
		from.Buffer.Write(sent)
		_, err, _ := inspect.ForwardPrefix(s.Dialer, &s.credentialStore, r, &relay.Conn{Conn: to}, &relay.Conn{Conn: from})
		if !errors.Is(err, inspect.ErrHostDenied) {
			to.Buffer.Write(from.Bytes())
		}
		if !bytes.HasPrefix(sent, to.Bytes()) || (!errors.Is(err, inspect.ErrHostDenied) && to.Len() != len(sent)) {
			t.Fatalf("passed on %q", to.Bytes())
		}
		for in := bufio.NewReader(&to.Buffer); ; {
			req, err := http.ReadRequest(in)
			if err != nil || req.ProtoMajor != 1 {
				return
			}
			if req.Host == "denied.test" && req.Method != http.MethodConnect {
				t.Fatal("a request for the denied host passed")
			}
			if _, err := io.Copy(io.Discard, req.Body); err != nil {
				return
			}
		}
	})
}
