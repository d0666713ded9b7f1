//go:build unix

package seatbelt

import (
	"fmt"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/policy/netrule"
)

// ReadActivity returns only the proxy's connections, because the processes and the ports are the host's.
func (b *Backend) ReadActivity() backend.Activity {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.proxy == nil {
		return backend.Activity{}
	}
	return backend.Activity{Connections: b.proxy.ListOpenConnections()}
}

// listPublishedPorts returns the ports on which commands may listen. It fails if a mapping has two different ports.
func listPublishedPorts(mappings []netrule.PortMapping) ([]uint16, error) {
	var ports []uint16
	for _, mapping := range mappings {
		if mapping.HostPort != mapping.SandboxPort {
			return nil, fmt.Errorf("publish port %s: %w", mapping, backend.ErrSharedLoopback)
		}
		ports = append(ports, mapping.SandboxPort)
	}
	return ports, nil
}
