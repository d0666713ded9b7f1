package namespaces

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/jobcontrol"
	"github.com/sluice/sluice/launcher/internal/pidrange"
	"github.com/sluice/sluice/launcher/internal/seccomp"
	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy/settings"
)

const noProxyHosts = "localhost,.localhost,127.0.0.1,::1,0.0.0.0"

// Start plans the command's mounts, and has the init process execute it.
func (b *Backend) Start(_ context.Context, spec *backend.Spec) (backend.Process, error) {
	n, err := b.ensureNetwork(spec.Files)
	if err != nil {
		return nil, err
	}
	proxyURL := url.URL{Scheme: "http", Host: "127.0.0.1:" + strconv.Itoa(nssetup.ProxyPort)}
	env, err := backend.BuildEnvironment(spec, n.proxy, proxyURL, map[string]string{"NO_PROXY": noProxyHosts})
	if err != nil {
		return nil, err
	}
	j, err := b.prepareJob(spec, env)
	if err != nil {
		env.ReleaseCredentials()
		return nil, err
	}
	if err := b.spawnJob(j); err != nil {
		j.abort()
		b.releaseJob(j)
		return nil, err
	}
	command := &monitoredCommand{owner: b, commandID: j.call.id}
	j.guard.Monitor.Watch(command)
	if spec.Files.HasPatterns() {
		go j.coverNewMatches(command)
	}
	j.forwarder.Start(j.forwardSignal)
	go j.receiveStatus()
	return j, nil
}

func allowsNesting(spec *backend.Spec) bool {
	return spec.Policy.Settings.IsEnabled(settings.AllowNestedSandboxes)
}

// prepareJob plans the command's mounts and registers its job.
func (b *Backend) prepareJob(spec *backend.Spec, env backend.Environment) (*job, error) {
	host := spec.Policy.Host
	guard, err := fsguard.Prepare(host, spec.Files, fsguard.Options{
		Terminal:    jobcontrol.FindTerminalPath(spec.FDs),
		Nested:      allowsNesting(spec),
		IsInSession: !b.config.SingleCommand,
		Reporter:    b.config.Quarantine,
	})
	if err != nil {
		return nil, err
	}
	if err := b.mountOverlays(guard); err != nil {
		return nil, err
	}
	j := newJob(b, spec, env, guard)
	j.limitations = listHelperLimitations(b.network.namespace.Helpers)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.jobs[j] = true
	if b.pidLease == nil {
		b.pidLease = pidrange.Acquire(host.StateDir())
	}
	return j, nil
}

// spawnJob returns when the command is running.
func (b *Backend) spawnJob(j *job) (err error) {
	observer := newSyscallObserver(j.spec, b.network.ports, j.guard)
	spawn := &ipc.Spawn{
		Args:         j.spec.Args,
		Env:          j.env.Variables,
		Dir:          j.spec.Files.Dir,
		Plan:         j.guard.Plan,
		FDs:          slices.Sorted(maps.Keys(j.spec.FDs)),
		Grouping:     j.grouping,
		OwnsTerminal: j.spec.OwnsTerminal,
		Filter:       seccomp.Options{Nested: allowsNesting(j.spec), Watch: observer.watch},
		PIDRange:     b.pidLease.Index,
		Attributes:   j.spec.SandboxAttributes,

		Limits:       j.spec.Limits,
		CgroupParent: findCgroupParent(j.spec.Limits),
	}
	j.call, err = b.sendSpawn(spawn, j)
	if j.spec.Foreground {
		j.forwarder = jobcontrol.Subscribe(jobcontrol.ListCommandSignals())
	}
	// A failure of init's start-up explains a failure to send.
	if err := cmp.Or(b.network.waitForSockets(), err); err != nil {
		return err
	}
	confined, err := b.init.receiveReply(j.call.replies)
	if err != nil {
		return err
	}
	if len(confined.fds) > 0 {
		go func() {
			observer.serve(confined.fds[0])
			<-j.exited
			b.releaseJob(j)
		}()
	} else {
		j.limitations = append(j.limitations, backend.Limitation{
			Code:    backend.NoSeccompListener,
			Message: "another program holds the seccomp listener, so --trace sees nothing",
		})
		b.network.ports.startPolling()
	}
	if !b.network.isLazy {
		if err := b.network.setup.activate(); err != nil {
			return err
		}
	}
	_, err = b.init.receiveReply(j.call.replies)
	return err
}

// sendSpawn has the init process build the command's mounts, and meanwhile records the quarantine baseline.
func (b *Backend) sendSpawn(spawn *ipc.Spawn, j *job) (*call, error) {
	var startPipe [2]int
	if err := unix.Pipe2(startPipe[:], unix.O_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("pipe2", err)
	}
	defer ipc.CloseAll(startPipe[:])
	var files []*os.File
	for _, number := range spawn.FDs {
		files = append(files, j.spec.FDs[number])
	}
	fds := slices.Concat(listFDs(files), listFDs(j.guard.Remapped), startPipe[:1], listFDs(j.guard.Locks()))
	pending, err := b.init.startSpawn(spawn, fds)
	if err != nil {
		return nil, err
	}
	err = cmp.Or(j.guard.Monitor.RecordBaseline(), j.guard.WaitForOverlays())
	if err == nil {
		_, err = unix.Write(startPipe[1], []byte{0})
	}
	if err != nil {
		go pending.discardReplies()
		return nil, err
	}
	return pending, nil
}

func listFDs(files []*os.File) []int {
	fds := make([]int, len(files))
	for index, file := range files {
		fds[index] = int(file.Fd())
	}
	return fds
}
