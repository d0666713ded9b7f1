package namespaces

import (
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/ipc"
)

// ReadActivity asks the init process for the sandbox's processes and ports, and the proxy for its connections.
func (b *Backend) ReadActivity() backend.Activity {
	n := b.getNetwork()
	if n == nil {
		return backend.Activity{}
	}
	response, _ := n.init.roundTrip(ipc.Request{Usage: true}) // after init has exited, there is no process
	return backend.Activity{
		Processes:      response.Usage,
		ListeningPorts: n.ports.listListeningPorts(),
		PublishedPorts: n.ports.publisher.listServed(),
		Connections:    n.proxy.ListOpenConnections(),
	}
}
