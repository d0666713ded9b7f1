package sessiond

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/internal/procattr/inherited"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
)

const serveArgument = "serve-session"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == serveArgument {
		_ = Serve(os.Stdin, os.Stdout, nil) // the client gets the error
		return
	}
	m.Run()
}

// newTestHost moves the test into an empty project with its own home directory.
func newTestHost(t *testing.T) *hostenv.Host {
	t.Helper()
	root := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"} {
		requireNoError(t, os.Mkdir(root+"/"+name, 0o700))
		t.Setenv(name, root+"/"+name)
	}
	t.Chdir(t.TempDir())
	host, err := hostenv.New("", nil)
	requireNoError(t, err)
	return host
}

// serveInProcess runs the daemon on a goroutine. The channel gets the result of Serve.
func serveInProcess(t *testing.T, host *hostenv.Host, spec Spec) <-chan error {
	t.Helper()
	spec.Options.Dir = host.Dir
	attributes, err := inherited.ReadForChildren()
	requireNoError(t, err)
	var stdin bytes.Buffer
	requireNoError(t, gob.NewEncoder(&stdin).Encode(startRequest{Spec: spec, Attributes: attributes}))
	reader, writer := io.Pipe()
	done := make(chan error, 1)
	go func() { done <- Serve(&stdin, writer, nil) }()
	var started reply
	requireNoError(t, gob.NewDecoder(reader).Decode(&started))
	requireNoError(t, decodeError(started.Failure))
	return done
}

func sendOperation(t *testing.T, host *hostenv.Host, op Op) {
	t.Helper()
	conn, err := SendRequest(host, "test", op, func(string) {})
	requireNoError(t, err)
	conn.Close()
}

func startTestSession(t *testing.T) *hostenv.Host {
	t.Helper()
	host := newTestHost(t)
	done := serveInProcess(t, host, Spec{Name: "test"})
	t.Cleanup(func() {
		sendOperation(t, host, OpStop)
		requireNoError(t, <-done)
	})
	return host
}

// runInSession returns the command's combined output.
func runInSession(t *testing.T, options policy.Options, command Command) (string, error) {
	t.Helper()
	stdin, err := os.Open(os.DevNull)
	requireNoError(t, err)
	defer stdin.Close()
	reader, writer, err := os.Pipe()
	requireNoError(t, err)
	defer reader.Close()
	files := map[int]*os.File{0: stdin, 1: writer, 2: writer}
	spec := Spec{Name: "test", Options: options, Idle: time.Minute}
	_, err = Run(spec, []string{serveArgument}, command, files, launcher.Config{})
	writer.Close()
	output, _ := io.ReadAll(reader)
	return string(output), err
}

func newShellCommand(script string) Command { return Command{Args: []string{"sh", "-c", script}} }

func TestRunStartsDaemonAndReturnsExitStatus(t *testing.T) {
	host := newTestHost(t)
	output, err := runInSession(t, policy.Options{}, newShellCommand("echo $SLUICE_SANDBOX; exit 3"))
	defer sendOperation(t, host, OpStop)
	if exitError, ok := errors.AsType[*launcher.ExitError](err); !ok || exitError.Code != 3 || output != "1\n" {
		t.Errorf("Run = %q, %v; expected 1 and exit status 3", output, err)
	}
	if statuses := List(host); len(statuses) != 1 || statuses[0].Root != host.Dir || !statuses[0].Sandboxed {
		t.Errorf("List = %+v, expected one sandboxed session in %s", statuses, host.Dir)
	}
}

func TestInvalidRequestsKeepSessionUsable(t *testing.T) {
	host := startTestSession(t)
	if _, err := runInSession(t, policy.Options{}, Command{}); err == nil || !strings.Contains(err.Error(), "Args") {
		t.Errorf("Run without Args = %v, expected an error about Args", err)
	}
	if _, err := runInSession(t, policy.Options{Deny: []string{"x"}}, newShellCommand("true")); err == nil {
		t.Error("Run with other policy flags succeeded, expected an error")
	}
	if _, err := SendRequest(host, "test", 99, nil); err == nil {
		t.Error("an unknown operation succeeded, expected an error")
	}
	if _, err := SendRequest(host, "other", OpStop, nil); !errors.Is(err, ErrNoSession) {
		t.Errorf("SendRequest to another name = %v, expected ErrNoSession", err)
	}
	sendOperation(t, host, OpPause)
	if output, err := runInSession(t, policy.Options{}, newShellCommand("echo ok")); err != nil || output != "ok\n" {
		t.Errorf("Run = %q, %v; expected ok", output, err)
	}
}

func TestCommandTimeout(t *testing.T) {
	startTestSession(t)
	command := newShellCommand("exec sleep 60")
	command.Timeout = 200 * time.Millisecond
	if _, err := runInSession(t, policy.Options{}, command); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Run = %v, expected DeadlineExceeded", err)
	}
}

func TestBypassForSessionLastsUntilEnable(t *testing.T) {
	host := startTestSession(t)
	command := newShellCommand("true")
	for _, bypass := range []Bypass{BypassOnce, BypassForSession} {
		command.Bypass = bypass
		_, err := runInSession(t, policy.Options{}, command)
		requireNoError(t, err)
		expected := bypass == BypassOnce
		if actual := List(host)[0].Sandboxed; actual != expected {
			t.Errorf("Sandboxed after bypass %d = %t, expected %t", bypass, actual, expected)
		}
	}
	sendOperation(t, host, OpEnable)
	if !List(host)[0].Sandboxed {
		t.Error("Sandboxed after OpEnable = false, expected true")
	}
}

func TestSecondDaemonForSameNameExits(t *testing.T) {
	host := startTestSession(t)
	requireNoError(t, <-serveInProcess(t, host, Spec{Name: "test"}))
	if statuses := List(host); len(statuses) != 1 {
		t.Errorf("List = %+v, expected the first session", statuses)
	}
}

func TestIdleSessionEnds(t *testing.T) {
	host := newTestHost(t)
	requireNoError(t, <-serveInProcess(t, host, Spec{Name: "test", Idle: time.Millisecond}))
	if statuses := List(host); len(statuses) != 0 {
		t.Errorf("List = %+v, expected no session", statuses)
	}
}
