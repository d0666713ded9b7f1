package launcher

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/sluice/sluice/launcher/event"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy"
)

// newProxyConfig returns the configuration of a proxy that passes its decisions to onEvent.
// getSource identifies the command in a prompt for approval.
func (s *Session) newProxyConfig(onEvent func(proxy.Event), getSource func() eventSource) proxy.Config {
	config := s.reloader.newProxyConfig(onEvent)
	if s.config.ApproveConnection != nil {
		config.Approve = func(ctx context.Context, denials []proxy.Event) *netrule.RuleSet {
			return s.approveConnection(ctx, getSource(), denials)
		}
	}
	return config
}

func (s *Session) newSandboxProxyConfig() proxy.Config {
	config := s.newProxyConfig(s.recorder.recordSandboxConnection, func() eventSource {
		source, _ := s.recorder.getSharedState()
		return source
	})
	config.Control = s.serveInside
	return config
}

// ensureCallerProxy returns the proxy for the caller's own connections. It has no credentials to inject.
func (s *Session) ensureCallerProxy() (*proxy.Server, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	if s.callerProxy == nil {
		config := s.newProxyConfig(s.recorder.recordCallerConnection, func() eventSource { return eventSource{} })
		s.callerProxy = proxy.New(config)
	}
	return s.callerProxy, nil
}

// dialSandbox returns a connection if address is a loopback address on which a command listens, and otherwise nil.
func (s *Session) dialSandbox(address string) net.Conn {
	destination, err := netrule.ParseDestination(netrule.TCP, address)
	if err != nil || !s.sandbox.Capabilities().PrivateLoopback {
		return nil
	}
	if !netrule.IsLocalhost(destination.Name) && !destination.Addr.IsLoopback() {
		return nil
	}
	return s.sandbox.DialLoopback(destination.Port)
}

// DialLoopback connects to a server of the session's commands. It returns nil if none listens on port.
func (s *Session) DialLoopback(port uint16) net.Conn {
	if s.sandbox.Capabilities().PrivateLoopback {
		return s.sandbox.DialLoopback(port)
	}
	conn, _ := net.Dial("tcp", fmt.Sprint("localhost:", port)) // its commands listen on the host's own interface
	return conn
}

// convertDenial returns a [*DeniedError] for a denial by the proxy, and any other err unchanged.
func (s *Session) convertDenial(err error) error {
	if proxyErr, ok := errors.AsType[*proxy.Error](err); ok && proxyErr.Denied() {
		return &DeniedError{s.recorder.labelEvent(event.FromProxy(proxyErr.Event), eventSource{})}
	}
	return err
}

// DialContext connects over TCP under the session's network policy.
// As for a command, a loopback address is tried in the sandbox first.
func (s *Session) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	server, err := s.ensureCallerProxy()
	switch {
	case err != nil:
		return nil, err
	case !s.Sandboxed():
		return new(net.Dialer).DialContext(ctx, network, address)
	case !strings.HasPrefix(network, "tcp"):
		return nil, net.UnknownNetworkError(network)
	}
	if conn := s.dialSandbox(address); conn != nil {
		return conn, nil
	}
	conn, err := server.Dial(ctx, address)
	return conn, s.convertDenial(err)
}

// Client returns an HTTP client under the session's network policy.
// Each redirect is authorized separately, and a denial is a [*DeniedError].
func (s *Session) Client() *http.Client { return &http.Client{Transport: sessionTransport{s}} }

type sessionTransport struct{ session *Session }

func (t sessionTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	s := t.session
	server, err := s.ensureCallerProxy()
	if err != nil {
		closeRequestBody(request)
		return nil, err
	}
	if !s.Sandboxed() {
		return http.DefaultTransport.RoundTrip(request)
	}
	if conn := s.dialSandbox(netrule.URLHostPort(request.URL)); conn != nil {
		transport := http.Transport{
			DisableKeepAlives: true,
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		}
		return transport.RoundTrip(request)
	}
	response, err := server.RoundTrip(request)
	if err != nil {
		closeRequestBody(request)
		return nil, s.convertDenial(err)
	}
	return response, nil
}

// closeRequestBody meets the contract of [http.RoundTripper], which must close the body even when it fails.
func closeRequestBody(request *http.Request) {
	if request.Body != nil {
		request.Body.Close()
	}
}

// Explain evaluates a connection to address, which is HOST:PORT, without connecting or prompting.
func (s *Session) Explain(ctx context.Context, address string) (Event, error) {
	server, err := s.ensureCallerProxy()
	if err != nil {
		return Event{}, err
	}
	destination, err := netrule.ParseDestination(netrule.TCP, address)
	if err != nil {
		return Event{}, err
	}
	return s.recorder.labelEvent(event.FromProxy(server.Explain(ctx, destination).Event), eventSource{}), nil
}
