//go:build unix

package jobcontrol

import "syscall"

// ListCommandSignals returns the signals that are forwarded to a foreground command.
func ListCommandSignals() []syscall.Signal {
	return append(ListSignalsWithoutStop(), syscall.SIGTSTP)
}

// ListSignalsWithoutStop omits SIGTSTP, so that its default action stops this process.
func ListSignalsWithoutStop() []syscall.Signal {
	return []syscall.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH,
	}
}

// IsTerminalSignal reports whether a terminal sends sig to every process of its foreground group.
func IsTerminalSignal(sig syscall.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGQUIT || sig == syscall.SIGTSTP || sig == syscall.SIGWINCH
}
