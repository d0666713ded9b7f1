package proxy

import (
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/sluice/sluice/policy"
)

func BenchmarkNewTunnel(b *testing.B) {
	r := newTestProxy(b, policy.Options{}, serveEcho)
	b.ReportAllocs()
	for b.Loop() {
		p := r.dialAndSend(formatConnect("a.test:443") + "x")
		requireNoError(b, p.CloseWrite())
		_, err := io.Copy(io.Discard, p.in)
		requireNoError(b, err)
		p.Close()
	}
}

func BenchmarkKeepAliveRequest(b *testing.B) {
	r := newTestProxy(b, policy.Options{}, func(conn *net.TCPConn) {
		buffer := make([]byte, 4096)
		for {
			if _, err := conn.Read(buffer); err != nil {
				return
			}
			writeString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
		}
	})
	p := r.dialAndSend("")
	b.ReportAllocs()
	for b.Loop() {
		writeString(p, formatGet("a.test"))
		if status := r.readResponse(p).StatusCode; status != http.StatusNoContent {
			b.Fatalf("status = %d, expected 204", status)
		}
	}
}
