package report

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/cmd/internal/clitest"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
	"github.com/sluice/sluice/proxy"
)

func TestPrinterAlignsAndEscapes(t *testing.T) {
	var output strings.Builder
	out := Printer{Output: &output}
	err := out.Print(nil, func() {
		out.PrintHeading("First")
		out.PrintRow("a", "b")
		out.PrintRow("longer", "c")
		out.PrintNotes(nil)
		out.PrintNotes([]string{"\x1b[2J"})
		out.PrintDiff("+\tverbatim\x1b\n")
	})
	expected := "First\n  a       b\n  longer  c\n\nNotes\n  " + textutil.Printable("\x1b[2J") + "\n+\tverbatim\x1b\n"
	if err != nil || output.String() != expected {
		t.Errorf("output %q (%v), expected %q", output.String(), err, expected)
	}
}

func TestPrinterEncodesJSON(t *testing.T) {
	var output strings.Builder
	out := Printer{JSON: true, Output: &output}
	err := out.Print([]string{"<a>"}, func() { t.Error("printText was called, expected only JSON") })
	if expected := "[\n  \"<a>\"\n]\n"; err != nil || output.String() != expected {
		t.Errorf("output %q (%v), expected %q", output.String(), err, expected)
	}
}

func TestPrintErrorPutsHintOnSeparateLines(t *testing.T) {
	actual := clitest.CaptureStream(t, &os.Stderr, func() {
		PrintError(&textutil.HintError{Err: errors.New("first\n\tsecond"), Hint: "run:\ncommand"})
	})
	if expected := "sluice: first second\nhint: run:\n  command\n"; actual != expected {
		t.Errorf("output %q, expected %q", actual, expected)
	}
}

func TestFormatLogLine(t *testing.T) {
	destination, _ := netrule.NewDestination(netrule.TCP, "a.test", 443)
	allowed := settings.Verdict{Allowed: true}
	for _, testCase := range []struct {
		event    launcher.Event
		expected []string
	}{
		{launcher.Event{Kind: launcher.File, Path: "/data"}, []string{"denied   write /data"}},
		{launcher.Event{Kind: launcher.Unsandboxed, Verdict: allowed}, []string{"outside"}},
		{launcher.Event{Failure: &proxy.Failure{Err: io.EOF}}, []string{"failed   EOF"}},
		{launcher.Event{Destination: destination, Credential: "TOKEN"}, []string{"a.test:443", "without TOKEN"}},
		{
			launcher.Event{Verdict: allowed, Credential: "TOKEN", Via: "proxy", Sent: 1, Received: 2, Count: 3},
			[]string{"allowed", "with TOKEN  via proxy  sent 1 B, received 2 B  3 times"},
		},
	} {
		clitest.ExpectContains(t, FormatLogLine(io.Discard, testCase.event), testCase.expected...)
	}
}
