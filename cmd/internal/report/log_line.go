package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/textutil"
)

// FormatLogLine returns e as one line of `sluice log`, styled for output.
func FormatLogLine(output io.Writer, e launcher.Event) string {
	verdict := Green.Apply(output, "allowed")
	reason := e.Why()
	switch {
	case e.Kind == launcher.Unsandboxed:
		verdict = Red.Apply(output, "outside")
	case e.Kind == launcher.Limit:
		verdict = Red.Apply(output, "killed ")
	case e.Failure != nil:
		verdict = "failed "
		reason = e.Failure.Error()
	case e.Denied():
		verdict = Red.Apply(output, "denied ")
	}
	var details []string
	if e.Request.Method != "" {
		details = append(details, fmt.Sprintf("%s %s %s%s", e.Door, e.Request.Method, e.Destination, e.Request.Path))
	} else if e.Destination.Protocol != "" {
		details = append(details, fmt.Sprintf("%s %s", e.Door, e.Destination))
	} else if e.Path != "" {
		details = append(details, fmt.Sprintf("%s %s", cmp.Or(e.Access, pathrule.AccessWrite), e.Path))
	}
	details = append(details, reason)
	if e.Credential != "" && e.Allowed {
		details = append(details, "with "+e.Credential)
	} else if e.Credential != "" {
		details = append(details, "without "+e.Credential)
	}
	if e.Via != "" && e.Failure == nil {
		details = append(details, "via "+e.Via)
	}
	if e.Sent+e.Received > 0 {
		details = append(details, fmt.Sprintf("sent %d B, received %d B", e.Sent, e.Received))
	}
	if e.Count > 1 {
		details = append(details, fmt.Sprintf("%d times", e.Count))
	}
	columns := []string{
		e.Time.Local().Format(time.DateTime),
		textutil.Printable(e.Run + "  " + e.Command),
		verdict,
		textutil.Printable(strings.Join(details, "  ")),
	}
	return strings.Join(columns, "  ")
}
