package sandboxinit

import (
	"errors"
	"math"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/prefork"
	"github.com/sluice/sluice/netns/nssetup"
)

func init() {
	if len(os.Args) == 1 && os.Args[0] == prefork.InitProcessName && os.Getpid() == 1 {
		if prefork.WaitForIDMaps() {
			serveRequests(func() { os.Exit(0) })
		}
		os.Exit(0)
	}
}

type server struct {
	conn *ipc.Conn[ipc.Reply, ipc.Request]
	exit func()
	// networkReady is closed when the network is first configured or its packet queue is open. networkErr is the result.
	networkReady chan struct{}
	networkErr   error
	networkOnce  sync.Once
	packetQueue  atomic.Pointer[nssetup.PacketQueue]
	network      nssetup.Namespace // guarded by helperMu

	getProcfs func() (*os.Root, error)
	pidOnce   sync.Once
	contents  mount.ContentCache // used only by dispatchRequest

	relayMu sync.Mutex
	relays  map[*outputRelay]bool

	processTable
	signalTimestamps
}

// serveRequests handles requests until the supervisor disconnects. It calls exit after a Close request.
func serveRequests(exit func()) {
	conn, err := ipc.NewConn[ipc.Reply, ipc.Request](prefork.ControlFD)
	if err != nil {
		return
	}
	s := &server{conn: conn, networkReady: make(chan struct{}), exit: exit}
	s.commands = map[int]*command{}
	s.watches = map[int]*mountWatch{}
	s.getProcfs = sync.OnceValues(mountProcfs)
	s.relays = map[*outputRelay]bool{}
	if !s.initialize() {
		return
	}
	go s.handleSignals()
	for {
		request, fds, err := conn.Receive()
		if err != nil {
			s.shutDown()
			return
		}
		s.dispatchRequest(request, fds)
	}
}

// dispatchRequest takes ownership of fds. A handler that can block runs on a goroutine of its own.
func (s *server) dispatchRequest(request ipc.Request, fds []int) {
	switch {
	case request.Network != nil:
		go s.configureNetwork(request, fds)
	case request.QueuePackets != nil:
		go s.queuePackets(request)
	case request.ReleasePackets:
		s.sendResult(request.ID, s.releasePackets())
	case request.Spawn != nil:
		s.contents.Expand(request.Spawn.Plan.Steps)
		go s.spawnCommand(request, fds)
	case request.Adjust != nil:
		go func() { s.sendResult(request.ID, s.adjustMounts(*request.Adjust, fds)) }()
	case request.Overlays != nil:
		go s.handleOverlays(request, fds)
	case request.Signal != nil:
		go s.signalCommand(request.ID, *request.Signal)
	case request.Listen != 0:
		s.sendSockets(request.ID, nssetup.ListenLoopback(request.Listen))
	case request.Dial != 0:
		go func() { s.sendSockets(request.ID, nssetup.DialLoopback(request.Dial)) }()
	case request.Listeners:
		_ = s.conn.Send(ipc.Reply{ID: request.ID, Ports: nssetup.ListLoopbackPorts()})
	case request.Retire != 0:
		s.stopMountWatches(request.Retire)
		s.sendResult(request.ID, nil)
	case request.Protect != "":
		go func() { s.sendResult(request.ID, mount.ProtectInRunning(request.Protect)) }()
	case request.Broadcast != 0:
		_ = unix.Kill(-1, request.Broadcast) // there may be no process
		s.sendResult(request.ID, nil)
	case request.FilterWait != nil:
		go func() { s.sendResult(request.ID, s.waitForFilters(*request.FilterWait)) }()
	case request.Close != nil:
		go s.closeSandbox(request.ID, *request.Close) // the remaining processes can still need the network
	case request.FirewallStatus:
		go s.reportFirewallStatus(request.ID)
	case request.Usage:
		go s.reportUsage(request.ID)
	case request.CancelGrace:
		s.graceCanceled.Store(true)
	}
}

// closeSandbox ends every process, replies to the request with the given id, and exits.
func (s *server) closeSandbox(id int, grace ipc.Grace) {
	s.waitForQueuedPackets() // first, so that iptables-restore does not count as a remaining process
	terminated := s.terminateProcesses(grace)
	s.waitForQueuedPackets()
	s.shutDown()
	_ = s.conn.Send(ipc.Reply{ID: id, Terminated: terminated}) // the supervisor may have exited
	s.exit()
}

// reportFailure makes Wait return err for the command with the given id.
func (s *server) reportFailure(id int, err error) {
	_ = s.conn.Send(
		ipc.Reply{ID: id, Kind: ipc.StatusChanged, Failure: encodeError(ipc.StageNone, err)},
	) // serveRequests detects a broken socket
}

// initialize hardens this process, sends the Listening reply, and reports whether both succeeded.
func (s *server) initialize() bool {
	reply := ipc.Reply{Kind: ipc.Listening}
	// A process that is not dumpable denies commands access to its memory, descriptors and root directory.
	err := errors.Join(
		os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)),
		resetFaultHandlers(),
		os.NewSyscallError("close_range", unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)),
	)
	var fds []int
	if err == nil {
		reply.Roles, fds, err = nssetup.Listen()
	}
	defer ipc.CloseAll(fds)
	reply.Failure = encodeError(ipc.StageInitialize, err)
	if errors.Is(err, os.ErrPermission) || errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EINVAL) {
		reply.Failure.Cause = ipc.CauseUnsupported
	}
	return s.conn.Send(reply, fds...) == nil && err == nil
}

func (s *server) sendResult(id int, err error) {
	_ = s.conn.Send(ipc.Reply{ID: id, Failure: encodeError(ipc.StageNone, err)}) // serveRequests detects the broken socket
}

// sendSockets sends fds and closes them before the final reply, so that the supervisor's close releases the port.
func (s *server) sendSockets(id int, fds []int) {
	_ = s.conn.Send(ipc.Reply{ID: id, Kind: ipc.Sockets}, fds...)
	ipc.CloseAll(fds)
	s.sendResult(id, nil)
}
