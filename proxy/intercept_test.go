package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/proxy/internal/inject"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/netrule"
)

const realToken = "real-token-0123456789"

var placeholder = credential.PlaceholderPrefix + strings.Repeat("0", 32)

// newInterceptedClient returns a client that reaches handler at https://a.test through a proxy that holds a
// credential for it.
func newInterceptedClient(t *testing.T, http2 bool, handler http.HandlerFunc) *http.Client {
	var signer inject.Store
	scope := credential.Scope{
		Host:   netrule.Destination{Name: "a.test", Port: 443},
		CAFile: filepath.Join(t.TempDir(), "ca"),
	}
	originCredentials := []*credential.Credential{{Scopes: []credential.Scope{scope}}}
	originGrant, err := signer.RegisterCredentials(originCredentials, compileRules(t, policy.Options{}))
	requireNoError(t, err)
	requireNoError(
		t,
		os.WriteFile(
			scope.CAFile,
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: originGrant.CACertificate}),
			0o600,
		),
	)
	leaf, err := signer.IssueLeafCertificate(scope.Host)
	requireNoError(t, err)
	origin := &http.Server{Handler: handler, TLSConfig: &tls.Config{Certificates: []tls.Certificate{*leaf}}}
	l := listenLoopback(t)
	go func() { _ = origin.ServeTLS(l, "", "") }()
	r := newTestProxy(t, policy.Options{}, nil)
	r.originAddr.Store(l.Addr().(*net.TCPAddr))
	grant, err := r.RegisterCredentials(
		[]*credential.Credential{
			{
				Placeholder: placeholder,
				Scopes:      []credential.Scope{scope},
				Fetch: func(context.Context, credential.Scope) (credential.Secret, error) {
					return credential.Secret{Value: realToken}, nil
				},
			},
		},
	)
	requireNoError(t, err)
	caCertificate, err := x509.ParseCertificate(grant.CACertificate)
	requireNoError(t, err)
	tlsConfig := &tls.Config{RootCAs: x509.NewCertPool()}
	tlsConfig.RootCAs.AddCert(caCertificate)
	return &http.Client{
		Transport: &http.Transport{
			Proxy:             http.ProxyURL(&url.URL{Scheme: "http", Host: r.addr}),
			TLSClientConfig:   tlsConfig,
			ForceAttemptHTTP2: http2,
		},
	}
}

func TestInterceptedStreams(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		// Each line comes back before the next is sent, so neither direction is buffered.
		client := newInterceptedClient(t, http2, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("Trailer", "Echo")
			_ = http.NewResponseController(w).EnableFullDuplex()
			for lines := bufio.NewScanner(r.Body); lines.Scan(); w.(http.Flusher).Flush() {
				if lines.Text() == "cut" {
					panic(http.ErrAbortHandler)
				}
				fmt.Fprintln(w, lines.Text(), r.Header.Get("Key") == realToken, r.Header.Get("Key"))
			}
			w.Header().Set("Echo", r.Header.Get("Key"))
		})
		for _, last := range []string{"", "cut\n"} {
			body, send := io.Pipe()
			req, _ := http.NewRequest(http.MethodPost, "https://a.test/", body)
			req.Header.Set("Key", placeholder)
			go writeString(send, "one\n")
			resp, err := client.Do(req)
			requireNoError(t, err)
			in := bufio.NewReader(resp.Body)
			if line, _ := in.ReadString(
				'\n',
			); line != "one true "+strings.Repeat("*", len(realToken))+"\n" ||
				(resp.ProtoMajor == 2) != http2 {
				t.Errorf("%s: %q", resp.Proto, line)
			}
			writeString(send, last)
			send.Close()
			if _, err := io.ReadAll(
				in,
			); (err != nil) != (last != "") ||
				(err == nil && resp.Trailer.Get("Echo") != placeholder) {
				t.Errorf("%s, after %q: %v, %v", resp.Proto, last, err, resp.Trailer)
			}
			resp.Body.Close()
		}
	}
}

func TestInterceptedWebSocket(t *testing.T) {
	client := newInterceptedClient(t, false, func(w http.ResponseWriter, r *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil && r.Header.Get("Key") == realToken {
			defer conn.Close()
			writeString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			_, _ = io.Copy(conn, conn)
		}
	})
	req, _ := http.NewRequest(http.MethodGet, "https://a.test/", nil)
	req.Header = http.Header{"Key": {placeholder}, "Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
	resp, err := client.Do(req)
	requireNoError(t, err)
	defer resp.Body.Close()
	writeString(resp.Body.(io.Writer), "frame\n")
	if line, err := bufio.NewReader(resp.Body).ReadString('\n'); line != "frame\n" {
		t.Errorf("%q, %v", line, err)
	}
}

func TestInterceptedRequestKeepsItsHTTPVersion(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		client := newInterceptedClient(t, http2, func(w http.ResponseWriter, r *http.Request) { writeString(w, r.Proto) })
		resp, err := client.Get("https://a.test/")
		requireNoError(t, err)
		originProtocol, err := io.ReadAll(resp.Body)
		requireNoError(t, err)
		resp.Body.Close()
		if string(originProtocol) != resp.Proto {
			t.Errorf("the origin received %s, expected %s", originProtocol, resp.Proto)
		}
	}
}

func TestProtectedBranchesRemoveHTTP2Upgrade(t *testing.T) {
	origin := newRequestHandler(func(conn *net.TCPConn, req *http.Request) {
		writeString(conn, "HTTP/1.1 204 No Content\r\nConnection: close\r\nOffer: "+req.Header.Get("Upgrade")+"\r\n\r\n")
	})
	r := newTestProxy(t, policy.Options{ProtectBranches: []string{"main"}}, origin)
	for offer, expected := range map[string]string{"h2c": "", "websocket, H2C": "", "websocket": "websocket"} {
		request := "GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: " + offer + "\r\n\r\n"
		resp := r.readResponse(r.dialAndSend(request))
		if forwarded := resp.Header.Get("Offer"); resp.StatusCode != http.StatusNoContent || forwarded != expected {
			t.Errorf("Upgrade %q: status %d, forwarded %q, expected %q", offer, resp.StatusCode, forwarded, expected)
		}
	}
}
