package report

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/sluice/sluice/cmd/internal/clitest"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy"
)

func newReadDenial(path string) launcher.Event {
	verdict := settings.Verdict{Reason: "no grant", Fix: settings.Fix{{Key: settings.ReadOnlyPaths, Value: path}}}
	return launcher.Event{Kind: launcher.File, Access: pathrule.AccessRead, Path: path, Verdict: verdict}
}

func captureSummary(t *testing.T, summary *Summary, run RunInfo) string {
	t.Helper()
	return clitest.CaptureStream(t, &os.Stderr, func() { summary.Print(run) })
}

func TestSummaryLimitsDistinctDenials(t *testing.T) {
	var summary Summary
	summary.Add(launcher.Event{Verdict: settings.Verdict{Allowed: true}})
	for index := range 20 {
		summary.Add(newReadDenial(fmt.Sprint("/data", index%10)))
	}
	if count := len(summary.Denials()); count != 10 {
		t.Errorf("%d denials, expected 10", count)
	}
	if count := len(summary.MergeFixes()); count != maxSummaryLines {
		t.Errorf("%d changes, expected %d", count, maxSummaryLines)
	}
	output := captureSummary(t, &summary, RunInfo{ProjectUntrusted: true})
	clitest.ExpectContains(t, output, "blocked reading /data7", "hint: ", "and 2 more", "is not trusted")
	clitest.ExpectContains(t, captureSummary(t, &summary, RunInfo{Traced: true}), "blocked reading /data9")
}

func TestSummaryPrintsFailuresAndLimitationsOnlyIfCommandFailed(t *testing.T) {
	var summary Summary
	failure := launcher.Event{Kind: launcher.Network, Failure: &proxy.Failure{Stage: proxy.Connecting, Err: io.EOF}}
	summary.Add(failure)
	summary.Add(failure)
	run := RunInfo{Failed: true, Limitations: []launcher.Limitation{{Message: "first"}, {Message: "second"}}}
	clitest.ExpectContains(t, captureSummary(t, &summary, run), "EOF, 2 times", "note: first", "note: second")
	run.Failed = false
	if output := captureSummary(t, &summary, run); output != "" {
		t.Errorf("output %q, expected none", output)
	}
}
