package main

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/cmd/internal/clitest"
	"github.com/sluice/sluice/cmd/internal/doctor"
	"github.com/sluice/sluice/cmd/internal/prompt"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/sessiond"
	"github.com/sluice/sluice/policy/settings"
)

func TestRunMapsExitStatuses(t *testing.T) {
	clitest.CreateProject(t)
	clitest.WriteFile(t, "data", "")
	output := runSluice(t, 7, "run", "-c", "echo hello; exit 7")
	if !strings.HasPrefix(output, "hello\n") || strings.Contains(output, "exit status") {
		t.Errorf("output %q, expected the command's output and no error message", output)
	}
	expectOutput(t, "run ./absent", report.ExitNotFound, "absent")
	expectOutput(t, "run ./data", report.ExitNotExecutable, "data")
	expectOutput(t, "run --timeout 0.2 sleep 60", report.ExitTimeout, "timed out after 200ms")
	t.Setenv("SHELL", "/bin/true")
	expectOutput(t, "shell", 0)
}

func TestDenialReachesSummaryEventsAndLog(t *testing.T) {
	home, _ := clitest.CreateProject(t)
	path := home + "/data/file"
	clitest.WriteFile(t, path, "content")
	expectOutput(t, "run --ro "+path+" cat "+path, 0, "content")
	expectOutput(t, "run --trace --events events.json cat "+path, 1, "blocked reading "+path, "hint: ")
	events, _ := os.ReadFile("events.json")
	clitest.ExpectContains(t, string(events), `"path":"`+path+`"`)
	expectOutput(t, "log --denied --last", 0, "denied", "read "+path)
	expectOutput(t, "log --json", 0, `"kind":"file"`)
}

func TestLearnSuggestsGrant(t *testing.T) {
	home, _ := clitest.CreateProject(t)
	clitest.WriteFile(t, home+"/data/file", "")
	expectOutput(t, "learn cat "+home+"/data/file", 1, "sluice config add readonlyPaths")
	expectOutput(t, "learn true", 0, "No settings to add.")
}

func TestNamedSessionLifecycle(t *testing.T) {
	clitest.CreateProject(t)
	output := runSluice(t, 3, "run", "--session", "build", "--session-idle", "30", "-c", "echo joined; exit 3")
	if !strings.HasPrefix(output, "joined\n") || strings.Contains(output, "exit status") {
		t.Errorf("output %q, expected the command's output and no error message", output)
	}
	expectOutput(t, "session list", 0, "build", "sandboxed")
	expectOutput(t, "status", 0, "Sessions", "build")
	expectOutput(t, "enable --session", 0)
	expectOutput(t, "session stop build", 0)
	expectOutput(t, "session stop absent", report.ExitNotStarted)
}

func TestReviewAppliesAndDiscards(t *testing.T) {
	clitest.CreateProject(t)
	expectOutput(t, "review", 0, "no change is quarantined")
	runSluice(t, 0, "run", "-c", "mkdir .vscode; echo task >.vscode/tasks.json; echo server >.mcp.json")
	expectOutput(t, "review", 0, "+task", "+server")
	expectOutput(t, "review --apply .vscode", 0, "applied", "tasks.json")
	expectOutput(t, "review --discard", 0, "discarded", ".mcp.json")
	if data, err := os.ReadFile(".vscode/tasks.json"); string(data) != "task\n" {
		t.Errorf("the applied file has %q (%v), expected the change", data, err)
	}
	if _, err := os.Stat(".mcp.json"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("stat of the discarded file: %v, expected ErrNotExist", err)
	}
}

func TestRetryIsOfferedOnlyAfterFailureWithDenials(t *testing.T) {
	r := runner{terminal: new(prompt.Terminal)}
	for status, expected := range map[int]bool{0: false, 1: true, report.ExitTimeout: false, report.ExitNotStarted: false} {
		result := &runResult{status: status, outcome: sessiond.Outcome{MayBypass: true}}
		if r.canOfferRetry(result) {
			t.Errorf("status %d: a retry is offered, expected none without denials", status)
		}
		result.summary.Add(launcher.Event{Kind: launcher.File, Path: "/data"})
		if actual := r.canOfferRetry(result); actual != expected {
			t.Errorf("status %d: canOfferRetry = %t, expected %t", status, actual, expected)
		}
	}
}

func TestRetryPromptWithoutTerminalKeepsResult(t *testing.T) {
	var r runner
	if choice := r.promptForRetry(settings.Fix{{Key: settings.ReadOnlyPaths, Value: "/data"}}); choice != "" {
		t.Errorf("choice %q, expected none", choice)
	}
}

func TestDoctorChecksSettings(t *testing.T) {
	home, _ := clitest.CreateProject(t)
	expectOutput(t, "doctor", 0, "ok: settings", ": sandbox: ", ": helpers: ", "ok: upstream: there is none")
	clitest.WriteFile(t, home+"/.config/sluice/settings.json", "{invalid")
	expectOutput(t, "doctor", 1, "broken: settings")
}

func TestDoctorReportsEveryLimitation(t *testing.T) {
	actual := convertLimitations([]launcher.Limitation{{Message: "a", Fix: "install a"}, {Message: "b"}}, "")
	expected := []doctor.Result{
		{Health: doctor.Limited, Detail: "a", Fix: "install a"},
		{Health: doctor.Limited, Detail: "b"},
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("results %v, expected %v", actual, expected)
	}
}
