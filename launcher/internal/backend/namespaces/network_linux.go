package namespaces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/netns"
	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/textutil"
	"github.com/sluice/sluice/proxy"
)

// network is a sandbox's network namespace with the proxy that serves it.
type network struct {
	namespace *netns.Network
	init      *initClient
	proxy     *proxy.Server
	ports     *portForwarder
	setup     *networkSetup
	onEvent   func(proxy.Event)

	// waitForSockets returns when the proxy serves the namespace's sockets.
	waitForSockets func() error
	watchers       []*netns.PacketWatcher
	handshakes     handshakeGate
	// isLazy is set if the set-up is activated by the first packet, and not before the command starts.
	// iptables and slirp4netns take as long as the rest of a launch, and most commands use only the proxy.
	isLazy bool
}

func newNetwork(
	config *backend.Config,
	helpers netns.Helpers,
	waitForInit func() (*initClient, error),
) (*network, error) {
	sessionPolicy := config.GetPolicy()
	record := helperRecord{
		path:           filepath.Join(sessionPolicy.Host.StateDir(), "helpers"),
		getFingerprint: helpers.Fingerprint,
	}
	n := &network{namespace: netns.New(helpers)}
	// A session amortizes the set-up over its commands. Unverified helpers must fail before the command starts.
	n.isLazy = config.SingleCommand && record.verify() && helpers.RestorePath4 != "" && helpers.TunErr == nil
	var err error
	n.init, err = waitForInit()
	if err != nil {
		return nil, err
	}
	proxyConfig := config.NewProxyConfig()
	proxyConfig.Addressing = func() proxy.Addressing {
		layout, _ := n.namespace.Layout() // the set-up reports the error
		return proxy.Addressing{SyntheticIPs: layout.SyntheticRange, IPv6: layout.IPv6}
	}
	n.onEvent = proxyConfig.OnEvent
	n.proxy = proxy.New(proxyConfig)
	n.waitForSockets = sync.OnceValue(n.serveSockets)
	n.setup = &networkSetup{
		getRules:     proxyConfig.Rules,
		applyRules:   n.applyRules,
		onSyncError:  n.reportSetupError,
		scheduleSync: func(syncRules func()) { time.AfterFunc(firewallSyncInterval, syncRules) },
		helperRecord: record,
	}
	n.ports = &portForwarder{
		init:        n.init,
		proxy:       n.proxy,
		getRules:    proxyConfig.Rules,
		hasApprover: proxyConfig.Approve != nil,
		forwards:    map[uint16][]func(){},
	}
	n.ports.publisher = &portPublisher{
		proxy:       n.proxy,
		getMappings: func() []netrule.PortMapping { return config.GetPolicy().PublishedPorts },
		dialSandbox: n.ports.dialPublished,
		listeners:   map[netrule.PortMapping][]func(){},
	}
	for _, err := range n.ports.syncPublishedPorts() {
		n.proxy.Close()
		return nil, err
	}
	go n.ports.followPublishedPorts(config.OnError)
	if n.isLazy {
		go n.activateOnFirstPacket()
	}
	return n, nil
}

// activateOnFirstPacket activates the set-up when a packet is queued, or immediately if packets cannot be queued.
func (n *network) activateOnFirstPacket() {
	families, err := n.namespace.PlanAddresses()
	if err == nil {
		_, err = n.init.roundTrip(ipc.Request{QueuePackets: families})
	}
	if errors.Is(err, backend.ErrClosed) {
		return
	}
	n.reportSetupError(n.setup.activate())
	_, err = n.init.roundTrip(ipc.Request{ReleasePackets: true})
	n.reportSetupError(err)
}

// reportSetupError emits an event for an error that occurs after the command has started.
func (n *network) reportSetupError(err error) {
	if err != nil && !errors.Is(err, backend.ErrClosed) {
		n.onEvent(proxy.Event{Time: time.Now(), Failure: &proxy.Failure{Stage: proxy.SettingUp, Err: err}})
	}
}

// applyRules makes the namespace enforce rules. If init cannot do so, it stops slirp4netns.
func (n *network) applyRules(rules *netrule.RuleSet) error {
	config, slirpReady, err := n.namespace.Configure(n.init.pid, rules)
	if err != nil {
		n.namespace.Close()
		return err
	}
	var fds []int
	if slirpReady != nil {
		defer slirpReady.Close()
		fds = []int{int(slirpReady.Fd())}
	}
	response, err := n.sendNetworkConfig(config, fds)
	if err == nil {
		return nil
	}
	defer n.namespace.Close()
	switch {
	case response.Failure == nil:
		return err
	case response.Failure.Stage == ipc.StageSlirp:
		err = fmt.Errorf("%w: %s", err, n.namespace.StopSlirpAndReadStderr())
		return &textutil.HintError{Err: err, Hint: netns.SlirpHint}
	case response.Failure.Stage == ipc.StageFirewall:
		return &textutil.HintError{Err: err, Hint: n.namespace.Helpers.FirewallHint()}
	}
	return err
}

// flushDenials reports the rejected datagrams and connections that have not been reported yet.
func (n *network) flushDenials() {
	for _, watcher := range n.watchers {
		watcher.Flush()
	}
}

// serveSockets serves the sockets that the init process opened.
func (n *network) serveSockets() error {
	greeting, err := n.init.receiveReply(n.init.greeting)
	for index, role := range greeting.Roles {
		socket := os.NewFile(uintptr(greeting.fds[index]), "sandbox socket")
		switch role {
		case nssetup.RoleRejections4, nssetup.RoleRejections6:
			isIPv6 := role == nssetup.RoleRejections6
			n.watchers = append(n.watchers, netns.WatchRejections(socket, isIPv6, n.reportRejectedDatagram))
		case nssetup.RoleResets4, nssetup.RoleResets6:
			n.watchers = append(n.watchers, netns.WatchResets(socket, n.ports.reportReset))
		case nssetup.RoleHandshakes:
			n.handshakes.socket = socket
		default:
			err = errors.Join(err, n.serveProxySocket(role, socket))
		}
	}
	return err
}

func (n *network) reportRejectedDatagram(destination netrule.Destination) {
	// The reason applies only if the rules allow destination.
	reason := cmp.Or(n.namespace.Helpers.DescribeLimitation(), "the sandbox's own link uses that address")
	n.proxy.ReportDatagram(destination, reason)
}

func (n *network) serveProxySocket(role nssetup.Role, socket *os.File) error {
	defer socket.Close()
	if role == nssetup.RoleDNSPacket {
		conn, err := net.FilePacketConn(socket)
		if err == nil {
			n.proxy.ServeDNSPacket(conn)
		}
		return err
	}
	listener, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	tcpListener := listener.(*net.TCPListener)
	switch role {
	case nssetup.RoleCapture:
		n.proxy.ServeCapture(tcpListener, netns.OriginalDestination)
	case nssetup.RoleDNSStream:
		n.proxy.ServeDNSStream(tcpListener)
	default:
		n.proxy.Serve(tcpListener)
	}
	return nil
}

// close is called after the last process has exited.
func (n *network) close(ctx context.Context) {
	_ = n.waitForSockets() // Start has returned any error
	n.ports.publisher.stopSyncing()
	n.proxy.Drain(ctx)
	for _, watcher := range n.watchers {
		watcher.Close()
	}
	n.proxy.Close()
	n.setup.close()
	n.handshakes.close()
	n.namespace.Close()
}

// ListHostLimitations returns the limitations of a sandbox with the file policy files, the most severe first.
func ListHostLimitations(files *policy.Resolved) []backend.Limitation {
	return convertLimitations(netns.FindHelpers(files.FindExecutables).ProbeLimitations())
}

func listHelperLimitations(helpers netns.Helpers) []backend.Limitation {
	return convertLimitations(helpers.Limitations())
}

func convertLimitations(networkLimitations []netns.Limitation) []backend.Limitation {
	var limitations []backend.Limitation
	for _, limitation := range networkLimitations {
		limitations = append(limitations, backend.Limitation{
			Code:    backend.LimitationCode(limitation.Code),
			Message: limitation.Message,
			Fix:     limitation.Fix,
		})
	}
	return limitations
}
