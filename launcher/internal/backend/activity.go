package backend

import (
	"errors"

	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy"
)

// ErrSharedLoopback rejects a port mapping where commands listen on the host's own loopback interface.
var ErrSharedLoopback = errors.New("the sandbox shares the host's ports, so HOST_PORT must equal PORT")

// Controllable is the part of a [Backend] that serves requests from outside while commands run.
type Controllable interface {
	// ReadActivity returns what the sandbox's processes use now.
	ReadActivity() Activity
	// SyncPublishedPorts applies the published ports of Config.GetPolicy, and returns the error of each mapping
	// that is not served. Before the first command it does nothing.
	SyncPublishedPorts() map[netrule.PortMapping]error
	// ListListeningPorts returns [Activity.ListeningPorts].
	ListListeningPorts() []uint16
	// BridgePorts makes the ports on which peer listens now reachable in the sandbox, and publishes the sandbox's own.
	BridgePorts(peer Backend)
}

// Activity is a snapshot of a sandbox. A backend leaves a field empty if it cannot observe it.
type Activity struct {
	Processes []ipc.Process
	// ListeningPorts are the TCP ports on which processes listen, in increasing order.
	ListeningPorts []uint16
	// PublishedPorts are the mappings that the host serves.
	PublishedPorts []netrule.PortMapping
	Connections    []proxy.OpenConnection
}

// ReadActivity returns the zero value.
func (SharedHost) ReadActivity() Activity { return Activity{} }

// SyncPublishedPorts does nothing, because commands listen on the host's own ports.
func (SharedHost) SyncPublishedPorts() map[netrule.PortMapping]error { return nil }

// ReadActivity returns that of the current sandbox.
func (r *Restarter) ReadActivity() Activity { return r.getCurrent().ReadActivity() }

// SyncPublishedPorts applies the published ports to the current sandbox.
func (r *Restarter) SyncPublishedPorts() map[netrule.PortMapping]error {
	return r.getCurrent().SyncPublishedPorts()
}

// ListListeningPorts returns nil.
func (SharedHost) ListListeningPorts() []uint16 { return nil }

// BridgePorts does nothing, because all sandboxes have the host's ports.
func (SharedHost) BridgePorts(Backend) {}

// ListListeningPorts returns those of the current sandbox.
func (r *Restarter) ListListeningPorts() []uint16 { return r.getCurrent().ListListeningPorts() }

// BridgePorts applies to the current sandbox.
func (r *Restarter) BridgePorts(peer Backend) { r.getCurrent().BridgePorts(peer) }
