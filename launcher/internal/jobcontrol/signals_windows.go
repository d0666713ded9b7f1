package jobcontrol

import "syscall"

// ListSignalsWithoutStop returns the signals that are forwarded to a foreground command.
func ListSignalsWithoutStop() []syscall.Signal {
	return []syscall.Signal{syscall.SIGINT, syscall.SIGTERM}
}

// IsTerminalSignal reports whether a console sends sig to every attached process.
func IsTerminalSignal(sig syscall.Signal) bool { return sig == syscall.SIGINT }
