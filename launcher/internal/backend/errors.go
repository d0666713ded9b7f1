package backend

import "errors"

// ErrUnavailable is wrapped by the errors that mean that the host cannot sandbox.
var ErrUnavailable = errors.New("this host cannot sandbox")

// ErrClosed is returned for a request to a sandbox that has been closed.
var ErrClosed = errors.New("the sandbox has ended")

// ExecError reports that the sandbox was ready but the program could not be executed in it.
type ExecError struct {
	// NotFound distinguishes a missing program (127 in a shell) from one that is not executable (126).
	NotFound bool
	Err      error
}

func (e *ExecError) Error() string { return e.Err.Error() }
func (e *ExecError) Unwrap() error { return e.Err }
