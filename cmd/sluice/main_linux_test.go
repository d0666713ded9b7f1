package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/cmd/internal/clitest"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/cmd/internal/version"
)

func TestMain(m *testing.M) {
	// `run --session` starts this executable as the session daemon.
	if slices.Equal(os.Args[1:], serveArgs) {
		main()
	}
	os.Exit(m.Run())
}

// runSluice runs a subcommand in this process, checks its exit status, and returns stdout followed by stderr.
func runSluice(t *testing.T, expectedStatus int, args ...string) string {
	t.Helper()
	var status int
	var stderr string
	stdout := clitest.CaptureStream(t, &os.Stdout, func() {
		stderr = clitest.CaptureStream(t, &os.Stderr, func() { status = executeCommand(t.Context(), args) })
	})
	if status != expectedStatus {
		t.Errorf("sluice %q: status %d, expected %d; output:\n%s%s", args, status, expectedStatus, stdout, stderr)
	}
	return stdout + stderr
}

// expectOutput runs commandLine, which is split at spaces, and checks its exit status and output.
func expectOutput(t *testing.T, commandLine string, expectedStatus int, expected ...string) {
	t.Helper()
	clitest.ExpectContains(t, runSluice(t, expectedStatus, strings.Fields(commandLine)...), expected...)
}

func TestRunBuildsOnlyItsOwnCommand(t *testing.T) {
	if count := len(newRootCommand([]string{"run", "true"}).Commands()); count != 1 {
		t.Errorf("%d subcommands were built, expected 1", count)
	}
}

func TestExitStatusZeroIsNotAnError(t *testing.T) {
	if err := newExitError(0); err != nil {
		t.Errorf("newExitError(0) = %v, expected nil", err)
	}
	if err := newExitError(3); err == nil || err.Error() != "exit status 3" {
		t.Errorf("newExitError(3) = %v, expected exit status 3", err)
	}
}

func TestVersionPrintsNumber(t *testing.T) {
	expectOutput(t, "version", 0, "sluice "+version.Number)
}

func TestInvalidArgumentsAreRejected(t *testing.T) {
	clitest.CreateProject(t)
	for commandLine, expected := range map[string]string{
		"run":                        "expected a command after --",
		"run -c a b":                 "-c takes one argument",
		"run --timeout -1 true":      "expected a duration",
		"run --as editor true":       "expected mcp or lsp",
		"run --unknown":              "hint: see sluice run --help",
		"run --events . true":        "is a symlink or a directory",
		"why delete a":               "expected read, write, connect or request",
		"why read a b":               "expected one path or host",
		"enable extra":               `unexpected "extra"`,
		"config get unknownKey":      "unknownKey",
		"proxy --listen 0.0.0.0:0":   "needs a credential",
		"proxy --listen localhost":   "expected ADDRESS:PORT",
		"review missing":             "is quarantined",
		"mcp --settings absent.json": "absent.json",
	} {
		expectOutput(t, commandLine, report.ExitNotStarted, expected)
	}
}
