// Package ipc carries typed messages and descriptors between the supervisor and
// the sandbox's init process, and between a session daemon and its clients.
package ipc

import (
	"syscall"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/launcher/internal/limits"
	"github.com/sluice/sluice/launcher/internal/procattr"
	"github.com/sluice/sluice/launcher/internal/seccomp"
	"github.com/sluice/sluice/netns/nssetup"
)

// Request is a message to the init process. One field besides ID is set.
type Request struct {
	// ID names the command, or the change to the network, that replies refer to.
	ID int

	// Network comes with slirp4netns's ready pipe, if that is starting.
	Network *nssetup.Config
	// QueuePackets holds outgoing packets of these families. The reply comes when the first one is waiting.
	QueuePackets *nssetup.Config
	// ReleasePackets sends them, after Network or after the set-up has failed.
	ReleasePackets bool
	// Spawn comes with one file for each of its FDs, then the plan's remapped trees, then a pipe,
	// and then locks to hold until it is retired. The command starts when a byte arrives on the pipe.
	Spawn  *Spawn
	Signal *Signal
	// Adjust comes with descriptors to hold until the command is retired.
	Adjust *Adjust
	// Overlays comes with the id-mapped trees that it names.
	Overlays *mount.OverlayRequest
	// Listen asks for listeners on a loopback port, and Dial for a connection to one.
	Listen, Dial uint16
	// Listeners asks for the loopback ports that have a listener.
	Listeners bool
	// Retire is the ID of a command whose processes have all exited. Its mount watch is stopped.
	Retire int
	// Broadcast is a signal for every process.
	Broadcast  syscall.Signal
	FilterWait *FilterWait
	// Protect is the path of a file to make read-only for every running process.
	Protect string
	// Close ends every process, after a grace period. The reply is sent after they have exited.
	Close *Grace
	// FirewallStatus asks for the version of iptables and the counters of its rules.
	FirewallStatus bool
	// Usage asks for the name and the memory of each process.
	Usage bool
	// CancelGrace ends the grace period of a Close.
	CancelGrace bool
}

// Grouping is selects the command's session and process group.
type Grouping int

// The groupings.
const (
	NewSession      Grouping = iota // no controlling terminal
	SharedGroup                     // in the supervisor's group, as one part of a pipeline or script
	BackgroundGroup                 // a group of its own
	ForegroundGroup                 // a group of its own, which gets the terminal
)

// Spawn describes a command.
type Spawn struct {
	Args, Env []string
	Dir       string
	Plan      mount.Plan
	// FDs are the numbers that the command's files get.
	FDs      []int
	Grouping Grouping
	// OwnsTerminal makes descriptor 0 the controlling terminal of a NewSession.
	OwnsTerminal bool
	// PIDRange is the index of the sandbox's range of process ids. Only the first command's value is used.
	PIDRange uint8
	// Filter configures the seccomp filter, whose notifications go to the supervisor.
	Filter seccomp.Options
	// Attributes are those of the command's caller that differ from the init process's.
	Attributes procattr.Changes
	Limits     limits.Limits
	// CgroupParent is the directory in which to create a cgroup for Limits, or "".
	CgroupParent string
}

// Adjust changes the mounts of a running command.
type Adjust struct {
	CommandID int
	Mounts    mount.Adjustment
}

// Signal sends a signal to a command.
type Signal struct {
	Number syscall.Signal
	// Relayed marks a signal that the supervisor received, alone or with its whole group.
	Relayed bool
	// Group sends it to the command's whole group.
	Group bool
	// Foreground first gives the terminal to the command's group.
	Foreground bool
}

// Kind is what a reply reports.
type Kind int

// The kinds of reply.
const (
	Done          Kind = iota // the request has completed, or failed if Failure is set
	Listening                 // the first message, with one socket for each of Roles
	Confined                  // the command is about to start; with the seccomp listener, if there is one
	Sockets                   // the sockets that were asked for; Done follows
	StatusChanged             // the command stopped or ended
	LimitExceeded             // the command's processes are being killed; it can follow the exit status
)

// Reply is a message from the init process.
type Reply struct {
	ID      int
	Kind    Kind
	Failure *Failure
	Roles   []nssetup.Role
	Status  syscall.WaitStatus
	Ports   []uint16
	// Order is the number of commands that have exited, including this one.
	// Idle is set if no process remained, in which case every mount watch has been stopped.
	Order int64
	Idle  bool
	// PID is the id, in the sandbox, of the command that changed.
	PID int
	// Terminated lists the processes that a Close signaled.
	Terminated []Process
	// Usage answers a Usage request.
	Usage []Process
	// Firewall answers a FirewallStatus request.
	Firewall nssetup.FirewallStatus
	// Violation comes with LimitExceeded.
	Violation limits.Violation
}
