package unconfined

import (
	"context"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/launcher/internal/ipc"
)

const groupPollInterval = 10 * time.Millisecond

// Close terminates the commands after grace, and reports those that it signaled.
func (b *Backend) Close(_ context.Context, grace ipc.Grace) error {
	b.config.OnTerminated(b.terminateGroups(grace))
	return nil
}

// terminateGroups ends the process group of each command, and returns the processes that it signaled.
// Activity is not measured on the host, so grace.IdleTimeout bounds the wait before SIGTERM.
func (b *Backend) terminateGroups(grace ipc.Grace) []ipc.Process {
	if b.waitForExit(grace.IdleTimeout) {
		return nil
	}
	terminated := b.listProcesses()
	b.SignalAll(syscall.SIGTERM)
	if b.waitForExit(grace.KillDelay) {
		return terminated
	}
	survivors := b.listProcesses()
	b.SignalAll(syscall.SIGKILL)
	for index, process := range terminated {
		terminated[index].Killed = slices.Contains(survivors, process)
	}
	return terminated
}

// listLiveCommands returns the commands that run, or whose process group still has a process.
func (b *Backend) listLiveCommands() []*Process {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.processes, func(p *Process, _ bool) bool {
		return p.isGroupLeader && !p.HasGroupMembers()
	})
	return slices.Collect(maps.Keys(b.processes))
}

// waitForExit reports whether every command's processes exited within timeout.
func (b *Backend) waitForExit(timeout time.Duration) bool {
	deadline := time.Now().Add(timeout)
	for len(b.listLiveCommands()) > 0 {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(groupPollInterval)
	}
	return true
}

// listProcesses returns the processes of the live commands. It is only for the notice, so ps may fail.
func (b *Backend) listProcesses() []ipc.Process {
	leaders := map[string]bool{}
	for _, p := range b.listLiveCommands() {
		leaders[strconv.Itoa(p.cmd.Process.Pid)] = true
	}
	table, _ := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "pgid=", "-o", "ucomm=").Output()
	var processes []ipc.Process
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) < 3 || (!leaders[fields[0]] && !leaders[fields[1]]) {
			continue
		}
		pid, _ := strconv.Atoi(fields[0])
		processes = append(processes, ipc.Process{PID: pid, Name: strings.Join(fields[2:], " ")})
	}
	return processes
}
