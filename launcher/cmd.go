package launcher

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/fsguard/checkpoint"
	"github.com/sluice/sluice/launcher/event"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

// KillDelay is the time between SIGTERM and SIGKILL when a command's context is done.
const KillDelay = backend.KillDelay

// Cmd is a confined command. It is used like an [os/exec.Cmd], and cannot be reused after Start.
type Cmd struct {
	// Args holds the program and its arguments. The program is looked up inside the sandbox.
	Args []string
	// Config describes the sandbox of a command created by [Command]. For a command in a session, only OnEvent and
	// OnNotice are used. They receive the command's own events, and those that the session's commands share.
	Config Config
	// Dir is the working directory, if it is not the session's root. It grants nothing.
	Dir string
	// Env replaces the host's environment. It is filtered in the same way.
	Env []string
	// CallerEnv repeats the changes that a sandboxed caller has made to its variables. They grant nothing.
	CallerEnv policy.CallerEnv
	// Role marks a server that the settings may exempt from the sandbox.
	Role Role

	// A nil stream is the null device.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// ExtraFiles maps further descriptor numbers of the command to open files.
	ExtraFiles map[int]*os.File

	// Foreground makes the calling process represent the command: it forwards the signals
	// that it receives, and on a terminal it stops and continues with the command.
	Foreground bool

	// OwnsTerminal makes Stdin, a terminal that no session has, the command's controlling terminal. It needs Linux.
	OwnsTerminal bool

	// Interactive marks a shell in which the user may run any program, so it gets the grants of every known tool.
	Interactive bool

	// Trace reports each denied file access as an event. It slows the command.
	Trace bool
	// Bypass asks Config.ApproveBypass to run the command outside the sandbox, and logs that.
	// Start fails if the answer is No, or if allowBypass is off.
	Bypass bool

	ctx              context.Context
	session          *Session
	ownsSession      bool
	spec             *backend.Spec
	subscriber       *subscriber
	streams          backend.Streams
	stopContextWatch func() bool
	listeners        *listenerPoller
	recording        *checkpoint.Recording // nil if the command has no checkpoint
	// releasesRecording is set if nothing else reports that the command's processes have exited.
	releasesRecording bool
	runNumber         atomic.Int64
	limitError        atomic.Pointer[LimitError]

	mu      sync.Mutex
	state   cmdState
	process backend.Process // set from stateRunning on
	denials []Event
}

// cmdState is the stage of a Cmd's life cycle. It only increases.
type cmdState int

const (
	stateNew         cmdState = iota
	stateStartCalled          // Start is in progress, or has failed
	stateRunning
	stateWaitCalled
	stateExited
)

// Role is a kind of server.
type Role settings.Key

// The roles.
const (
	MCPServer = Role(settings.SandboxMCP)
	LSPServer = Role(settings.SandboxLSP)
)

// maxDenials bounds the result of Denials.
const maxDenials = 1000

// Command returns a command that runs in its own sandbox, which is closed when the command exits.
// When ctx is done the command gets SIGTERM, and SIGKILL after [KillDelay].
func Command(ctx context.Context, name string, args ...string) *Cmd {
	return &Cmd{ctx: ctx, Args: append([]string{name}, args...)}
}

// Command returns a command that runs in the session.
func (s *Session) Command(ctx context.Context, name string, args ...string) *Cmd {
	c := Command(ctx, name, args...)
	c.session = s
	return c
}

// advanceState moves from the state expected to the next one, if c is in it. It returns the previous state.
func (c *Cmd) advanceState(expected cmdState) cmdState {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous := c.state
	if previous == expected {
		c.state++
	}
	return previous
}

func (c *Cmd) validate() error {
	if len(c.Args) == 0 {
		return errors.New("Cmd.Args is empty")
	}
	for number, file := range c.ExtraFiles {
		if number < 0 || (number > 2 && file == nil) {
			return fmt.Errorf("Cmd.ExtraFiles[%d] needs a non-negative descriptor number and an open file", number)
		}
	}
	return c.ctx.Err()
}

// Start starts the command. If it returns an error, the command never ran.
func (c *Cmd) Start() (err error) {
	if c.advanceState(stateNew) != stateNew {
		return errAlreadyStarted
	}
	if c.ctx == nil {
		c.ctx = context.Background()
	}
	if err := c.validate(); err != nil {
		return err
	}
	if c.session == nil {
		c.session, err = openForCommand(c.Config)
		if err != nil {
			return err
		}
		c.ownsSession = true
	}
	c.subscribe()
	lastRun := event.LastRun{Run: c.session.recorder.runID, Start: time.Now()}
	process, err := c.startProcess()
	// Only `sluice log --last` reads the record, so a full disk must not stop the command.
	_ = lastRun.Write(c.spec.Policy.Host.ProjectState(c.spec.Policy.Project.Root))
	if err != nil {
		c.cleanUpFailedStart(err)
		return err
	}
	c.listeners = startListenerPoller(process)
	c.stopContextWatch = context.AfterFunc(c.ctx, func() {
		process.Signal(syscall.SIGTERM)
		time.AfterFunc(KillDelay, func() { process.Signal(syscall.SIGKILL) })
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.process = process
	c.state = stateRunning
	return nil
}

func (c *Cmd) subscribe() {
	programs := policy.Command{Args: c.Args, Interactive: c.Interactive}.Programs()
	c.subscriber = &subscriber{programs: programs, onEvent: c.handleEvent}
	if !c.ownsSession { // otherwise the session calls the same functions
		c.subscriber.onNotice = c.Config.OnNotice
	}
	c.session.recorder.subscribe(c.subscriber)
}

func (c *Cmd) startProcess() (backend.Process, error) {
	c.spec = &backend.Spec{
		Args:         c.Args,
		Dir:          c.Dir,
		Policy:       c.session.reloader.getLoaded(),
		FDs:          map[int]*os.File{},
		Foreground:   c.Foreground,
		Interactive:  c.Interactive,
		OwnsTerminal: c.OwnsTerminal,
		Trace:        c.Trace,
		OnFileDenial: c.recordFileDenial,
	}
	standardFiles, err := c.streams.Open(c.Stdin, c.Stdout, c.Stderr)
	defer c.streams.CloseChildFiles()
	if err != nil {
		return nil, err
	}
	maps.Copy(c.spec.FDs, c.ExtraFiles)
	maps.Copy(c.spec.FDs, standardFiles)
	return c.session.startCommand(c, c.spec)
}

// cleanUpFailedStart ignores further errors, because startErr is more informative.
func (c *Cmd) cleanUpFailedStart(startErr error) {
	_ = c.streams.Wait()
	if _, isExecError := errors.AsType[*ExecError](startErr); isExecError {
		c.reportDeniedArguments()
	}
	c.session.recorder.unsubscribe(c.subscriber)
	if c.ownsSession {
		_ = c.session.close(0, backend.InterruptGrace)
	}
}

// Wait waits for the command to exit. It returns an [*ExitError] if the command failed,
// joined with the context's error if that terminated it. It may be called only once.
//
// Processes that a command created by [Command] leaves running get up to five seconds to finish, then SIGTERM,
// and SIGKILL after [KillDelay]. In a session they keep running.
func (c *Cmd) Wait() error {
	previous := c.advanceState(stateRunning)
	if previous < stateRunning {
		return errNotStarted
	}
	if previous > stateRunning {
		return errAlreadyWaited
	}
	defer c.advanceState(stateWaitCalled)
	defer c.session.recorder.unsubscribe(c.subscriber)
	status, err := c.process.Wait()
	limitError := c.limitError.Load() // a later violation is by a background process
	if !c.stopContextWatch() {
		err = c.ctx.Err()
	}
	interrupted := err != nil || status.Signaled()
	ports := c.listeners.stop()
	if !c.Interactive && (interrupted || isInterruptStatus(status)) {
		c.reportUnpublishedPorts(ports)
	}
	hasFailed := !interrupted && status.ExitStatus() != 0 && !c.Interactive
	// A model's pipelines often hide a failure, and it cannot ask for --trace.
	isAgentCommand := c.spec.Policy.Agent != nil && !c.spec.Policy.IsAgentProcess()
	if (hasFailed || isAgentCommand) && !c.Trace {
		c.reportDeniedArguments()
	}
	switch {
	case c.ownsSession && interrupted:
		err = cmp.Or(err, c.session.close(0, backend.InterruptGrace))
	case c.ownsSession:
		err = c.session.close(drainTimeout, backend.ExitGrace)
	case !interrupted:
		c.process.WaitForFilters()
	}
	err = cmp.Or(err, c.streams.Wait())
	c.endRecording()
	if limitError != nil {
		return errors.Join(limitError, err, newExitError(status))
	}
	if hasFailed || (err == nil && !c.Interactive && isCrash(status)) {
		c.reportFindings(status)
	}
	if err != nil {
		return errors.Join(err, newExitError(status))
	}
	return newExitError(status)
}

// Run starts the command and waits for it.
func (c *Cmd) Run() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait()
}

// Output runs the command and returns its standard output. Stdout must be nil.
func (c *Cmd) Output() ([]byte, error) {
	if c.Stdout != nil {
		return nil, errStdoutSet
	}
	var output bytes.Buffer
	c.Stdout = &output
	err := c.Run()
	return output.Bytes(), err
}

// Signal sends sig to the command and its process group.
// It fails before Start has succeeded, and with [os.ErrProcessDone] after Wait has returned.
func (c *Cmd) Signal(sig syscall.Signal) error {
	c.mu.Lock()
	state := c.state
	c.mu.Unlock()
	if state < stateRunning {
		return errNotStarted
	}
	if state == stateExited {
		return os.ErrProcessDone
	}
	c.process.Signal(sig)
	return nil
}

// ID returns the Event.CommandID of the command's events. It is 0 before Start.
func (c *Cmd) ID() int {
	if c.subscriber == nil {
		return 0
	}
	return c.subscriber.commandID
}

// RunNumber identifies the command in the project's [History]. It is 0 until Wait returns, and without a checkpoint.
func (c *Cmd) RunNumber() int64 { return c.runNumber.Load() }

// Policy returns the settings that the command was started with. It is nil until Start has loaded settings.
func (c *Cmd) Policy() *policy.Policy {
	if c.spec == nil {
		return nil
	}
	return c.spec.Policy
}

// Environ returns the variables that the started command has in the sandbox.
func (c *Cmd) Environ() []string { return slices.Clone(c.spec.Variables) }

// Limitations returns the features that are unavailable to the started command, the most severe first.
func (c *Cmd) Limitations() []Limitation {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process == nil {
		return nil
	}
	return slices.Clone(c.process.Limitations())
}

// Denials returns what the sandbox denied to the command, without duplicates. A session's commands share one network
// and one project directory, so a denied connection or a quarantined change is listed for each that was running.
func (c *Cmd) Denials() []Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.denials)
}

func (c *Cmd) handleEvent(e Event) {
	if !c.ownsSession && c.Config.OnEvent != nil {
		c.Config.OnEvent(e)
	}
	if !e.Denied() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	isDuplicate := func(other Event) bool {
		return other.Destination == e.Destination && other.Request == e.Request && other.Path == e.Path &&
			other.Reason == e.Reason
	}
	if e.Kind == Limit { // first, because reports truncate the list
		c.denials = slices.Insert(c.denials, 0, e)
	} else if len(c.denials) < maxDenials && !slices.ContainsFunc(c.denials, isDuplicate) {
		c.denials = append(c.denials, e)
	}
}

// ShellArgs returns the command line that runs shell text. It prefers
// bash, because agents write bash syntax whatever the user's shell is.
func ShellArgs(text string) []string {
	if _, err := os.Stat("/bin/bash"); err != nil {
		return []string{"/bin/sh", "-c", text}
	}
	return []string{"/bin/bash", "-c", text}
}
