package sandboxinit

import (
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher/internal/ipc"
)

const (
	minPollInterval = time.Millisecond
	maxPollInterval = 20 * time.Millisecond
)

// hasProcesses reports whether the pid namespace has a process besides init.
func hasProcesses() bool { return !errors.Is(unix.Kill(-1, 0), unix.ESRCH) }

// pollUntil calls isDone, at growing intervals, until it returns true or timeout has passed.
func pollUntil(timeout time.Duration, isDone func() bool) {
	deadline := time.Now().Add(timeout)
	interval := minPollInterval
	for !isDone() && time.Now().Before(deadline) {
		time.Sleep(interval)
		interval = min(2*interval, maxPollInterval)
	}
}

// activityMonitor measures for how long a set of processes has been idle.
type activityMonitor struct {
	procfs       *os.Root
	cpuTicks     map[int]uint64 // by pid, at the previous sample
	lastActivity time.Time
}

func (m *activityMonitor) measureIdleTime(processes []processStat) time.Duration {
	cpuTicks := map[int]uint64{}
	active := m.cpuTicks == nil
	for _, process := range processes {
		cpuTicks[process.pid] = process.cpuTicks
		active = active || process.isRunnable() || process.isBlockedOnPipeWrite(m.procfs)
	}
	if active || !maps.Equal(cpuTicks, m.cpuTicks) {
		m.lastActivity = time.Now()
	}
	m.cpuTicks = cpuTicks
	return time.Since(m.lastActivity)
}

// waitForProcesses waits, within the limits of grace, until no process for which isSelected is true remains.
func (s *server) waitForProcesses(procfs *os.Root, grace ipc.Grace, isSelected func(processStat) bool) {
	monitor := activityMonitor{procfs: procfs}
	wasEmpty := false
	pollUntil(grace.Timeout, func() bool {
		processes := slices.DeleteFunc(listProcesses(procfs), func(p processStat) bool { return !isSelected(p) })
		if len(processes) == 0 {
			// A listing can miss both a parent that exits and its new child, so it takes two.
			confirmed := wasEmpty
			wasEmpty = true
			return confirmed
		}
		wasEmpty = false
		idleTime := monitor.measureIdleTime(processes)
		if idleTime >= grace.IdleTimeout || s.graceCanceled.Load() {
			return true
		}
		return idleTime >= grace.DaemonIdleTimeout && s.areAllDaemons(procfs, processes)
	})
}

// waitForFilters waits for the processes of an exited command that read from a pipe, as `>(tee log)` does.
// A shell gives a background job the null device as its input, so a server is not waited for.
func (s *server) waitForFilters(request ipc.FilterWait) error {
	defer s.flushOutputRelays()
	procfs, err := s.getProcfs()
	if err != nil {
		return err
	}
	s.waitForProcesses(procfs, request.Grace, func(p processStat) bool {
		mayStillRedirectInput := !p.hasExecuted && p.isRunnable()
		return p.session == request.Session && (mayStillRedirectInput || p.readsFromPipe(procfs))
	})
	return nil
}

// terminateProcesses waits for the remaining processes within the limits of grace, sends them SIGTERM, and waits
// for up to grace.KillDelay. It returns the processes that got the signal. The caller sends SIGKILL.
func (s *server) terminateProcesses(grace ipc.Grace) []ipc.Process {
	if !hasProcesses() {
		return nil
	}
	isEmpty := func() bool { return !hasProcesses() }
	var terminated []ipc.Process
	procfs, err := s.getProcfs()
	if err == nil {
		s.waitForProcesses(procfs, grace, func(processStat) bool { return true })
		for _, process := range listProcesses(procfs) {
			terminated = append(terminated, ipc.Process{PID: process.pid, Name: process.name})
		}
	} else {
		pollUntil(grace.Timeout, isEmpty)
	}
	// The kernel signals in order of creation, so a parent such as git gc never sees its child fail first.
	_ = unix.Kill(-1, unix.SIGTERM)
	_ = unix.Kill(-1, unix.SIGCONT) // a stopped process cannot handle SIGTERM
	pollUntil(grace.KillDelay, isEmpty)
	if err == nil {
		terminated = markSurvivors(terminated, listProcesses(procfs))
	}
	return terminated
}

// markSurvivors sets Killed for each of survivors, and adds those that started after SIGTERM.
func markSurvivors(terminated []ipc.Process, survivors []processStat) []ipc.Process {
	indexByPID := map[int]int{}
	for index, process := range terminated {
		indexByPID[process.PID] = index
	}
	for _, survivor := range survivors {
		index, found := indexByPID[survivor.pid]
		if found {
			terminated[index].Killed = true
		} else {
			terminated = append(terminated, ipc.Process{PID: survivor.pid, Name: survivor.name, Killed: true})
		}
	}
	return terminated
}
