package unconfined

import (
	"os/exec"
	"syscall"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/jobcontrol"
)

// Process is a child of this process.
type Process struct {
	owner     *Backend
	cmd       *exec.Cmd
	forwarder *jobcontrol.Forwarder
	// isGroupLeader is set if the command has its own process group, which then contains its background processes.
	isGroupLeader bool
	// detachOnExit exempts the background processes from Backend.Close.
	detachOnExit bool
}

// Signal sends sig to the command's process group if it has its own, and otherwise to the command.
func (p *Process) Signal(sig syscall.Signal) {
	if !p.isGroupLeader || signalGroup(p.cmd.Process, sig) != nil {
		_ = p.cmd.Process.Signal(sig) // it may have exited
	}
}

// HasGroupMembers reports whether the command has its own process group, with at least one process.
func (p *Process) HasGroupMembers() bool {
	return p.isGroupLeader && signalGroup(p.cmd.Process, 0) == nil
}

// Wait waits for the command to exit.
func (p *Process) Wait() (status syscall.WaitStatus, err error) {
	err = p.cmd.Wait()
	p.forwarder.Stop()
	if p.detachOnExit || !p.HasGroupMembers() {
		p.owner.removeProcess(p)
	}
	if p.cmd.ProcessState == nil {
		return status, err
	}
	return p.cmd.ProcessState.Sys().(syscall.WaitStatus), nil
}

// WaitForFilters returns immediately: on the host, only the timeouts of the output pipes apply.
func (*Process) WaitForFilters() {}

// Limitations returns nil.
func (*Process) Limitations() []backend.Limitation { return nil }
