// Package supervisor is the one long-lived process of an active cloud session. It runs commands in a
// [launcher.Session], keeps their credentials in memory, and returns when the session has been idle.
//
// It is not a supported API.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/filesync"
	"github.com/sluice/sluice/launcher/cloud/internal/wire"
	"github.com/sluice/sluice/launcher/internal/usersocket"
	"github.com/sluice/sluice/launcher/sessiond"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/textutil"
)

// SocketName is the name of the supervisor's socket in [Config.RuntimeDir].
const SocketName = "supervisor"

// firstClientTimeout is the least time that a supervisor waits for the client that has started it.
const firstClientTimeout = 30 * time.Second

// Config places a session on its machine.
type Config struct {
	Spec cloud.Spec
	// Root is the copy of the project.
	Root string
	// StateDir lasts as long as Root, and RuntimeDir as long as the supervisor. Commands can reach neither.
	StateDir, RuntimeDir string
	// OwnsHome is set if the home directory is the session's own, so that its settings files can be written.
	OwnsHome    bool
	NewReporter sessiond.NewReporter
	// ExpectedLimitations are those that the user cannot remove, so that a failed command does not report them.
	ExpectedLimitations []launcher.LimitationCode
}

type supervisor struct {
	Config
	// ctx is done when the session stops.
	ctx        context.Context
	syncServer *filesync.Server
	jobs       sync.WaitGroup

	jobStartMu sync.Mutex

	sessionMu sync.Mutex
	session   *launcher.Session // opened by the first command, when Root has its files

	mu               sync.Mutex
	credentials      cloud.Credentials
	clientCount      int
	lastActivityTime time.Time
	lastJobID        int64
	// mainJob and shellJob may be nil.
	mainJob, shellJob *job
}

// Serve returns after ctx is done or the idle timeout has passed, when every process of the session has ended.
func Serve(ctx context.Context, config Config) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &supervisor{Config: config, ctx: ctx, lastJobID: time.Now().UnixNano()}
	s.credentials.Variables = map[string]string{}
	s.syncServer = &filesync.Server{Root: s.Root, StateDir: filepath.Join(s.StateDir, "sync"), GetSession: s.getSession}
	for _, directory := range []string{s.Root, s.StateDir, s.RuntimeDir} {
		if err := os.MkdirAll(directory, 0o700); err != nil {
			return err
		}
	}
	s.mainJob = loadJob(s.StateDir)
	_ = os.Remove(filepath.Join(s.RuntimeDir, SocketName)) // left by a supervisor that was killed
	listener, err := usersocket.Listen(s.RuntimeDir, SocketName)
	if err != nil {
		return err
	}
	go usersocket.Serve(listener, s.serveClient)
	s.waitUntilIdle()
	listener.Close()
	stop()
	s.hangUpJobs()
	s.jobs.Wait()
	s.sessionMu.Lock()
	defer s.sessionMu.Unlock()
	if s.session == nil {
		return nil
	}
	return s.session.Close()
}

func (s *supervisor) waitUntilIdle() {
	s.mu.Lock()
	s.lastActivityTime = time.Now().Add(max(firstClientTimeout-s.Spec.IdleTimeout, 0))
	s.mu.Unlock()
	ticker := time.NewTicker(min(s.Spec.IdleTimeout/4+1, time.Second))
	defer ticker.Stop()
	for !s.isIdle() {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (s *supervisor) isIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Both calls reset their job's record of output.
	isMainBusy := s.mainJob.isBusy()
	isShellBusy := s.shellJob.isBusy()
	if s.clientCount > 0 || isMainBusy || isShellBusy {
		s.lastActivityTime = time.Now()
	}
	return time.Since(s.lastActivityTime) >= s.Spec.IdleTimeout
}

func (s *supervisor) adjustClientCount(delta int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clientCount += delta
	s.lastActivityTime = time.Now()
}

func (s *supervisor) serveClient(socket *net.UnixConn) {
	defer socket.Close()
	if !usersocket.IsAuthorized(socket) {
		return
	}
	s.adjustClientCount(1)
	defer s.adjustClientCount(-1)
	streams, err := yamux.Server(socket, wire.NewMultiplexerConfig())
	if err != nil {
		return
	}
	defer streams.Close()
	for {
		stream, err := streams.Accept()
		if err != nil {
			return
		}
		go s.serveStream(&wire.Stream{ReadWriteCloser: stream})
	}
}

// serveStream sends the response, and then calls the function that the operation has returned, if any.
func (s *supervisor) serveStream(stream *wire.Stream) {
	defer stream.Close()
	request, err := wire.ReceiveMessage[wire.Request](stream)
	if err != nil {
		return
	}
	response := wire.Response{Version: wire.Version}
	serveRest, err := s.dispatchRequest(&request, &response, stream)
	if err != nil {
		response.Error = err.Error()
		if hintErr, hasHint := errors.AsType[*textutil.HintError](err); hasHint {
			response.Hint = hintErr.Hint
		}
	}
	_ = wire.SendMessage(stream, response) // serveRest detects a broken stream
	if err == nil && serveRest != nil {
		serveRest()
	}
}

func (s *supervisor) dispatchRequest(
	request *wire.Request,
	response *wire.Response,
	stream *wire.Stream,
) (func(), error) {
	switch request.Op {
	case wire.OpHello:
		response.Status = s.getStatus()
		return nil, nil
	case wire.OpConfigure:
		return nil, s.applySetup(request.Setup)
	case wire.OpSetCredentials:
		s.addCredentials(request.Credentials)
		return nil, nil
	case wire.OpGetGitCredential:
		s.mu.Lock()
		defer s.mu.Unlock()
		response.GitCredential = s.credentials.Git[request.GitHost]
		return nil, nil
	case wire.OpSync:
		return func() { _ = s.syncServer.Serve(s.ctx, stream.ReadWriteCloser) }, nil // the client receives the error
	case wire.OpForward:
		return s.prepareForward(request.Port, stream)
	case wire.OpExec:
		return func() { s.execCommand(request.Command, stream) }, nil
	case wire.OpStart:
		return nil, s.startMainJob(request.Command)
	case wire.OpAttach, wire.OpReadOutput:
		return s.prepareAttachment(request, response, stream)
	}
	return nil, fmt.Errorf("unknown operation %d", request.Op)
}

func (s *supervisor) prepareForward(port uint16, stream *wire.Stream) (func(), error) {
	session, err := s.getSession()
	if err != nil {
		return nil, err
	}
	conn := session.DialLoopback(port)
	if conn == nil {
		return nil, fmt.Errorf("nothing listens on port %d in the session", port)
	}
	return func() { wire.Relay(stream.ReadWriteCloser, conn) }, nil
}

// getSession opens the sandbox on its first call.
func (s *supervisor) getSession() (_ *launcher.Session, err error) {
	s.sessionMu.Lock()
	defer s.sessionMu.Unlock()
	if s.ctx.Err() != nil {
		return nil, errors.New("the session is stopping")
	}
	if s.session != nil {
		return s.session, nil
	}
	if !s.isConfigured() { // its commands would have the default policy
		return nil, &textutil.HintError{
			Err:  errors.New("the creation of the session was interrupted"),
			Hint: "run: sluice cloud delete " + s.Spec.Name,
		}
	}
	options := policy.Options{Dir: s.Root}
	if !s.OwnsHome {
		options.SettingsFile = s.getSettingsPath()
	}
	s.session, err = launcher.Open(launcher.Config{Options: options, Name: "cloud-" + s.Spec.Name, Required: true})
	return s.session, err
}
