package sessiond

import (
	"context"
	"errors"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// encodeError converts an error of package launcher, keeping everything that callers test it for.
func encodeError(err error) *ipc.Failure {
	if err == nil {
		return nil
	}
	failure := *ipc.NewFailure(err)
	failure.Text = err.Error()
	failure.TimedOut = errors.Is(err, context.DeadlineExceeded)
	if exitError, ok := errors.AsType[*launcher.ExitError](err); ok {
		failure.Exit = &ipc.ExitStatus{Code: exitError.Code, Signal: exitError.Signal}
		failure.OnlyExit = IsOnlyExitError(err)
	}
	if execError, ok := errors.AsType[*launcher.ExecError](err); ok {
		failure.Cause = ipc.CauseNotExecutable
		if execError.NotFound {
			failure.Cause = ipc.CauseNotFound
		}
	}
	if limitError, ok := errors.AsType[*launcher.LimitError](err); ok {
		failure.Violation = &limitError.LimitViolation
		source := limitError.Source
		failure.LimitSource = ipc.SettingSource{Origin: string(source.Origin), Name: source.Name, Line: source.Line}
	}
	if hintError, ok := errors.AsType[*textutil.HintError](err); ok {
		failure.Hint = hintError.Hint
	}
	return &failure
}

// decodeError is the inverse of encodeError.
func decodeError(failure *ipc.Failure) error {
	if failure == nil {
		return nil
	}
	wrapped := []error{failure}
	if failure.Exit != nil {
		exitError := &launcher.ExitError{Code: failure.Exit.Code, Signal: failure.Exit.Signal}
		if failure.OnlyExit {
			return exitError
		}
		wrapped = append(wrapped, exitError)
	}
	if failure.Violation != nil {
		encoded := failure.LimitSource
		source := settings.Source{Origin: settings.Origin(encoded.Origin), Name: encoded.Name, Line: encoded.Line}
		wrapped = append(wrapped, &launcher.LimitError{LimitViolation: *failure.Violation, Source: source})
	}
	if failure.TimedOut {
		wrapped = append(wrapped, context.DeadlineExceeded)
	}
	if failure.Cause == ipc.CauseNotFound || failure.Cause == ipc.CauseNotExecutable {
		wrapped = append(wrapped, &launcher.ExecError{NotFound: failure.Cause == ipc.CauseNotFound, Err: failure})
	}
	if failure.Hint != "" {
		wrapped = append(wrapped, &textutil.HintError{Err: failure, Hint: failure.Hint})
	}
	return &remoteError{text: failure.Text, wrapped: wrapped}
}

// remoteError is an error that occurred in the daemon.
type remoteError struct {
	text    string
	wrapped []error
}

func (e *remoteError) Error() string   { return e.text }
func (e *remoteError) Unwrap() []error { return e.wrapped }
