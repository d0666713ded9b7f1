// Package backend defines the interface between package launcher, which decides a command's policy,
// and the mechanisms that run the command: packages namespaces, seatbelt and unconfined.
package backend

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/fsguard/view"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/limits"
	"github.com/sluice/sluice/launcher/internal/procattr"
	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/proxy"
)

// Backend runs the commands of one session. Its methods may be called concurrently.
type Backend interface {
	Controllable
	Capabilities() Capabilities
	// Start starts a command. If it returns an error, the command never ran.
	Start(ctx context.Context, spec *Spec) (Process, error)
	// DialLoopback connects to port on the sandbox's private loopback interface. It returns nil if nothing listens.
	DialLoopback(port uint16) net.Conn
	// ProtectFile makes path read-only for the running processes. It needs Capabilities.Mounts.
	ProtectFile(path string) error
	// AttachView makes fileView access the caches through the same overlays as the commands. It needs
	// Capabilities.Mounts.
	AttachView(fileView *view.View)
	// ReadFirewallStatus returns the zero value if the sandbox has no firewall rules.
	ReadFirewallStatus() (nssetup.FirewallStatus, error)
	// SignalAll sends sig to every process.
	SignalAll(sig syscall.Signal)
	// Close terminates every process after grace. It waits until ctx is done for their pending network data.
	Close(ctx context.Context, grace ipc.Grace) error
}

// Process is a started command.
type Process interface {
	// Signal sends sig to the command's process group.
	Signal(sig syscall.Signal)
	// Wait waits for the command to exit. It must be called exactly once.
	Wait() (syscall.WaitStatus, error)
	// WaitForFilters waits, after Wait, for processes that still read the command's output, such as `>(tee log)`.
	WaitForFilters()
	// Limitations returns the features that are unavailable to the command, the most severe first.
	Limitations() []Limitation
}

// Capabilities is the features that a backend implements. A [Limitation] reports one that the host prevents.
type Capabilities struct {
	// Confinement is set if file and network rules are enforced.
	Confinement bool
	// Mounts is set if commands have a private mount table, with overlays for caches.
	Mounts bool
	// PrivateLoopback is set if commands have their own loopback interface.
	PrivateLoopback bool
	// Datagrams is set if UDP and ping can be allowed by destination.
	Datagrams bool
	// Tracing is set if denied file accesses can be reported.
	Tracing bool
	// Limits is set if Spec.Limits is enforced.
	Limits bool
}

// Config connects a backend to its session. A backend is created before
// the policy is loaded, so its constructor must not call these functions.
type Config struct {
	// SingleCommand is set if the sandbox is closed after its first command.
	SingleCommand bool
	// GetPolicy returns the session's policy as it was last loaded.
	GetPolicy func() *policy.Policy
	// NewProxyConfig returns the configuration for the sandbox's proxy.
	NewProxyConfig func() proxy.Config
	// Quarantine receives the changes to protected files that were reverted.
	Quarantine quarantine.Reporter
	// OnError receives the errors that cannot be returned to a caller.
	OnError func(error)
	// OnTerminated receives the processes that Close signaled.
	OnTerminated func([]ipc.Process)
}

// ReportError passes err to OnError, unless it is nil.
func (c *Config) ReportError(err error) {
	if err != nil {
		c.OnError(err)
	}
}

// Spec is a command with its policy resolved.
type Spec struct {
	Args []string
	// Dir is the working directory of an unconfined command. A confined command starts in Files.Dir.
	Dir    string
	Policy *policy.Policy
	// Files is the file policy. It is nil for an unconfined command.
	Files *policy.Resolved
	// Tools is the configuration that the backend adds before it calls [BuildEnvironment].
	Tools policy.ToolConfig
	// Variables is the environment of a confined command, which [BuildEnvironment] sets.
	Variables []string
	// FDs maps the command's descriptor numbers, including 0, 1 and 2, to open files.
	FDs map[int]*os.File
	// These are as in launcher.Cmd.
	Foreground, Interactive, OwnsTerminal, Trace bool
	// SandboxAttributes gives the caller's umask, nice value and resource limits to a child
	// of the sandbox's init process, and ChildAttributes gives them to a child of this process.
	SandboxAttributes, ChildAttributes procattr.Changes
	// Limits applies to the command with its descendants. OnLimitExceeded must be set unless it is zero.
	Limits limits.Limits
	// OnLimitExceeded is called at most once: before Wait returns, or later for a background process.
	OnLimitExceeded func(limits.Violation)
	// OnFileDenial receives each denied access that tracing finds.
	OnFileDenial func(pathrule.Denial)
	// OnReleased is called when all of the command's processes have exited and its changes to protected files
	// are reverted. It is not called if the backend cannot determine that, or if the session closes first.
	OnReleased func()
}

// SharedHost implements the optional methods of a [Backend] that has no mounts and no private loopback interface.
type SharedHost struct{}

// DialLoopback returns nil.
func (SharedHost) DialLoopback(uint16) net.Conn { return nil }

// ProtectFile returns [errors.ErrUnsupported].
func (SharedHost) ProtectFile(string) error { return errors.ErrUnsupported }

// ReadFirewallStatus returns the zero value.
func (SharedHost) ReadFirewallStatus() (nssetup.FirewallStatus, error) {
	return nssetup.FirewallStatus{}, nil
}

// AttachView leaves the view reading the host's files.
func (SharedHost) AttachView(*view.View) {}
