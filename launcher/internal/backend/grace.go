package backend

import (
	"time"

	"github.com/sluice/sluice/launcher/internal/ipc"
)

// KillDelay is the time between SIGTERM and SIGKILL.
const KillDelay = 2 * time.Second

const shortIdleTimeout = 100 * time.Millisecond

// The grace periods of the remaining processes, by the reason for which the sandbox is closed.
var (
	// ExitGrace applies after the command has exited normally.
	ExitGrace = ipc.Grace{
		Timeout:           5 * time.Second,
		IdleTimeout:       2 * time.Second,
		DaemonIdleTimeout: shortIdleTimeout,
		KillDelay:         KillDelay,
	}
	// CloseGrace applies when a session is closed.
	CloseGrace = ipc.Grace{
		Timeout:           time.Second,
		IdleTimeout:       shortIdleTimeout,
		DaemonIdleTimeout: shortIdleTimeout,
		KillDelay:         KillDelay,
	}
	// InterruptGrace applies after a signal or a canceled context has terminated the command.
	InterruptGrace = ipc.Grace{
		Timeout:           250 * time.Millisecond,
		IdleTimeout:       shortIdleTimeout,
		DaemonIdleTimeout: shortIdleTimeout,
		KillDelay:         KillDelay,
	}
)
