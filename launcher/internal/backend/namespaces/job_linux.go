package namespaces

import (
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/jobcontrol"
)

// signalStopDelay postpones signal.Stop, which costs one thread switch
// for each signal, so that a caller that exits right after Wait skips it.
const signalStopDelay = 5 * time.Millisecond

// job is a sandboxed command. It implements [backend.Process].
type job struct {
	owner       *Backend
	spec        *backend.Spec
	env         backend.Environment
	limitations []backend.Limitation
	call        *call

	terminal  *jobcontrol.Terminal // nil unless this is a foreground command on a terminal
	grouping  ipc.Grouping
	forwarder *jobcontrol.Forwarder

	// guard stays open while any process of the command remains.
	guard       *fsguard.Guard
	releaseOnce sync.Once
	released    chan struct{} // closed with guard
	// exitSequence is the command's position, from 1, among the commands that have exited; 0 while it runs.
	exitSequence atomic.Int64

	exited chan struct{} // closed when the fields below are final
	status syscall.WaitStatus
	err    error
	// remainingSession is the command's pid, and so its session id, if the sandbox had processes when it exited.
	remainingSession int
}

func newJob(owner *Backend, spec *backend.Spec, env backend.Environment, guard *fsguard.Guard) *job {
	j := &job{owner: owner, spec: spec, env: env, guard: guard, exited: make(chan struct{}), released: make(chan struct{})}
	if spec.Foreground {
		j.terminal = jobcontrol.OpenTerminal()
	}
	switch {
	case j.terminal == nil:
		j.grouping = ipc.NewSession
	case !jobcontrol.CanOwnTerminal(spec.FDs, spec.Interactive):
		j.grouping = ipc.SharedGroup
	case j.terminal.IsForeground():
		j.grouping = ipc.ForegroundGroup
	default:
		j.grouping = ipc.BackgroundGroup
	}
	return j
}

// abort cleans up after a failure to start.
func (j *job) abort() {
	j.forwarder.Stop()
	j.env.ReleaseCredentials()
	close(j.exited)
	if j.call != nil {
		j.call.unregister()
	}
}

// receiveStatus handles the command's state changes until it exits.
func (j *job) receiveStatus() {
	defer j.call.unregister()
	defer j.receiveBackgroundViolation()
	defer close(j.exited)
	for change := range j.call.replies {
		if j.handleViolation(change) {
			continue
		}
		if change.Failure != nil {
			j.err = change.Failure
			continue
		}
		j.status = change.Status
		if change.Status.Stopped() {
			j.handleStop(change.Status.StopSignal())
			continue
		}
		j.exitSequence.Store(change.Order)
		if change.Idle {
			j.owner.releaseFinishedJobs(change.Order)
		} else {
			j.remainingSession = change.PID
		}
		return
	}
	// The kernel kills every process of a PID namespace whose init has exited.
	j.status = syscall.WaitStatus(syscall.SIGKILL)
	j.err = j.owner.init.closedErr
}

// handleStop suspends this process with the command, so that the shell sees the
// job stop, and continues the command when the shell continues this process.
func (j *job) handleStop(sig syscall.Signal) {
	if j.terminal == nil {
		return
	}
	// A shell's `fg` sends no signal to a running job, so it is first detected when the command uses the terminal.
	needsTerminal := sig == unix.SIGTTIN || sig == unix.SIGTTOU
	if !needsTerminal || !j.terminal.IsForeground() {
		j.checkQuarantine() // the monitor stops with this process, and the shell's prompt may run Git
		jobcontrol.SuspendSelf()
	}
	takesTerminal := j.grouping != ipc.SharedGroup && j.terminal.IsForeground()
	j.sendSignal(ipc.Signal{Number: unix.SIGCONT, Group: true, Foreground: takesTerminal})
}

// checkQuarantine reverts changes to protected paths before control returns to the user.
func (j *job) checkQuarantine() { j.owner.config.ReportError(j.guard.Monitor.Check()) }

func (j *job) sendSignal(sig ipc.Signal) {
	_ = j.owner.init.conn.Send(ipc.Request{ID: j.call.id, Signal: &sig}) // the command may have exited
}

func (j *job) forwardSignal(sig syscall.Signal) {
	select {
	case <-j.exited:
	default:
		j.sendSignal(ipc.Signal{Number: sig, Relayed: true})
	}
}

func (j *job) Signal(sig syscall.Signal) { j.sendSignal(ipc.Signal{Number: sig, Group: true}) }

func (j *job) Limitations() []backend.Limitation {
	return slices.Concat(j.limitations, j.owner.getNetwork().handshakes.listLimitations())
}

func (j *job) Wait() (syscall.WaitStatus, error) {
	<-j.exited
	if !j.owner.config.SingleCommand {
		j.owner.network.flushDenials()
		j.checkQuarantine() // background processes delay the final check
	}
	if j.status == 0 {
		time.AfterFunc(signalStopDelay, j.forwarder.Stop)
	} else {
		j.forwarder.Stop()
	}
	j.env.ReleaseCredentials()
	return j.status, j.err
}

func (j *job) WaitForFilters() {
	if j.remainingSession == 0 || j.grouping != ipc.NewSession {
		return
	}
	grace := backend.ExitGrace
	grace.DaemonIdleTimeout = grace.IdleTimeout
	request := ipc.Request{FilterWait: &ipc.FilterWait{Session: j.remainingSession, Grace: grace}}
	_, _ = j.owner.init.roundTrip(request) // the session may have been closed
}

// closeResources closes the terminal and the guard. It is called through releaseOnce.
func (j *job) closeResources() error {
	close(j.released)
	if j.terminal != nil {
		j.terminal.Close()
	}
	return j.guard.Close()
}
