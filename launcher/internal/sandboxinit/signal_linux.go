package sandboxinit

import (
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/jobcontrol"
	"github.com/sluice/sluice/launcher/internal/sigaction"
)

// signalTimestamps records when this process last received each signal. The process is in the
// supervisor's process group, so a recent timestamp means that the signal was sent to the whole group.
type signalTimestamps struct{ lastReceived [32]atomic.Int64 }

// resetFaultHandlers prevents commands from terminating this process. The kernel discards
// their signals to PID 1 unless it has a handler (pid_namespaces(7)), and Go's handlers for these signals exit.
func resetFaultHandlers() error {
	faultSignals := []syscall.Signal{
		unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSTKFLT, unix.SIGSYS,
	}
	for _, sig := range faultSignals {
		if _, err := sigaction.Swap(sig, sigaction.Action{}); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) handleSignals() {
	childSignals := make(chan os.Signal, 1)
	signal.Notify(childSignals, unix.SIGCHLD)
	go func() {
		for {
			s.reapChildren()
			<-childSignals
		}
	}()
	jobcontrol.Subscribe(jobcontrol.ListCommandSignals()).Start(func(sig syscall.Signal) {
		s.lastReceived[sig].Store(time.Now().UnixNano())
	})
}

// groupSignalDelay is how much later than the supervisor this process may receive a signal for their group.
// If the delay is longer, as under heavy load, a command in the same group gets the signal twice.
const groupSignalDelay = 20 * time.Millisecond

func (s *server) signalCommand(id int, sig ipc.Signal) {
	if sig.Relayed {
		time.Sleep(groupSignalDelay)
		sig.Group = time.Since(time.Unix(0, s.lastReceived[sig.Number].Load())) < 10*groupSignalDelay
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.commands {
		alreadyDelivered := sig.Relayed && sig.Group && c.grouping == ipc.SharedGroup
		if c.id != id || alreadyDelivered {
			continue
		}
		target := c.pid
		if sig.Group && c.grouping != ipc.SharedGroup {
			target = -c.pid
		}
		if sig.Foreground {
			setForegroundGroup(c.pid)
		}
		_ = unix.Kill(target, sig.Number)
	}
}

// setForegroundGroup makes the group of pid the terminal's foreground group. This process must be in the current one.
func setForegroundGroup(pid int) {
	tty, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(tty)
	if group, err := unix.Getpgid(pid); err == nil {
		_ = unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, group)
	}
}
