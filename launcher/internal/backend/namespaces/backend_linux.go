package namespaces

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/pidrange"
	"github.com/sluice/sluice/launcher/prefork"
	"github.com/sluice/sluice/netns"
	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy"
)

// Backend implements [backend.Backend] with one init process and the network that serves it.
type Backend struct {
	config backend.Config

	booted  chan struct{} // closed when init and bootErr are set
	init    *initClient
	bootErr error

	overlayRefresh sync.Once // starts refreshOverlays

	mu sync.Mutex
	// network is created by the first command, whose file policy determines which helpers are trusted.
	network  *network
	pidLease *pidrange.Lease // acquired by the first command
	jobs     map[*job]bool   // the commands whose mounts may still be in use
	// lastIdleSequence is the exit sequence number after which the sandbox last had no process.
	lastIdleSequence atomic.Int64
}

// New starts the init process in the background. Start reports a failure to do so.
func New(config backend.Config) *Backend {
	b := &Backend{config: config, booted: make(chan struct{}), jobs: map[*job]bool{}}
	forked := prefork.Start()
	go func() {
		defer close(b.booted)
		b.init, b.bootErr = newInitClient(<-forked)
	}()
	return b
}

// Capabilities reports every capability.
func (*Backend) Capabilities() backend.Capabilities {
	return backend.Capabilities{
		Confinement: true, Mounts: true, PrivateLoopback: true, Datagrams: true, Tracing: true, Limits: true,
	}
}

// retryFailedBoot starts another init process if the previous one could not be created. The caller holds b.mu.
func (b *Backend) retryFailedBoot() {
	select {
	case <-b.booted:
	default:
		return
	}
	if b.bootErr != nil {
		b.init, b.bootErr = newInitClient(<-prefork.Start())
	}
}

// waitForInit returns the init process once it has been created.
func (b *Backend) waitForInit() (*initClient, error) {
	<-b.booted
	return b.init, b.bootErr
}

// ensureNetwork returns the network, which it creates for the first command.
func (b *Backend) ensureNetwork(files *policy.Resolved) (_ *network, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.network == nil {
		b.retryFailedBoot()
		b.network, err = newNetwork(&b.config, netns.FindHelpers(files.FindExecutables), b.waitForInit)
	}
	return b.network, err
}

// getNetwork returns nil until a command has been started.
func (b *Backend) getNetwork() *network {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.network
}

func (b *Backend) listJobs() []*job {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.jobs))
}

// releaseJob frees the mounts of j, which has no process left. The job of a single command is left to Close.
func (b *Backend) releaseJob(j *job) {
	if b.config.SingleCommand {
		return
	}
	j.releaseOnce.Do(func() {
		if j.call != nil && !b.allProcessesExited(j) {
			_, _ = b.init.roundTrip(ipc.Request{Retire: j.call.id}) // if init has exited, nothing is left to free
		}
		b.config.ReportError(j.closeResources())
		j.spec.OnReleased()
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.jobs, j)
}

// releaseFinishedJobs records that the sandbox had no process after
// exit number exitSequence, and releases every job that exited at or before it.
func (b *Backend) releaseFinishedJobs(exitSequence int64) {
	b.mu.Lock()
	b.lastIdleSequence.Store(max(b.lastIdleSequence.Load(), exitSequence))
	b.mu.Unlock()
	for _, j := range b.listJobs() {
		if b.allProcessesExited(j) {
			b.releaseJob(j)
		}
	}
}

// allProcessesExited reports whether the sandbox has had no process at some time since j exited.
func (b *Backend) allProcessesExited(j *job) bool {
	exitSequence := j.exitSequence.Load()
	return exitSequence != 0 && exitSequence <= b.lastIdleSequence.Load()
}

// DialLoopback connects to a server in the sandbox.
func (b *Backend) DialLoopback(port uint16) net.Conn {
	n := b.getNetwork()
	// The sandbox's proxy would give the caller the commands' credentials.
	if n == nil || port == nssetup.ProxyPort {
		return nil
	}
	conn, err := n.ports.dialSandbox(port)
	if err != nil {
		return nil
	}
	return conn
}

// ProtectFile mounts path read-only for every running process.
func (b *Backend) ProtectFile(path string) error {
	if len(b.listJobs()) == 0 {
		return nil
	}
	_, err := b.init.roundTrip(ipc.Request{Protect: path})
	return err
}

// ReadFirewallStatus returns the version of iptables and the counters of the sandbox's rules.
func (b *Backend) ReadFirewallStatus() (nssetup.FirewallStatus, error) {
	if b.getNetwork() == nil {
		return nssetup.FirewallStatus{}, nil
	}
	response, err := b.init.roundTrip(ipc.Request{FirewallStatus: true})
	return response.Firewall, err
}

// SignalAll sends sig to every process except init.
func (b *Backend) SignalAll(sig syscall.Signal) {
	if b.getNetwork() != nil {
		_, _ = b.init.roundTrip(ipc.Request{Broadcast: sig}) // init may have exited
	}
}

// ReleaseIfEnded closes the backend if its init process has died, and returns the cause.
func (b *Backend) ReleaseIfEnded() error {
	select {
	case <-b.booted:
	default:
		return nil
	}
	b.mu.Lock()
	client := b.init
	b.mu.Unlock()
	if client == nil || !client.hasDisconnected() {
		return nil
	}
	<-client.exited
	for _, j := range b.listJobs() {
		b.releaseJob(j)
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel() // the data of killed processes is not delivered
	b.config.ReportError(b.Close(ctx, ipc.Grace{}))
	return client.closedErr
}

// Close waits for the processes to exit. The kernel destroys the namespaces asynchronously.
func (b *Backend) Close(ctx context.Context, grace ipc.Grace) error {
	if b.getNetwork() == nil {
		if client, err := b.waitForInit(); err == nil {
			client.closeUnused()
		}
		return nil
	}
	if b.config.SingleCommand && b.lastIdleSequence.Load() != 0 {
		defer b.init.disconnect()
	} else {
		b.terminateProcesses(grace)
	}
	if b.pidLease != nil {
		b.pidLease.Release()
	}
	var networkClosed sync.WaitGroup
	defer networkClosed.Wait()
	networkClosed.Go(func() { b.network.close(ctx) })
	var err error
	for _, j := range b.listJobs() {
		j.releaseOnce.Do(func() { err = errors.Join(err, j.closeResources()) })
	}
	return err
}
