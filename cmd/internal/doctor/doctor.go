// Package doctor has the results of `sluice doctor`, which sluice and sluice-cloud both produce.
package doctor

import (
	"errors"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/policy/textutil"
)

// ClusterCommand is the hidden subcommand of sluice-cloud that checks the cluster. It prints a JSON array of [Result].
const ClusterCommand = "check-cluster"

// Health is the outcome of a check.
type Health string

// The outcomes. Only Broken makes `sluice doctor` fail.
const (
	OK      Health = "ok"
	Limited Health = "limited"
	Broken  Health = "broken"
)

// SelectStyle returns the style of a line that reports h.
func (h Health) SelectStyle() report.Style {
	switch h {
	case OK:
		return report.Green
	case Limited:
		return report.Bold
	default:
		return report.Red
	}
}

// Result is one item of `sluice doctor --json`. A check has one for each problem, or one that is OK.
type Result struct {
	Check  string `json:"check"`
	Health Health `json:"health"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// ConvertError returns one Broken result, whose fix is the hint of err.
func ConvertError(err error) []Result {
	result := Result{Health: Broken, Detail: err.Error()}
	if hintErr, ok := errors.AsType[*textutil.HintError](err); ok {
		result.Fix = hintErr.Hint
	}
	return []Result{result}
}
