package launcher

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/launcher/control"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/proxy"
)

// maxRecentDenials bounds control.Status.Denials.
const maxRecentDenials = 10

// recentDenials holds the last distinct denials of a session, the oldest first.
type recentDenials struct {
	mu     sync.Mutex
	events []Event
}

func (d *recentDenials) addEvent(e Event) {
	if !e.Denied() {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	e.Count = 1
	index := slices.IndexFunc(d.events, func(other Event) bool { return isSameDenial(e, other) })
	if index >= 0 {
		e.Count += d.events[index].Count
		d.events = slices.Delete(d.events, index, index+1)
	} else if len(d.events) == maxRecentDenials {
		d.events = slices.Delete(d.events, 0, 1)
	}
	d.events = append(d.events, e)
}

func (d *recentDenials) listEvents() []Event {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.events)
}

func isSameDenial(a, b Event) bool {
	return a.Destination == b.Destination && a.Request == b.Request && a.Path == b.Path && a.Reason == b.Reason
}

// wrapEventCallback returns config with an OnEvent that also records denials.
func (c *controller) wrapEventCallback(config Config) Config {
	onEvent := config.OnEvent
	config.OnEvent = func(e Event) {
		c.denials.addEvent(e)
		if onEvent != nil {
			onEvent(e)
		}
	}
	return config
}

func (c *controller) ReadStatus() control.Status {
	activity := c.session.sandbox.ReadActivity()
	status := control.Status{
		Identity:       c.GetIdentity(),
		Sandboxed:      c.session.Sandboxed(),
		Processes:      groupProcesses(activity.Processes),
		ListeningPorts: activity.ListeningPorts,
		PublishedPorts: activity.PublishedPorts,
		Connections:    activity.Connections,
		Denials:        c.denials.listEvents(),
	}
	for _, group := range status.Processes {
		status.MemoryBytes += group.MemoryBytes
	}
	slices.SortFunc(status.Connections, func(a, b proxy.OpenConnection) int {
		return cmp.Or(cmp.Compare(a.Destination.String(), b.Destination.String()), cmp.Compare(a.Inbound, b.Inbound))
	})
	_, subscribers := c.session.recorder.getSharedState()
	for _, command := range subscribers {
		status.Commands = append(status.Commands, control.Command{ID: command.commandID, Programs: command.programs})
	}
	return status
}

// groupProcesses returns one group for each name, by decreasing memory.
func groupProcesses(processes []ipc.Process) []control.ProcessGroup {
	groups := map[string]control.ProcessGroup{}
	for _, process := range processes {
		// Programs such as npm put their arguments, which may contain secrets, in their process name.
		name, _, _ := strings.Cut(process.Name, " ")
		group := groups[name]
		group.Name = name
		group.Count++
		group.MemoryBytes += process.MemoryBytes
		groups[name] = group
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b control.ProcessGroup) int {
		return cmp.Or(cmp.Compare(b.MemoryBytes, a.MemoryBytes), cmp.Compare(a.Name, b.Name))
	})
}
