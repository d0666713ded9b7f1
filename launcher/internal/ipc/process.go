package ipc

import "time"

// Grace limits how long remaining processes are waited for. A process is idle while it uses no CPU time
// and is not blocked on a disk or a full pipe.
type Grace struct {
	// Timeout bounds the whole wait.
	Timeout time.Duration
	// IdleTimeout ends the wait when every process has been idle for that long.
	IdleTimeout time.Duration
	// DaemonIdleTimeout replaces IdleTimeout if every process has called setsid or belongs to a TCP server.
	DaemonIdleTimeout time.Duration
	// KillDelay is the time between SIGTERM and SIGKILL.
	KillDelay time.Duration
}

// FilterWait asks to wait for the processes of an exited command that read from a pipe.
type FilterWait struct {
	// Session is the id of the command's session, as in setsid(2).
	Session int
	Grace   Grace
}

// Process is a process of the sandbox.
type Process struct {
	PID int
	// Name is chosen by the process, and can contain any byte.
	Name string
	// Killed is set if it outlived SIGTERM.
	Killed bool
	// MemoryBytes is set in Reply.Usage.
	MemoryBytes int64
}
