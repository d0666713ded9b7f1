// Package seccomp filters a command's system calls.
//
// The filter denies the operations that namespaces do not isolate. It can also send user notifications for some
// system calls to the supervisor. Notifications never enforce anything: a process can have only one listener,
// some hosts already use it, and the arguments can change after they are read. A notifying call also fails with
// EINTR if a signal without SA_RESTART arrives before the supervisor has received it, so each is opt-in
// or limited to callers that restart it.
package seccomp

// Options select the filter's rules.
type Options struct {
	// Nested allows new user namespaces.
	Nested bool
	// DenyGroupKill denies kill(0).
	DenyGroupKill bool
	Watch         Watch
}

// Watch is a set of classes of system calls that notify the supervisor.
type Watch uint8

// The classes of system calls.
const (
	WatchConnections Watch = 1 << iota // connect and bind, with an address of the size of an IP address
	WatchFiles                         // system calls with a path argument
	WatchTimestamps                    // utimensat, by a statically linked program at a fixed address
)
