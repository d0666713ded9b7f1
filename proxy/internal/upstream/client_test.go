package upstream

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/internal/relay"
)

func TestBasicAuthentication(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Proxy-Authorization") != basic.formatHeader([]byte("dev:correct")) {
			w.Header().Set("Proxy-Authenticate", "Basic")
			w.WriteHeader(http.StatusProxyAuthRequired)
		}
	}))
	defer server.Close()
	config := Config{Dial: func(context.Context, netrule.Destination) (*net.TCPConn, error) {
		return net.DialTCP("tcp", nil, server.Listener.Addr().(*net.TCPAddr))
	}}
	hop := netrule.Hop{Scheme: netrule.SchemeHTTP, At: netrule.Destination{Name: "proxy.test", Port: 3128}}
	for _, password := range []string{"correct", "wrong"} {
		login := netrule.Login{User: "dev", Password: password}
		expectedOK := password == "correct"
		conn, err := New(config).DialTunnel(t.Context(), hop, login, netrule.Destination{Name: "a.test", Port: 443}, "")
		conn.Discard()
		if (err == nil) != expectedOK {
			t.Errorf("CONNECT with the %s password: error = %v, expected success: %t", password, err, expectedOK)
		}
		forwarder := New(config).NewForwarder(hop, login, &http.Transport{}, time.Minute)
		client := http.Client{Transport: forwarder}
		resp, err := client.Post("http://a.test/", "text/plain", strings.NewReader("body"))
		if err == nil {
			resp.Body.Close()
		}
		if (err == nil) != expectedOK {
			t.Errorf("POST with the %s password: error = %v, expected success: %t", password, err, expectedOK)
		}
		forwarder.CloseIdleConnections()
	}
}

type recordingConn struct {
	net.Conn
	written strings.Builder
}

func (c *recordingConn) Write(p []byte) (int, error) { return c.written.Write(p) }

func TestAuthorizationIsInsertedOnce(t *testing.T) {
	const request = "GET / HTTP/1.1\r\n\r\n"
	recorder := &recordingConn{}
	conn := &authorizingConn{&relay.Conn{Conn: recorder}, "NTLM x"}
	for range 2 {
		if n, err := conn.Write([]byte(request)); n != len(request) || err != nil {
			t.Fatalf("Write = %d, %v; expected %d", n, err, len(request))
		}
	}
	expected := "GET / HTTP/1.1\r\nProxy-Authorization: NTLM x\r\n\r\n" + request
	if recorder.written.String() != expected {
		t.Errorf("written = %q, expected %q", recorder.written.String(), expected)
	}
}
