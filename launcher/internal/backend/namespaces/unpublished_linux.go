package namespaces

import (
	"slices"

	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/netns/nssetup"
)

// firstEphemeralPort starts a new network namespace's ip_local_port_range. Tests and build daemons use such ports
// among themselves.
const firstEphemeralPort = 32768

// ListUnpublishedPorts implements backend.PortLister.
func (j *job) ListUnpublishedPorts() []uint16 {
	forwarder := j.owner.getNetwork().ports
	return slices.DeleteFunc(forwarder.listListeningPorts(), func(port uint16) bool {
		return port >= firstEphemeralPort || forwarder.publisher.isPublished(port)
	})
}

// listListeningPorts returns the TCP ports on which commands listen, in increasing order.
func (p *portForwarder) listListeningPorts() []uint16 {
	p.mu.Lock()
	defer p.mu.Unlock()
	response, _ := p.init.roundTrip(ipc.Request{Listeners: true}) // after init has exited, nothing listens
	slices.Sort(response.Ports)
	return slices.DeleteFunc(slices.Compact(response.Ports), func(port uint16) bool {
		return port == nssetup.ProxyPort || port == nssetup.DNSPort || port == nssetup.CapturePort ||
			p.forwards[port] != nil || p.bridges[port] != nil
	})
}
