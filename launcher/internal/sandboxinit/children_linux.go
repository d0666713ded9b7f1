package sandboxinit

import (
	"errors"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/launcher/internal/ipc"
)

type command struct {
	id, pid      int
	grouping     ipc.Grouping
	inputs       []inputFile
	started      chan struct{} // closed when the reply to the spawn request has been sent
	outputs      []outputFile
	watcher      *mount.Watcher
	limitMonitor *limitMonitor
}

type processTable struct {
	// helperMu is held while os/exec runs a helper program, so that reapChildren does not consume its exit status.
	helperMu sync.Mutex

	mu        sync.Mutex // held from a fork until its reply is sent
	commands  map[int]*command
	exitCount int64
	closing   bool
	watches   map[int]*mountWatch // by command id
	// lastCommandPID is also the id of the latest command's session, if it has its own.
	lastCommandPID int

	graceCanceled atomic.Bool
}

// reapChildren waits for every child that has exited or stopped, including orphans.
func (s *server) reapChildren() {
	s.helperMu.Lock()
	defer s.helperMu.Unlock()
	for s.waitForChild(unix.WNOHANG | unix.WUNTRACED) {
	}
}

func (s *server) waitForChild(options int) (more bool) {
	var status syscall.WaitStatus
	pid, err := syscall.Wait4(-1, &status, options|unix.WALL, nil)
	if pid <= 0 {
		return errors.Is(err, unix.EINTR)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.commands[pid]; c != nil {
		reply := ipc.Reply{ID: c.id, Kind: ipc.StatusChanged, Status: status, PID: pid}
		if !status.Stopped() {
			delete(s.commands, pid)
			releaseInputs(c.inputs)
			c.limitMonitor.checkCgroup() // the kernel may have killed the command since the last sample
			s.exitCount++
			reply.Order = s.exitCount
			reply.Idle = !hasProcesses() && !s.hasQueuedPackets()
			if reply.Idle {
				s.stopMountWatchesLocked(0)
			}
			s.flushOutputRelays() // after the check: if Idle is set, nothing can write any more
		}
		_ = s.conn.Send(reply)
	}
	return true
}

// shutDown kills every other process, stops the mount watches and releases their locks. The
// kernel delivers kill(-1) under the lock that fork takes, so no new process can escape it.
func (s *server) shutDown() {
	defer s.stopMountWatches(0)
	defer s.flushOutputRelays()
	_ = unix.Kill(-1, unix.SIGKILL) // a command that is being started holds s.mu
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	_ = unix.Kill(-1, unix.SIGKILL)
	s.helperMu.Lock()
	defer s.helperMu.Unlock()
	for s.waitForChild(0) {
		_ = unix.Kill(-1, unix.SIGKILL) // a helper that was just being started
	}
}
