package sessiond

import (
	"io"

	"github.com/sluice/sluice/launcher"
)

// Reporter tells the caller of sluice-sh about its command. Its methods are not called concurrently.
type Reporter interface {
	ReportEvent(launcher.Event)
	ReportNotice(text string)
	// ReportExit returns the exit status for err, the command's result.
	ReportExit(err error, outcome Outcome) int
}

// NewReporter returns the reporter for a command whose standard error is stderr.
type NewReporter func(stderr io.Writer) Reporter
