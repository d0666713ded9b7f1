package report

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/control"
)

func TestPrintSandboxesEscapesUntrustedText(t *testing.T) {
	const untrusted = "a\x1b[2J\r\n\u009bb"
	var output strings.Builder
	out := Printer{Output: &output}
	statuses := []control.Status{{
		Identity:  control.Identity{Name: untrusted, Project: untrusted},
		Sandboxed: true,
		Commands:  []control.Command{{Programs: untrusted}},
		Processes: []control.ProcessGroup{{Name: untrusted}},
		Denials:   []launcher.Event{{Kind: launcher.File, Path: untrusted}},
	}}
	err := out.Print(statuses, func() { out.PrintSandboxes(statuses, time.Now()) })
	text := output.String()
	if err != nil || strings.ContainsAny(text, "\x1b\r\u009b") || strings.Count(text, "\n") != 4 {
		t.Errorf("output %q (%v), expected 4 lines without control characters", text, err)
	}
}

func TestFormatScreenDoesNotScroll(t *testing.T) {
	screen := FormatScreen(strings.Repeat("line\n", 10), 5)
	if strings.Count(screen, "\n") != 4 || !strings.Contains(screen, "and 7 more lines") {
		t.Errorf("screen = %q, expected 3 lines and the count of the rest", screen)
	}
}
