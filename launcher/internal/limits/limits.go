// Package limits describes the memory and process limits of one command, and manages the cgroup that enforces them
// where the host delegates one. Package sandboxinit samples the command's processes and kills them.
//
// The limits stop a command that malfunctions. Without a cgroup they are not a security boundary: usage is sampled,
// and memory that no process maps, other than files in /dev/shm, is not counted.
package limits

import "time"

// SampleInterval is the minimum time between two measurements of a command's usage.
const SampleInterval = 50 * time.Millisecond

// Limits applies to a command with all its descendants. A field that is 0 sets no limit.
type Limits struct {
	MemoryBytes int64
	// ProcessCount does not include threads.
	ProcessCount int64
}

// IsZero reports whether there is no limit.
func (l Limits) IsZero() bool { return l == Limits{} }

// Resource is what a limit applies to.
type Resource string

// The resources.
const (
	Memory    Resource = "memory"
	Processes Resource = "processes"
)

// Violation is a limit that a command exceeded.
type Violation struct {
	Resource Resource `json:"resource"`
	// Limit and Peak are in bytes for Memory, and counts for Processes.
	Limit int64 `json:"limit"`
	Peak  int64 `json:"peak"`
}
