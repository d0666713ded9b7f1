package namespaces

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy"
)

const (
	// serverStartTimeout is how long a connection to a published port waits for a server to listen in the sandbox.
	// The host has accepted it, so it can only be reset, and clients that retry a refused connection do not retry that.
	serverStartTimeout = 3 * time.Second
	dialRetryInterval  = 50 * time.Millisecond
)

// errReservedPort prevents the host's other users from sending requests with the commands' credentials.
var errReservedPort = errors.New("the sandbox's proxy uses that port")

// portPublisher listens on the host's loopback for each published port of the sandbox.
type portPublisher struct {
	proxy       *proxy.Server
	getMappings func() []netrule.PortMapping
	dialSandbox func(port uint16) (*net.TCPConn, error)

	mu        sync.Mutex
	listeners map[netrule.PortMapping][]func() // the functions that close the listeners of each served mapping
	isClosed  bool
	// automaticMappings are published in addition to those of getMappings.
	automaticMappings []netrule.PortMapping
}

func (p *portPublisher) setAutomaticMappings(mappings []netrule.PortMapping) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.automaticMappings = mappings
}

// syncListeners opens and closes listeners to match getMappings, and returns the error of each mapping that it
// cannot serve. Established connections of a removed mapping stay open.
func (p *portPublisher) syncListeners() map[netrule.PortMapping]error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed {
		return nil
	}
	mappings := slices.Concat(p.getMappings(), p.automaticMappings)
	for mapping := range p.listeners { // first, because a new mapping may need the same host port
		if !slices.Contains(mappings, mapping) {
			p.closeListeners(mapping)
		}
	}
	failures := map[netrule.PortMapping]error{}
	for _, mapping := range mappings {
		if p.listeners[mapping] != nil {
			continue
		}
		if err := p.openListeners(mapping); err != nil {
			p.closeListeners(mapping)
			failures[mapping] = fmt.Errorf("publish port %s: %w", mapping, err)
		}
	}
	return failures
}

// openListeners needs p.mu.
func (p *portPublisher) openListeners(mapping netrule.PortMapping) error {
	if mapping.SandboxPort == nssetup.ProxyPort || mapping.SandboxPort == nssetup.CapturePort {
		return errReservedPort
	}
	dial := func() (*net.TCPConn, error) { return p.dialSandbox(mapping.SandboxPort) }
	for _, addr := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, mapping.HostPort)))
		if addr.Is6() && nssetup.IsIPv6Unavailable(err) {
			continue
		}
		if err != nil {
			return err
		}
		p.listeners[mapping] = append(p.listeners[mapping], p.proxy.ServePublished(listener, dial))
	}
	return nil
}

// closeListeners needs p.mu.
func (p *portPublisher) closeListeners(mapping netrule.PortMapping) {
	for _, closeListener := range p.listeners[mapping] {
		closeListener()
	}
	delete(p.listeners, mapping)
}

// listServed returns the mappings that have listeners, by increasing host port.
func (p *portPublisher) listServed() []netrule.PortMapping {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Keys(p.listeners), func(a, b netrule.PortMapping) int {
		return int(a.HostPort) - int(b.HostPort)
	})
}

func (p *portPublisher) isPublished(sandboxPort uint16) bool {
	return slices.ContainsFunc(p.listServed(), func(m netrule.PortMapping) bool { return m.SandboxPort == sandboxPort })
}

// stopSyncing prevents new listeners. The proxy closes the existing ones, after it has drained them.
func (p *portPublisher) stopSyncing() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isClosed = true
}

// dialPublished connects to port in the sandbox, and waits up to serverStartTimeout for a server.
func (p *portForwarder) dialPublished(port uint16) (*net.TCPConn, error) {
	deadline := time.Now().Add(serverStartTimeout)
	for {
		conn, err := p.dialSandbox(port)
		if err == nil || time.Now().After(deadline) || !p.sleepWhileRunning(dialRetryInterval) {
			return conn, err
		}
	}
}

// syncPublishedPorts also removes the forwards of published ports, which would relay the host to itself.
func (p *portForwarder) syncPublishedPorts() map[netrule.PortMapping]error {
	p.mu.Lock()
	defer p.mu.Unlock()
	failures := p.publisher.syncListeners()
	for _, mapping := range p.publisher.listServed() {
		p.removeForward(mapping.SandboxPort)
	}
	return failures
}

// followPublishedPorts applies changed settings until init exits. It retries a mapping that fails, and reports it once.
func (p *portForwarder) followPublishedPorts(onError func(error)) {
	var reported map[netrule.PortMapping]error
	for p.sleepWhileRunning(firewallSyncInterval) {
		p.getRules() // reloads changed settings files
		failures := p.syncPublishedPorts()
		for mapping, err := range failures {
			if reported[mapping] == nil {
				onError(err)
			}
		}
		reported = failures
	}
}

// SyncPublishedPorts applies the published ports of the session's policy.
func (b *Backend) SyncPublishedPorts() map[netrule.PortMapping]error {
	n := b.getNetwork()
	if n == nil {
		return nil
	}
	return n.ports.syncPublishedPorts()
}
