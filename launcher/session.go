package launcher

import (
	"cmp"
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/backend/unconfined"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/procattr"
	"github.com/sluice/sluice/launcher/internal/procattr/inherited"
	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/pathglob"
	"github.com/sluice/sluice/proxy"
)

// Config describes a sandbox. The zero value uses the user's and the project's settings unchanged.
type Config struct {
	policy.Options
	// Name labels the sandbox in `sluice ps`, and selects it in `sluice allow` and `sluice publish`. It may be empty.
	Name string
	// Required makes commands fail on a host that cannot sandbox, even if failIfUnavailable is false.
	Required bool
	// OnEvent receives each decision. It may be called from several goroutines at once.
	OnEvent func(Event)
	// OnNotice receives messages that must be shown to the user, such as that a command runs unsandboxed.
	OnNotice func(string)
	// ApproveConnection asks the user about a connection that would be denied. The connection waits for the answer.
	// It is not called for destinations that blockedHosts or the managed settings deny.
	ApproveConnection func(context.Context, Event) Answer
	// ApproveBypass asks the user about a command that has Bypass set. If it is nil, the answer is No.
	ApproveBypass func(ctx context.Context, args []string) Answer
}

// drainTimeout bounds the wait for network data that commands sent just before they exited.
const drainTimeout = 30 * time.Second

// Session is one sandbox: a network, a /tmp and a set of processes. Its root is Config.Dir.
// Its methods may be called from several goroutines.
type Session struct {
	config        Config
	singleCommand bool
	recorder      *recorder
	controller    *controller
	reloader      *policyReloader
	sandbox       backend.Backend
	unconfined    backend.Backend
	finder        *pathglob.Finder
	runs          *runRecorder
	approvals     approvalCache
	protected     protectedFiles
	editMu        sync.Mutex // serializes WriteFile and EditFile

	// initialAttributes are those of this process when the sandbox inherited them.
	initialAttributes procattr.Attributes

	bypassed atomic.Bool
	// forcedOn is set by Enable, and overrides "enabled": false.
	forcedOn atomic.Bool
	// unavailable records whether the last attempt found that the host cannot sandbox. Each command tries again.
	unavailable atomic.Bool

	mu            sync.Mutex
	closed        bool
	pendingStarts sync.WaitGroup
	callerProxy   *proxy.Server // serves DialContext and Client
}

// Open loads the policy and creates a sandbox for it.
func Open(config Config) (*Session, error) {
	attributes, err := inherited.Read()
	if err != nil {
		return nil, err
	}
	return openSession(&Session{config: config, initialAttributes: attributes})
}

// openForCommand creates a sandbox for a single command.
func openForCommand(config Config) (*Session, error) {
	return openSession(&Session{config: config, singleCommand: true})
}

func openSession(s *Session) (*Session, error) {
	s.controller = &controller{session: s, startTime: time.Now()}
	s.recorder = newRecorder(s.controller.wrapEventCallback(s.config))
	backendConfig := backend.Config{
		SingleCommand:  s.singleCommand,
		GetPolicy:      func() *policy.Policy { return s.reloader.getLoaded() },
		NewProxyConfig: s.newSandboxProxyConfig,
		Quarantine:     s.recorder.newQuarantineReporter(),
		OnError:        s.recorder.reportError,
		OnTerminated:   s.recorder.reportTerminated,
	}
	// The init process takes longer to start than the policy takes to load, so it is started first.
	s.sandbox = newSandbox(backendConfig)
	s.unconfined = unconfined.New(backendConfig)
	loaded, err := s.loadPolicy()
	if err != nil {
		_ = s.sandbox.Close(context.Background(), ipc.Grace{}) // it has run no command
		return nil, err
	}
	s.runs = newRunRecorder(loaded)
	s.finder = &pathglob.Finder{CacheDir: filepath.Join(loaded.Host.ProjectState(loaded.Project.Root), "listings")}
	if !s.singleCommand {
		s.finder.Watch()
	}
	s.reloader = newPolicyReloader(loaded, s.recorder.sendNotice)
	for _, text := range loaded.OverriddenFlags {
		s.recorder.sendNotice(text)
	}
	s.controller.start()
	return s, nil
}

// loadPolicy reads the settings, after reverting any changes to them by the command of a run that was killed.
func (s *Session) loadPolicy() (*policy.Policy, error) {
	located, err := policy.Locate(s.config.Options)
	if err != nil {
		return nil, err
	}
	s.recorder.openLog(located.Host.StateDir())
	if err := quarantine.Recover(located, s.recorder.newQuarantineReporter()); err != nil {
		return nil, err
	}
	return located.LoadWithoutRoutes()
}

// Policy returns the session's current settings.
func (s *Session) Policy() *policy.Policy { return s.reloader.getCurrent() }

// Capabilities returns the features of this operating system's sandbox.
func (s *Session) Capabilities() Capabilities { return s.sandbox.Capabilities() }

// FirewallStatus returns the version of iptables and the counters of the sandbox's rules.
// The result is the zero value if no rules are loaded, as before the first command and on macOS.
func (s *Session) FirewallStatus() (nssetup.FirewallStatus, error) {
	return s.sandbox.ReadFirewallStatus()
}

// Close ends every process in the session. Busy ones get up to a second to finish; then they get SIGTERM,
// and SIGKILL after [KillDelay]. Config.OnNotice receives the names of the processes that were signaled.
func (s *Session) Close() error { return s.close(drainTimeout, backend.CloseGrace) }

func (s *Session) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

func (s *Session) close(timeout time.Duration, grace ipc.Grace) error {
	s.mu.Lock()
	wasClosed := s.closed
	s.closed = true
	s.mu.Unlock()
	if wasClosed {
		return nil
	}
	s.controller.close()
	s.pendingStarts.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	defer s.recorder.log.Flush()
	defer s.reloader.close()
	loaded := s.reloader.getLoaded()
	defer autoexec.CloseListings(loaded.Host.ProjectState(loaded.Project.Root))
	defer s.runs.close()
	defer s.finder.Close()
	unconfinedErr := s.unconfined.Close(ctx, grace)
	if s.callerProxy != nil {
		s.callerProxy.Close()
	}
	return cmp.Or(s.sandbox.Close(ctx, grace), unconfinedErr)
}
