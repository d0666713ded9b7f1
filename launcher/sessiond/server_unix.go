//go:build unix

package sessiond

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/usersocket"
	"github.com/sluice/sluice/launcher/internal/usersocket/rawsocket"
	"github.com/sluice/sluice/launcher/shellclient"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/lockwait"
)

var errPeerDenied = errors.New("a session can be joined only by its user, from outside any sandbox")

type serverConn = ipc.Conn[reply, request]

type server struct {
	spec          Spec
	runner        commandRunner
	newReporter   NewReporter
	session       *launcher.Session
	listener      *net.UnixListener
	shellListener *net.UnixListener
	startTime     time.Time
	shutDown      func() error

	// stopClient has sent OpStop, and gets the notice that lists the terminated processes.
	stopClient atomic.Pointer[serverConn]

	mu                        sync.Mutex
	clientCount, commandCount int
	lastCommandTime           time.Time
	expired                   bool
}

// bypassKey is the context key of a command's [Bypass].
type bypassKey struct{}

// Serve is the daemon's main function. It reads the request of [Run] from stdin, writes
// to stdout whether the session has started, and returns when the session has ended.
func Serve(stdin io.Reader, stdout io.Writer, newReporter NewReporter) error {
	s := &server{newReporter: newReporter, startTime: time.Now(), lastCommandTime: time.Now()}
	var start startRequest
	err := gob.NewDecoder(stdin).Decode(&start)
	if err == nil {
		s.spec = start.Spec
		s.runner.attributes = start.Attributes
		err = s.start()
	}
	sendErr := gob.NewEncoder(stdout).Encode(reply{Failure: encodeError(err)})
	if err != nil || s.listener == nil {
		return errors.Join(err, sendErr)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT)
	go func() {
		<-signals
		_ = s.shutDown() // Serve returns the error
	}()
	go s.shutDownWhenIdle()
	var acceptors sync.WaitGroup
	defer acceptors.Wait()
	acceptors.Go(func() { usersocket.Serve(s.shellListener, s.serveShellClient)() })
	waitForClients := usersocket.Serve(s.listener, s.serveClient)
	defer waitForClients()
	return s.shutDown()
}

// start opens the session and its socket. It leaves s.listener nil if another daemon already serves the name.
func (s *server) start() error {
	host, err := hostenv.New(s.spec.Options.Dir, nil)
	if err != nil {
		return err
	}
	directory := host.SessionsDir()
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(directory, "lock"))
	if err := lockwait.Acquire(context.Background(), lock.Path(), lockwait.Timeout, lock.TryLock); err != nil {
		return err
	}
	defer lock.Close()
	name := s.spec.Name + socketSuffix
	if fd, err := rawsocket.Connect(directory, name); err == nil {
		return unix.Close(fd)
	}
	if err := s.openSession(); err != nil {
		return err
	}
	path := filepath.Join(directory, name)
	shellPath := filepath.Join(directory, s.spec.Name+shellclient.SocketSuffix)
	_ = errors.Join(os.Remove(path), os.Remove(shellPath)) // left by a daemon that was killed
	s.shellListener, err = usersocket.Listen(directory, filepath.Base(shellPath))
	if err == nil {
		s.listener, err = usersocket.Listen(directory, name)
	}
	if err != nil {
		return errors.Join(err, s.session.Close())
	}
	s.shutDown = sync.OnceValue(func() error {
		// The socket is removed while it still accepts connections, so it cannot be a newer daemon's.
		err := errors.Join(os.Remove(shellPath), os.Remove(path))
		return errors.Join(err, s.shellListener.Close(), s.listener.Close(), s.session.Close())
	})
	return nil
}

func (s *server) openSession() (err error) {
	var isOpen atomic.Bool
	defer isOpen.Store(true)
	s.session, err = launcher.Open(launcher.Config{
		Options: s.spec.Options,
		Name:    s.spec.Name,
		OnNotice: func(text string) {
			if !isOpen.Load() {
				s.runner.addStartupNotice(text)
			}
			if conn := s.stopClient.Load(); conn != nil {
				_ = conn.Send(reply{Notice: text}) // the client may have disconnected
			}
		},
		ApproveBypass: func(ctx context.Context, _ []string) launcher.Answer {
			bypass, _ := ctx.Value(bypassKey{}).(Bypass)
			return bypass.toAnswer()
		},
	})
	s.runner.session = s.session
	return err
}

func (s *server) shutDownWhenIdle() {
	timeout := cmp.Or(s.spec.Idle, DefaultIdleTimeout)
	for range time.Tick(min(timeout/4+1, time.Minute)) {
		s.mu.Lock()
		expired := s.clientCount == 0 && time.Since(s.lastCommandTime) >= timeout
		s.expired = expired
		s.mu.Unlock()
		if expired {
			_ = s.shutDown() // Serve returns the error
			return
		}
	}
}

// adjustClientCount adds delta to the number of clients, and reports whether the idle timeout has expired.
func (s *server) adjustClientCount(delta int) (expired bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clientCount += delta
	return s.expired
}

// adjustCommandCount adds delta to the number of running commands, and restarts the idle timeout.
func (s *server) adjustCommandCount(delta int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commandCount += delta
	s.lastCommandTime = time.Now()
}

func (s *server) getStatus() Status {
	sandboxed := s.session.Sandboxed()
	s.mu.Lock()
	defer s.mu.Unlock()
	return Status{
		Name:            s.spec.Name,
		Root:            s.spec.Options.Dir,
		Sandboxed:       sandboxed,
		Running:         s.commandCount,
		Started:         s.startTime,
		ProtocolVersion: protocolVersion,
	}
}

func (s *server) serveClient(socket *net.UnixConn) {
	conn := ipc.WrapConn[reply, request](socket)
	defer conn.Close()
	if !usersocket.IsAuthorized(socket) {
		_ = conn.Send(reply{Failure: encodeError(errPeerDenied)}) // the client may have disconnected
		return
	}
	expired := s.adjustClientCount(1)
	defer s.adjustClientCount(-1)
	if expired || conn.Send(reply{Status: s.getStatus()}) != nil {
		return
	}
	message, fds, err := conn.Receive()
	if err != nil {
		return
	}
	var final reply
	switch {
	case message.Command != nil:
		final.Outcome, err = s.runCommand(conn, message, fds)
	case message.Op == OpStop:
		s.stopClient.Store(conn)
		err = s.shutDown()
	case message.Op == OpEnable:
		s.session.Enable()
	case message.Op == opReadFirewall:
		final.Status.Firewall, err = s.readFirewallStatus()
	case message.Op == OpPause:
		resume := s.session.Pause()
		defer resume()
		defer func() { _, _, _ = conn.Receive() }() // blocks until the client disconnects
	default:
		err = fmt.Errorf("unknown session operation %d", message.Op)
	}
	final.Failure = encodeError(err)
	_ = conn.Send(final) // the client may have disconnected
}
