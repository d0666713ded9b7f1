package control

import (
	"time"

	"github.com/sluice/sluice/launcher/event"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy"
)

// Identity is what selects a sandbox.
type Identity struct {
	// ID is the Event.Run of the sandbox's events.
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// IsAgent marks the sandbox of an agent itself. Its commands have another.
	IsAgent bool `json:"agent,omitempty"`
	// Project is the root of the project.
	Project string `json:"project"`
	// PID is the process ID of the supervisor.
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
}

// Label returns the ID, followed by the name if there is one.
func (i Identity) Label() string {
	if i.Name == "" {
		return i.ID
	}
	return i.ID + " (" + i.Name + ")"
}

// Status is a snapshot of a sandbox.
type Status struct {
	Identity
	// Sandboxed reports whether the next command would be confined.
	Sandboxed bool      `json:"sandboxed"`
	Commands  []Command `json:"commands,omitempty"`
	// Processes includes background processes. It is sorted by decreasing memory.
	Processes      []ProcessGroup         `json:"processes,omitempty"`
	MemoryBytes    int64                  `json:"memoryBytes"`
	ListeningPorts []uint16               `json:"listeningPorts,omitempty"`
	PublishedPorts []netrule.PortMapping  `json:"publishedPorts,omitempty"`
	Connections    []proxy.OpenConnection `json:"connections,omitempty"`
	// Denials are the most recent distinct denials, the oldest first. Event.Count is the number of occurrences.
	Denials []event.Event `json:"denials,omitempty"`
}

// Command is a command that has started and not exited.
type Command struct {
	// ID and Programs are the Event.CommandID and the Event.Command of its events.
	ID       int    `json:"id"`
	Programs string `json:"programs"`
}

// ProcessGroup is the processes that have one name.
type ProcessGroup struct {
	Name        string `json:"name"`
	Count       int    `json:"count"`
	MemoryBytes int64  `json:"memoryBytes"`
}
