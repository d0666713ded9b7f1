package configui

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/sluice/sluice/cmd/internal/clitest"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

// newTestEditor returns an editor of empty user settings that reads keys.
func newTestEditor(t *testing.T, keys string) *editor {
	t.Helper()
	clitest.CreateProject(t)
	p, err := policy.Locate(policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return &editor{policy: p, scope: policy.UserScope, input: bufio.NewReader(strings.NewReader(keys)), output: io.Discard}
}

func runAndReadSettings(t *testing.T, e *editor) *settings.Settings {
	t.Helper()
	if err := e.runEventLoop(); err != nil {
		t.Fatal(err)
	}
	stored, err := e.policy.ReadStored(e.scope)
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

func TestEnterTogglesBooleanAndDeleteResetsIt(t *testing.T) {
	for keys, expected := range map[string]bool{"\r": false, "\r\r": true, "\rd": true, "\x1b[C\x1b[D\x1b[B\x1b[A\rq\r": false} {
		if actual := runAndReadSettings(t, newTestEditor(t, keys)).IsEnabled(settings.Enabled); actual != expected {
			t.Errorf("after %q, enabled is %t, expected %t", keys, actual, expected)
		}
	}
}

func TestPathIsCompletedAddedAndDeleted(t *testing.T) {
	for keys, expectedCount := range map[string]int{"\t\rda\t1\r": 1, "\t\rda\t1\rjd": 0} {
		e := newTestEditor(t, keys)
		clitest.WriteFile(t, "data1/file", "")
		clitest.WriteFile(t, "data2/file", "")
		entries := runAndReadSettings(t, e).List(settings.ReadWritePaths)
		if len(entries) != expectedCount || (expectedCount == 1 && entries[0].Text != "~/project/data1") {
			t.Errorf("after %q, entries are %v, expected %d with ~/project/data1", keys, entries, expectedCount)
		}
	}
}

func TestInvalidValueIsReported(t *testing.T) {
	e := newTestEditor(t, "")
	e.saveEdit(settings.OpAdd, settings.AllowedHosts, "a.test")
	clitest.ExpectContains(t, e.message, "Saved.")
	e.saveEdit(settings.OpAdd, settings.AllowedHosts, "not a host")
	clitest.ExpectContains(t, e.message, "not a host")
}

func TestRunEditorDrawsOnAlternateScreen(t *testing.T) {
	clitest.CreateProject(t)
	controller, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer controller.Close()
	fmt.Fprint(controller, "q\n")
	if err := RunEditor(terminal, terminal, policy.UserScope); err != nil {
		t.Fatal(err)
	}
	terminal.Close()
	screen, _ := io.ReadAll(controller) // it ends with EIO
	clitest.ExpectContains(t, string(screen), enterAlternateScreen, "[General]", "> enabled", leaveAlternateScreen)
}
