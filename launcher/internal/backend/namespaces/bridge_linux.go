package namespaces

import (
	"errors"
	"net"
	"slices"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
)

// ListListeningPorts returns the TCP ports on which commands listen.
func (b *Backend) ListListeningPorts() []uint16 {
	if n := b.getNetwork(); n != nil {
		return n.ports.listListeningPorts()
	}
	return nil
}

// BridgePorts implements [backend.Controllable].
func (b *Backend) BridgePorts(peer backend.Backend) {
	n := b.getNetwork()
	if n == nil {
		return
	}
	allowsEveryPort := b.config.GetPolicy().Settings.IsEnabled(settings.AllowLocalNetwork)
	// The peer must not take the place of a server on the host, which may be the agent's model.
	isHostPort := func(port uint16) bool {
		return n.proxy.AllowsLoopback(port, false) && (!allowsEveryPort || slices.Contains(nssetup.ListLoopbackPorts(), port))
	}
	n.ports.syncBridges(slices.DeleteFunc(peer.ListListeningPorts(), isHostPort), peer)
	var mappings []netrule.PortMapping
	for _, port := range n.ports.listListeningPorts() {
		mappings = append(mappings, netrule.PortMapping{HostPort: port, SandboxPort: port})
	}
	n.ports.publisher.setAutomaticMappings(mappings)
	n.ports.syncPublishedPorts() // followPublishedPorts reports the failures
}

// syncBridges listens in the sandbox on exactly ports, and relays each connection to the same port of peer.
func (p *portForwarder) syncBridges(ports []uint16, peer backend.Backend) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bridges == nil {
		p.bridges = map[uint16][]func(){}
	}
	for port, closers := range p.bridges {
		if slices.Contains(ports, port) {
			continue
		}
		for _, closeListener := range closers {
			closeListener()
		}
		delete(p.bridges, port)
	}
	for _, port := range ports {
		if p.bridges[port] != nil {
			continue
		}
		dial := func() (*net.TCPConn, error) {
			if conn, isConnected := peer.DialLoopback(port).(*net.TCPConn); isConnected {
				return conn, nil
			}
			return nil, errors.New("nothing listens in the other sandbox")
		}
		for _, listener := range p.listenInSandbox(port) {
			p.bridges[port] = append(p.bridges[port], p.proxy.ServePublished(listener, dial))
		}
	}
}

// listenInSandbox returns no listener if port is in use.
func (p *portForwarder) listenInSandbox(port uint16) (listeners []*net.TCPListener) {
	for _, socket := range p.requestSockets(ipc.Request{Listen: port}) {
		if listener, err := net.FileListener(socket); err == nil {
			listeners = append(listeners, listener.(*net.TCPListener))
		}
		socket.Close()
	}
	return listeners
}
