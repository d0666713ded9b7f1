package namespaces

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy"
)

// portPollInterval is the period for checking the host's listening ports when connect calls cannot be intercepted.
const portPollInterval = 100 * time.Millisecond

// portForwarder connects individual ports of the sandbox's loopback interface and the host's.
//
// A forward is a listener in the sandbox that relays to the same port on the host. It is created when a command
// connects, and removed when a command binds the port or connects after the host has stopped listening. That needs
// seccomp notifications, which a command has only if forwarding is possible when it starts.
// A denied port is reported from the TCP reset.
type portForwarder struct {
	init      *initClient
	proxy     *proxy.Server
	getRules  func() *netrule.RuleSet
	publisher *portPublisher
	// hasApprover is set if the user can allow a port while its connection waits.
	hasApprover bool
	// unwatchedCommands counts the commands that still have a process and whose connections are not notified.
	unwatchedCommands atomic.Int32
	pollOnce          sync.Once
	ruleWatchOnce     sync.Once

	mu       sync.Mutex
	forwards map[uint16][]func() // by port, the functions that close its listeners
	bridges  map[uint16][]func() // likewise, for the ports of another sandbox
}

func isForwardable(address netip.AddrPort) bool {
	if !address.Addr().IsLoopback() && !address.Addr().IsUnspecified() {
		return false
	}
	return address.Port() != 0 && address.Port() != nssetup.ProxyPort && address.Port() != nssetup.DNSPort
}

// mayForward reports whether a connection to some port of the host's loopback could be allowed under rules.
func (p *portForwarder) mayForward(rules *netrule.RuleSet) bool {
	return p.hasApprover || rules.MayAllowLoopback()
}

// handleSocketCall runs before a command's connect or bind of address proceeds.
func (p *portForwarder) handleSocketCall(address netip.AddrPort, isBind bool) {
	if !isForwardable(address) {
		return
	}
	port := address.Port()
	p.mu.Lock()
	defer p.mu.Unlock()
	if isBind {
		p.removeForward(port)
		return
	}
	hostListens := slices.Contains(nssetup.ListLoopbackPorts(), port)
	p.setForward(port, p.proxy.AllowsLoopback(port, true) && hostListens)
}

// reportReset reports a connection that was reset in the sandbox, if the host listens on its port and that is denied.
func (p *portForwarder) reportReset(address netip.AddrPort) {
	port := address.Port()
	if !isForwardable(address) || p.publisher.isPublished(port) {
		return
	}
	if !slices.Contains(nssetup.ListLoopbackPorts(), port) || p.proxy.AllowsLoopback(port, true) {
		return
	}
	response, _ := p.init.roundTrip(ipc.Request{Listeners: true}) // after init has exited, nothing listens
	if !slices.Contains(response.Ports, port) {
		p.proxy.ReportLoopback(port)
	}
}

// setForward creates or removes the forward of port. The caller holds p.mu.
func (p *portForwarder) setForward(port uint16, enabled bool) {
	if !enabled || p.publisher.isPublished(port) {
		p.removeForward(port)
		return
	}
	if p.forwards[port] != nil {
		return
	}
	for _, listener := range p.listenInSandbox(port) {
		p.forwards[port] = append(p.forwards[port], p.proxy.ServeMirror(listener, port))
	}
}

func (p *portForwarder) removeForward(port uint16) {
	for _, closeListener := range p.forwards[port] {
		closeListener()
	}
	delete(p.forwards, port)
}

// requestSockets returns the sockets that init opens for request, or none if that fails.
func (p *portForwarder) requestSockets(request ipc.Request) (sockets []*os.File) {
	response, _ := p.init.roundTrip(request)
	for _, fd := range response.fds {
		sockets = append(sockets, os.NewFile(uintptr(fd), "sandbox socket"))
	}
	return sockets
}

// startPollingWhenAllowed starts polling when changed settings allow a port, for commands without notifications.
func (p *portForwarder) startPollingWhenAllowed() {
	p.ruleWatchOnce.Do(func() {
		go func() {
			for p.sleepWhileRunning(firewallSyncInterval) {
				if p.unwatchedCommands.Load() > 0 && p.getRules().MayAllowLoopback() {
					p.startPolling()
					return
				}
			}
		}()
	})
}

// startPolling forwards every allowed port in advance, now and at each portPollInterval.
func (p *portForwarder) startPolling() {
	p.pollOnce.Do(func() {
		p.syncForwards()
		go func() {
			for p.sleepWhileRunning(portPollInterval) {
				p.syncForwards()
			}
		}()
	})
}

// sleepWhileRunning waits for duration. It returns false as soon as init has exited.
func (p *portForwarder) sleepWhileRunning(duration time.Duration) bool {
	select {
	case <-p.init.exited:
		return false
	case <-time.After(duration):
		return true
	}
}

func (p *portForwarder) syncForwards() {
	p.mu.Lock()
	defer p.mu.Unlock()
	hostPorts := nssetup.ListLoopbackPorts()
	for _, port := range hostPorts {
		p.setForward(port, p.proxy.AllowsLoopback(port, false))
	}
	for port := range p.forwards {
		if !slices.Contains(hostPorts, port) {
			p.removeForward(port)
		}
	}
}

func (p *portForwarder) dialSandbox(port uint16) (*net.TCPConn, error) {
	for _, socket := range p.requestSockets(ipc.Request{Dial: port}) {
		conn, err := net.FileConn(socket)
		socket.Close()
		if err == nil {
			return conn.(*net.TCPConn), nil
		}
	}
	return nil, errors.New("nothing listens in the sandbox")
}
