// Package unconfined runs commands as children of this process, with no sandbox.
// Package seatbelt uses it to manage the sandbox-exec processes.
package unconfined

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/jobcontrol"
)

// Backend implements [backend.Backend] without enforcing any rule.
type Backend struct {
	backend.SharedHost
	config backend.Config

	mu sync.Mutex
	// processes holds the commands that are running, or whose process group may still have a member.
	processes map[*Process]bool
}

// New returns a backend with no commands.
func New(config backend.Config) *Backend {
	return &Backend{config: config, processes: map[*Process]bool{}}
}

// Capabilities reports none.
func (*Backend) Capabilities() backend.Capabilities { return backend.Capabilities{} }

// Start runs spec.Args with the unfiltered environment.
func (b *Backend) Start(_ context.Context, spec *backend.Spec) (backend.Process, error) {
	host := spec.Policy.Host
	program := spec.Args[0]
	cmd := exec.Command(program, spec.Args[1:]...)
	cmd.Dir = host.Abs(cmp.Or(spec.Dir, host.Dir), host.Dir)
	cmd.Env = host.Environ
	searchPath := host.Getenv("PATH")
	if searchPath != "" && searchPath != os.Getenv("PATH") && filepath.Base(program) == program {
		cmd.Path, cmd.Err = findProgram(program, searchPath)
	}
	process, err := b.StartCommand(cmd, spec, spec.FDs)
	if err != nil {
		isMissing := errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist)
		return nil, &backend.ExecError{NotFound: isMissing, Err: err}
	}
	// The background processes of a single unconfined command keep running, as they would without sluice.
	process.detachOnExit = b.config.SingleCommand
	return process, nil
}

// findProgram is [exec.LookPath] for a command whose PATH is not this process's. It skips relative directories.
func findProgram(name, searchPath string) (string, error) {
	for _, dir := range filepath.SplitList(searchPath) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path, nil
		}
	}
	return name, &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// StartCommand starts cmd with the descriptors fds, and with the process attributes and signal forwarding of spec.
func (b *Backend) StartCommand(cmd *exec.Cmd, spec *backend.Spec, fds map[int]*os.File) (*Process, error) {
	files := make([]*os.File, slices.Max(slices.Collect(maps.Keys(fds)))+1)
	for number, file := range fds {
		files[number] = file
	}
	cmd.Stdin = files[0]
	cmd.Stdout = files[1]
	cmd.Stderr = files[2]
	cmd.ExtraFiles = files[3:]
	process := &Process{owner: b, cmd: cmd}
	sharesTerminal := spec.Foreground && jobcontrol.HasControllingTerminal()
	if !sharesTerminal {
		process.isGroupLeader = requestNewGroup(cmd)
	}
	if err := spec.ChildAttributes.Start(cmd); err != nil {
		return nil, err
	}
	if spec.Foreground {
		process.forwarder = jobcontrol.Subscribe(jobcontrol.ListSignalsWithoutStop())
		process.forwarder.Start(func(sig syscall.Signal) {
			if !sharesTerminal || !jobcontrol.IsTerminalSignal(sig) {
				process.Signal(sig)
			}
		})
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.processes[process] = true
	return process, nil
}

// SignalAll sends sig to the process group of each command.
func (b *Backend) SignalAll(sig syscall.Signal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for process := range b.processes {
		process.Signal(sig)
	}
}

func (b *Backend) removeProcess(process *Process) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.processes, process)
}
