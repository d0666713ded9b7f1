package report

import (
	"io"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/sessiond"
)

// shellReporter prints each denial when it occurs, since an agent may read a command's output before the
// command ends, or kill it after a timeout.
type shellReporter struct {
	stream  Stream
	summary Summary
}

// NewShellReporter returns the reporter for a command of sluice-sh.
func NewShellReporter(stderr io.Writer) sessiond.Reporter {
	return &shellReporter{stream: Stream{stderr}}
}

func (r *shellReporter) ReportEvent(e launcher.Event) {
	r.summary.Add(e)
	r.summary.PrintNewDenials(r.stream)
}

func (r *shellReporter) ReportNotice(text string) { r.stream.PrintNotice(text) }

func (r *shellReporter) ReportExit(err error, outcome sessiond.Outcome) int {
	status := r.stream.PrintExit(err)
	if status != ExitNotStarted {
		run := RunInfo{Limitations: outcome.Limitations, ProjectUntrusted: outcome.Untrusted, Failed: status != 0}
		r.summary.PrintTo(r.stream, run)
	}
	return status
}
