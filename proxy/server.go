// Package proxy is sluice's egress proxy. HTTP, CONNECT, SOCKS5, captured TCP and
// DNS all lead into one dial path, which evaluates the name, resolves it once, evaluates
// each address and dials only an address that it evaluated.
//
//	s := proxy.New(proxy.Config{Rules: func() *netrule.RuleSet { return p.Network }})
//	s.Serve(listener)
//	defer s.Close()
//
// The proxy reads the requests to a host only if that has a credential, a request rule or a protected branch.
package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/egress"
	"github.com/sluice/sluice/proxy/internal/dnsserver"
	"github.com/sluice/sluice/proxy/internal/httpproxy"
	"github.com/sluice/sluice/proxy/internal/inject"
	"github.com/sluice/sluice/proxy/internal/relay"
)

// maxConnections limits the open client connections.
const maxConnections = 16384

// Config says how a server evaluates and reaches destinations.
type Config struct {
	// Rules returns the rules in force. It is asked for each connection, request and query.
	Rules func() *netrule.RuleSet
	// OnEvent receives each decision. It is called from many goroutines.
	OnEvent func(Event)
	// Approve is asked about a connection's denials so far. It returns the rules to evaluate it by instead, or nil.
	Approve func(context.Context, []Event) *netrule.RuleSet
	// Credential is the "user:password" that clients must give, or "" for none.
	Credential string
	// Control answers the requests to [ControlHost]. It may be nil.
	Control http.HandlerFunc

	// Addressing describes the clients' network. It is asked when it first matters, and may be nil.
	Addressing func() Addressing

	// Host provides extra root CAs, the helper executable and state markers. It may be nil.
	Host *Host
	// RetryPassword sends the upstream proxy a password that it lately rejected.
	RetryPassword bool
	// Timeout replaces DefaultTimeout.
	Timeout time.Duration
	// Resolver and Dial replace the host's.
	Resolver Resolver
	Dial     func(context.Context, netip.AddrPort) (*net.TCPConn, error)
}

// Server is an egress proxy.
type Server struct {
	*egress.Dialer
	config          Config
	credentialStore inject.Store
	syntheticIPs    *dnsserver.SyntheticIPTable
	dnsServer       *dnsserver.Server
	httpProxy       *httpproxy.Server
	openConns       inFlightCounter
	dialedRoutes    dialedRouteTable

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	dialing inFlightCounter // captured connections that have no origin yet
	sending inFlightCounter // tunnels whose client has not finished

	mu          sync.Mutex
	listeners   []*listener
	packetConns []net.PacketConn
}

// New returns a server without listeners.
func New(c Config) *Server {
	if c.Timeout == 0 {
		c.Timeout = egress.DefaultTimeout
	}
	if c.Addressing == nil {
		c.Addressing = func() Addressing { return Addressing{} }
	}
	s := &Server{config: c, syntheticIPs: dnsserver.NewSyntheticIPTable(c.Addressing)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.Dialer = egress.New(s.ctx, egress.Config{
		Rules:         c.Rules,
		OnEvent:       s.reportEvent,
		Approve:       c.Approve,
		RestoreName:   s.syntheticIPs.RestoreName,
		FindCAFile:    s.findCAFile,
		Host:          c.Host,
		RetryPassword: c.RetryPassword,
		Timeout:       c.Timeout,
		Resolver:      c.Resolver,
		Dial:          c.Dial,
	})
	s.dnsServer = dnsserver.New(s.ctx, s.Dialer, s.syntheticIPs, s.requiresName)
	s.httpProxy = httpproxy.New(s.ctx, httpproxy.Config{
		Dialer:          s.Dialer,
		Credentials:     &s.credentialStore,
		Timeout:         c.Timeout,
		IsAuthorized:    s.isAuthorized,
		ProxyConnection: s.proxyConnection,
		Control:         c.Control,
	})
	return s
}

// RegisterCredentials registers a command's credentials.
func (s *Server) RegisterCredentials(credentials []*credential.Credential) (Grant, error) {
	return s.credentialStore.RegisterCredentials(credentials, s.Rules())
}

// AddGitServers records the servers of a command's remotes, whose pushes are checked if a branch is protected.
// It must precede [Server.RegisterCredentials], whose certificate then covers them.
func (s *Server) AddGitServers(servers []netrule.Destination) {
	s.credentialStore.AddGitServers(servers)
}

func (s *Server) findCAFile(d netrule.Destination) string {
	scope, _ := s.credentialStore.FindScope(d, true)
	return scope.CAFile
}

// requiresName reports whether a credential or an approval prompt needs the name of a captured connection.
func (s *Server) requiresName(name string) bool {
	return s.config.Approve != nil || s.credentialStore.CoversName(name, s.Rules())
}

// addAnsweredName names the host of a captured connection that was evaluated by its address.
func (s *Server) addAnsweredName(inbound Inbound, destination netrule.Destination) netrule.Destination {
	if inbound == Capture && destination.Name == "" {
		destination.Name = s.syntheticIPs.FindAnsweredName(destination.Addr)
	}
	return destination
}

// ListOpenConnections returns the tunnels and the HTTP requests in progress, with the host names that events have.
func (s *Server) ListOpenConnections() []OpenConnection {
	connections := s.Dialer.ListOpenConnections()
	for index, connection := range connections {
		connections[index].Destination = s.addAnsweredName(connection.Inbound, connection.Destination)
	}
	return connections
}

func (s *Server) reportEvent(e Event) {
	e.Destination = s.addAnsweredName(e.Inbound, e.Destination)
	if s.config.OnEvent != nil {
		s.config.OnEvent(e)
	}
}

func (s *Server) releaseConn() { s.openConns.add(-1) }

// ServeDNSPacket starts to answer DNS over UDP on conn, and returns.
func (s *Server) ServeDNSPacket(conn net.PacketConn) {
	s.mu.Lock()
	s.packetConns = append(s.packetConns, conn)
	s.mu.Unlock()
	go s.dnsServer.ServePacketConn(conn)
}

// ServeDNSStream starts to answer DNS over TCP on l, and returns.
func (s *Server) ServeDNSStream(l *net.TCPListener) {
	s.startAcceptLoop(l, func(c *relay.Client) func() {
		return func() { s.dnsServer.ServeConn(c, 2*s.config.Timeout) }
	})
}

// listener is a TCP listener with its protocol handler.
type listener struct {
	listener *net.TCPListener
	// newHandler must not block. It returns the work for the connection's own goroutine.
	newHandler func(*relay.Client) func()
	stopped    chan struct{}
}

// Serve starts to answer HTTP, CONNECT and SOCKS5 on l, and returns.
func (s *Server) Serve(l *net.TCPListener) {
	s.startAcceptLoop(l, func(c *relay.Client) func() { return func() { s.dispatchProtocol(c) } })
}

func (s *Server) startAcceptLoop(l *net.TCPListener, newHandler func(*relay.Client) func()) *listener {
	d := &listener{l, newHandler, make(chan struct{})}
	s.mu.Lock()
	s.listeners = append(s.listeners, d)
	s.mu.Unlock()
	go func() {
		defer close(d.stopped)
		for {
			err := s.acceptConn(d)
			if errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrDeadlineExceeded) {
				return
			}
			if err != nil { // out of descriptors: the backlog holds new clients until some are free
				s.Report(Event{Time: time.Now(), Failure: &Failure{Stage: Overload, Err: err}})
				time.Sleep(50 * time.Millisecond)
			}
		}
	}()
	return d
}

var errTooManyConnections = errors.New("more connections than the limit of 16384")

func (s *Server) acceptConn(d *listener) error {
	conn, err := d.listener.AcceptTCP()
	if err != nil {
		return err
	}
	c := relay.NewClient(s.ctx, conn, s.releaseConn)
	if s.openConns.add(1) > maxConnections {
		s.Report(Event{Time: time.Now(), Failure: &Failure{Stage: Overload, Err: errTooManyConnections}})
		c.Reset()
		return nil
	}
	go d.newHandler(c)()
	return nil
}

// Drain delivers what clients sent before they ended. The kernel completes a
// handshake, so a command can connect, write and exit before the proxy has
// accepted. Call it once every client is dead.
func (s *Server) Drain(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.listeners {
		_ = d.listener.SetDeadline(time.Unix(1, 0))
	}
	for _, d := range s.listeners {
		<-d.stopped
		_ = d.listener.SetDeadline(time.Now().Add(time.Second))
		for relay.HasPendingConn(d.listener) && s.acceptConn(d) == nil {
		}
	}
	// A client that gave up on a silent host must not hold up the end for the whole timeout.
	dialCtx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if s.dialing.waitUntilIdle(dialCtx) {
		s.sending.waitUntilIdle(ctx)
	}
}

// Close ends every connection. Their last events have been sent when it returns.
func (s *Server) Close() {
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.listeners {
		d.listener.Close()
		<-d.stopped
	}
	for _, p := range s.packetConns {
		p.Close()
	}

	s.openConns.waitUntilIdle(context.Background())
	s.Dialer.Close()
}
