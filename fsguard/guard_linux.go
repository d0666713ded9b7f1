package fsguard

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/sluice/sluice/fsguard/internal/diskspace"
	"github.com/sluice/sluice/fsguard/internal/stub"
	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/fsguard/store"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/textutil"
)

// Options adjust the tree to the command.
type Options struct {
	// Terminal is the host's path of the command's terminal, if it has one.
	Terminal string
	// Nested is set when the command may make mount namespaces of its own.
	Nested bool
	// IsInSession is set if this process outlives the command, so that it can clean up afterwards.
	IsInSession bool
	// Reporter receives the changes that are quarantined.
	Reporter quarantine.Reporter
}

// Guard is a prepared file policy. Close it when the last process under it has exited.
type Guard struct {
	Plan mount.Plan
	// Remapped holds one tree for each path of Plan.Remapped.
	Remapped []*os.File
	// Monitor protects the paths that no mount does.
	Monitor *quarantine.Monitor

	stateDir string
	state    *store.Project
	stubs    *stub.Registry
}

// Prepare makes the plan for files and prepares the host for it.
func Prepare(host *hostenv.Host, files *policy.Resolved, options Options) (*Guard, error) {
	diskspace.ReleaseReserve(host.StateDir())
	state, err := store.OpenProject(host, files)
	if err != nil {
		hint := "set XDG_STATE_HOME to a directory that you can write"
		if diskspace.IsExhausted(err) {
			hint = "free some space for " + host.StateDir() + " outside the sandbox"
		}
		return nil, &textutil.HintError{Err: fmt.Errorf("prepare the project's private directories: %w", err), Hint: hint}
	}
	monitor, err := quarantine.Start(host, files, options.Reporter)
	if err != nil {
		state.Close()
		return nil, err
	}
	monitor.RemovesInBackground = options.IsInSession
	g := &Guard{
		Monitor:  monitor,
		stateDir: host.StateDir(),
		state:    state,
		stubs:    stub.NewRegistry(stub.GetRecordsDir(host)),
	}
	err = g.planMounts(files, options)
	if err == nil && g.lacksPrivateHooksMount() {
		monitor.DisablePrivateHooks()
		err = g.planMounts(files, options) // the monitor may no longer wait for Git
	}
	g.stubs.Unlock()
	if err == nil {
		err = g.remapOwners()
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *Guard) planMounts(files *policy.Resolved, options Options) (err error) {
	g.Plan, err = buildPlan(planInput{
		files:         files,
		options:       options,
		stubs:         g.stubs,
		privateCopies: g.Monitor.LocatePrivateCopies(),
		gitStartDir:   g.Monitor.GitStartDir(),
	})
	return err
}

// lacksPrivateHooksMount reports whether the monitor expects a private hooks directory that the plan does not mount.
func (g *Guard) lacksPrivateHooksMount() bool {
	for _, privateDir := range g.Monitor.LocatePrivateCopies().HookDirs {
		if !slices.ContainsFunc(g.Plan.Steps, func(step mount.Step) bool { return step.Source == privateDir }) {
			return true
		}
	}
	return false
}

// Locks returns the files whose locks keep other runs from this one's mount-point stubs and cache layers.
// The sandbox must hold them open too, because it outlives a killed supervisor for a moment.
func (g *Guard) Locks() []*os.File {
	locks := append(g.state.ListLocks(), g.Monitor.LockFile())
	if g.stubs.LockFile() != nil {
		locks = append(locks, g.stubs.LockFile())
	}
	return locks
}

// Close runs the last quarantine check, and removes the mount-point stubs that no other run needs.
func (g *Guard) Close() error {
	for _, f := range g.Remapped {
		f.Close()
	}
	released := make(chan error, 1)
	go func() { released <- g.stubs.Release() }()
	diskspace.ReleaseReserve(g.stateDir) // the last check needs space if the command has filled the disk
	err := g.Monitor.Close()
	diskspace.RefillReserve(g.stateDir)
	g.state.Close()
	return errors.Join(err, <-released)
}

// MountOverlays mounts the plan's overlays in client's sandbox, and reports whether there are any.
// It must be called before the plan is sent.
func (g *Guard) MountOverlays(client store.OverlayClient) (bool, error) {
	return g.state.MountOverlays(client, g.Plan.Steps)
}

// WaitForOverlays must be called between MountOverlays and the start of the command.
func (g *Guard) WaitForOverlays() error { return g.state.WaitForOverlays() }
