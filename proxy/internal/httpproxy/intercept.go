package httpproxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy/egress"
	"github.com/sluice/sluice/proxy/internal/relay"
)

// GitUser is the proxy user name by which Git says that a connection is its own.
const GitUser = "git"

const tlsHandshake = 0x16

// InterceptTLS answers a client's TLS on behalf of the origin, so that its requests can be filtered and
// given their credentials.
func (w *Server) InterceptTLS(c *relay.Client, r *egress.Route) {
	if err := c.Peek(w.config.Timeout); err != nil {
		if errors.Is(err, os.ErrDeadlineExceeded) { // the client waits for a server that speaks first
			w.reportOtherProtocol(r)
		}
		c.Close()
		return
	}
	if c.Head[0] != tlsHandshake {
		w.ServeConn(c, r) // as plain HTTP, which gets no credential
		return
	}
	client := &clientConn{Client: c, origin: r}
	// crypto/tls rejects a server name with a final dot while it parses, before any callback.
	cause := "sluice cannot read the program's TLS handshake for this host, " +
		"which has a credential or a request rule; if the host name ends in a dot, remove the dot"
	tlsConn := tls.Server(client, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, DynamicRecordSizingDisabled: true, SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			cause = "the program did not accept sluice's certificate for this host, " +
				"which has a credential or a request rule; it may pin its own"
			return w.config.Credentials.IssueLeafCertificate(r.Destination)
		},
	})
	ctx, cancel := context.WithTimeout(w.ctx, w.config.Timeout)
	defer cancel()
	if err := tlsConn.HandshakeContext(ctx); err != nil {
		r.Failure = &egress.Failure{Stage: egress.Securing, Err: fmt.Errorf("%s (%w)", cause, err)}
		w.config.Dialer.Report(r.Event)
		c.Close()
		return
	}
	_ = c.SetDeadline(time.Time{})
	client.isHTTP.Store(tlsConn.ConnectionState().NegotiatedProtocol == "h2")
	w.enqueueConn(tlsConn)
}

// serveIntercepted sends a request to the destination that was evaluated, and refuses one that names another.
func (w *Server) serveIntercepted(rw http.ResponseWriter, req *http.Request, origin *egress.Route) {
	to := origin.Destination
	host, port, err := netrule.SplitPort(req.Host)
	requested, hostErr := netrule.NewDestination(netrule.TCP, host, cmp.Or(port, 443))
	if err != nil || hostErr != nil || requested.Host() != to.Host() || requested.Port != to.Port ||
		req.Method == http.MethodConnect {
		e := origin.Event
		e.Verdict = settings.Verdict{
			Reason: fmt.Sprintf("a request on this connection names another host, %.100q", req.Host),
			Source: settings.Source{Origin: settings.FromDefault},
		}
		w.config.Dialer.Report(e)
		_, lines := describeEvent(e)
		writeError(rw, http.StatusMisdirectedRequest, lines...)
		return
	}
	req.URL.Scheme = "https"
	req.URL.Host = to.String()
	w.servePlain(rw, req)
}

func unwrapClientConn(conn net.Conn) *clientConn {
	if tlsConn, ok := conn.(*tls.Conn); ok {
		conn = tlsConn.NetConn()
	}
	return conn.(*clientConn)
}
