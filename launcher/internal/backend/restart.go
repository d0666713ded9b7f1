package backend

import (
	"context"
	"net"
	"sync"
	"syscall"

	"github.com/sluice/sluice/fsguard/view"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/netns/nssetup"
)

// Restartable is a [Backend] whose sandbox can end while its session lasts.
type Restartable interface {
	Backend
	// ReleaseIfEnded frees the resources of a sandbox that has ended, and returns the cause. Otherwise it returns nil.
	ReleaseIfEnded() error
}

// Restarter is a [Backend] that replaces an ended sandbox when a command or a file operation next needs one.
type Restarter struct {
	create    func() Restartable
	onRestart func(cause error)

	mu       sync.Mutex
	current  Restartable
	isClosed bool
}

// NewRestarter calls create for the first sandbox and for each replacement.
func NewRestarter(create func() Restartable, onRestart func(cause error)) *Restarter {
	return &Restarter{create: create, onRestart: onRestart, current: create()}
}

func (r *Restarter) getCurrent() Backend {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}

// restartIfEnded returns a sandbox that has not ended, unless r is closed.
func (r *Restarter) restartIfEnded() Backend {
	var cause error
	r.mu.Lock()
	if !r.isClosed {
		cause = r.current.ReleaseIfEnded()
	}
	if cause != nil {
		r.current = r.create()
	}
	current := r.current
	r.mu.Unlock()
	if cause != nil {
		r.onRestart(cause)
	}
	return current
}

// Start starts the command, in a new sandbox if the previous one has ended.
func (r *Restarter) Start(ctx context.Context, spec *Spec) (Process, error) {
	return r.restartIfEnded().Start(ctx, spec)
}

// AttachView attaches fileView, to a new sandbox if the previous one has ended.
func (r *Restarter) AttachView(fileView *view.View) { r.restartIfEnded().AttachView(fileView) }

// ProtectFile protects path, in a new sandbox if the previous one has ended.
func (r *Restarter) ProtectFile(path string) error { return r.restartIfEnded().ProtectFile(path) }

// Capabilities returns those of the current sandbox.
func (r *Restarter) Capabilities() Capabilities { return r.getCurrent().Capabilities() }

// DialLoopback connects to port in the current sandbox.
func (r *Restarter) DialLoopback(port uint16) net.Conn { return r.getCurrent().DialLoopback(port) }

// ReadFirewallStatus returns that of the current sandbox.
func (r *Restarter) ReadFirewallStatus() (nssetup.FirewallStatus, error) {
	return r.getCurrent().ReadFirewallStatus()
}

// SignalAll sends sig to every process of the current sandbox.
func (r *Restarter) SignalAll(sig syscall.Signal) { r.getCurrent().SignalAll(sig) }

// Close closes the current sandbox, and prevents a replacement.
func (r *Restarter) Close(ctx context.Context, grace ipc.Grace) error {
	r.mu.Lock()
	r.isClosed = true
	r.mu.Unlock()
	return r.getCurrent().Close(ctx, grace)
}
