package report

import (
	"errors"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/sessiond"
)

// The exit statuses that sluice itself produces. They match env(1) and timeout(1).
const (
	ExitTimeout       = 124
	ExitNotStarted    = 125
	ExitNotExecutable = 126
	ExitNotFound      = 127
)

// PrintExit prints err, unless it is only the command's own exit status, and returns the status to exit with.
func (s Stream) PrintExit(err error) int {
	if err == nil {
		return 0
	}
	if _, isInSummary := errors.AsType[*launcher.LimitError](err); !isInSummary && !sessiond.IsOnlyExitError(err) {
		s.PrintError(err)
	}
	if exitErr, ok := errors.AsType[*launcher.ExitError](err); ok {
		return exitErr.Code
	}
	execErr, isExecError := errors.AsType[*launcher.ExecError](err)
	switch {
	case !isExecError:
		return ExitNotStarted
	case execErr.NotFound:
		return ExitNotFound
	default:
		return ExitNotExecutable
	}
}
