package launcher

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/sluice/sluice/launcher/internal/backend"
)

// ErrUnavailable is wrapped by the errors that mean that the host cannot sandbox.
var ErrUnavailable = backend.ErrUnavailable

// ErrClosed is returned for a command in a session that has been closed.
var ErrClosed = backend.ErrClosed

// ErrNotApproved is returned for a bypass that the user did not approve.
var ErrNotApproved = errors.New("running outside the sandbox was not approved")

var (
	errAlreadyStarted = errors.New("the command was already started")
	errNotStarted     = errors.New("the command was not started")
	errAlreadyWaited  = errors.New("Cmd.Wait was already called")
	errStdoutSet      = errors.New("Cmd.Stdout is already set")
)

// ExecError reports that the sandbox was ready but the program could not be executed in it. Its field NotFound
// distinguishes a missing program (127 in a shell) from one that is not executable (126).
type ExecError = backend.ExecError

// ExitError reports a command that ran and did not succeed.
type ExitError struct {
	// Code is the exit status, or 128 plus the signal number, as in a shell.
	Code int
	// Signal is the signal that killed the command, or 0.
	Signal syscall.Signal
}

func (e *ExitError) Error() string {
	if e.Signal != 0 {
		return "signal: " + e.Signal.String()
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// newExitError returns nil for exit status 0.
func newExitError(status syscall.WaitStatus) error {
	switch {
	case status.Signaled():
		return &ExitError{Code: 128 + int(status.Signal()), Signal: status.Signal()}
	case status.ExitStatus() != 0:
		return &ExitError{Code: status.ExitStatus()}
	}
	return nil
}
