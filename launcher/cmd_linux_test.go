package launcher

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sluice/sluice/launcher/internal/backend/backendtest"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

func requireErrorIs(t *testing.T, operation string, err, expected error) {
	t.Helper()
	if !errors.Is(err, expected) {
		t.Errorf("%s returned %v, expected %v", operation, err, expected)
	}
}

func TestCmdChecksItsState(t *testing.T) {
	session, _ := openTestSession(t, Config{})
	cmd := session.Command(t.Context(), "sleep", "60")
	cmd.Stdout = &bytes.Buffer{}
	requireErrorIs(t, "Signal before Start", cmd.Signal(syscall.SIGTERM), errNotStarted)
	requireErrorIs(t, "Wait before Start", cmd.Wait(), errNotStarted)
	_, err := cmd.Output()
	requireErrorIs(t, "Output with Stdout", err, errStdoutSet)
	requireNoError(t, cmd.Start())
	requireErrorIs(t, "second Start", cmd.Start(), errAlreadyStarted)
	requireNoError(t, cmd.Signal(syscall.SIGTERM))
	err = cmd.Wait()
	if exitErr, ok := errors.AsType[*ExitError](err); !ok || exitErr.Code != 143 || err.Error() != "signal: terminated" {
		t.Errorf("Wait returned %v, expected an ExitError with code 143", err)
	}
	requireErrorIs(t, "second Wait", cmd.Wait(), errAlreadyWaited)
	requireErrorIs(t, "Signal after Wait", cmd.Signal(syscall.SIGTERM), os.ErrProcessDone)
}

func TestInvalidCommandLeavesSessionUsable(t *testing.T) {
	session, _ := openTestSession(t, Config{})
	for name, modify := range map[string]func(*Cmd){
		"no arguments":        func(c *Cmd) { c.Args = nil },
		"negative descriptor": func(c *Cmd) { c.ExtraFiles = map[int]*os.File{-1: os.Stdin} },
		"nil file":            func(c *Cmd) { c.ExtraFiles = map[int]*os.File{3: nil} },
		"missing program":     func(c *Cmd) { c.Args = []string{"no-such-program"} },
	} {
		cmd := session.Command(t.Context(), "true")
		modify(cmd)
		if cmd.Start() == nil {
			t.Errorf("%s: Start succeeded, expected an error", name)
		}
		requireErrorIs(t, name+": Wait", cmd.Wait(), errNotStarted)
	}
	requireNoError(t, session.Command(t.Context(), ShellArgs(":")[0], ShellArgs(":")[1:]...).Run())
	requireNoError(t, session.Close())
	requireErrorIs(t, "Run after Close", session.Command(t.Context(), "true").Run(), ErrClosed)
}

func TestCanceledContextTerminatesCommand(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cmd := Command(ctx, "sleep", "60")
	cmd.Config.Options = backendtest.NewOptions(t)
	requireNoError(t, cmd.Start())
	cancel()
	requireErrorIs(t, "Wait", cmd.Wait(), context.Canceled)
}

func TestCmdPolicyIsThePolicyAtStart(t *testing.T) {
	session, _ := openTestSession(t, Config{})
	before := session.Command(t.Context(), "true")
	requireNoError(t, before.Run())
	requireNoError(t, session.Grant(settings.Fix{{Key: settings.AllowedHosts, Value: "a.example.test"}}))
	after := session.Command(t.Context(), "true")
	requireNoError(t, after.Run())
	countBefore := len(before.Policy().Settings.List(settings.AllowedHosts))
	countAfter := len(after.Policy().Settings.List(settings.AllowedHosts))
	if countBefore != 0 || countAfter != 1 {
		t.Errorf("got %d allowed hosts before Grant and %d after, expected 0 and 1", countBefore, countAfter)
	}
}

func TestDenialsAreAttributedToTheirCommand(t *testing.T) {
	options := policy.Options{Deny: []string{"secret"}, AllowHosts: []string{"a.example.test"}}
	session, projectDir := openTestSession(t, Config{Options: options})
	requireNoError(t, os.WriteFile(filepath.Join(projectDir, "secret"), nil, 0o600))
	bystander := session.Command(t.Context(), "sleep", "60")
	requireNoError(t, bystander.Start())

	_, fileErr := session.ReadFile("secret")
	_, dialErr := session.DialContext(t.Context(), "tcp", "b.example.test:443")
	for _, err := range []error{fileErr, dialErr} {
		if denied, ok := errors.AsType[*DeniedError](err); !ok || denied.Command != "" || denied.CommandID != 0 {
			t.Errorf("got %#v, expected a DeniedError with no command", err)
		}
	}
	reader := session.Command(t.Context(), "cat", "secret")
	if reader.Run() == nil {
		t.Error("cat read a denied file, expected a failure")
	}
	denials := reader.Denials()
	if len(denials) != 1 || denials[0].Command != "cat" || denials[0].CommandID != reader.ID() || reader.ID() != 2 {
		t.Errorf("denials of command %d = %+v, expected one by cat with id 2", reader.ID(), denials)
	}
	requireNoError(t, bystander.Signal(syscall.SIGKILL))
	_ = bystander.Wait()
	if denials := bystander.Denials(); len(denials) != 0 {
		t.Errorf("denials of sleep = %+v, expected none", denials)
	}
}

func TestBypassNeedsApproval(t *testing.T) {
	answer := No
	session, _ := openTestSession(t, Config{ApproveBypass: func(context.Context, []string) Answer { return answer }})
	runWithBypass := func() (string, error) {
		cmd := session.Command(t.Context(), "sh", "-c", "echo -n $SLUICE_SANDBOX")
		cmd.Bypass = true
		output, err := cmd.Output()
		return string(output), err
	}
	_, err := runWithBypass()
	requireErrorIs(t, "a denied bypass", err, ErrNotApproved)
	for _, answer = range []Answer{Once, ForSession} {
		if output, err := runWithBypass(); output != "" || err != nil {
			t.Errorf("answer %d: got %q, %v; expected an unconfined command", answer, output, err)
		}
		if expected := answer == Once; session.Sandboxed() != expected {
			t.Errorf("answer %d: Sandboxed() = %t, expected %t", answer, !expected, expected)
		}
	}
	session.Enable()
	if !session.Sandboxed() {
		t.Error("Sandboxed() = false after Enable, expected true")
	}
}

func TestProtectDeniesWritesUntilReleased(t *testing.T) {
	session, _ := openTestSession(t, Config{})
	requireNoError(t, session.WriteFile("dir/log", []byte("a")))
	release, err := session.Protect("dir/log")
	requireNoError(t, err)
	appendByte := func(old []byte) ([]byte, error) { return append(old, 'b'), nil }
	requireErrorIs(t, "EditFile of a protected file", session.EditFile("dir/log", appendByte), fs.ErrPermission)
	release()
	requireNoError(t, session.EditFile("dir/log", appendByte))
	if content, err := fs.ReadFile(session.FS("dir"), "log"); string(content) != "ab" {
		t.Errorf("content = %q, %v; expected ab", content, err)
	}
	if entries, err := session.ReadDir("dir"); len(entries) != 1 {
		t.Errorf("entries = %v, %v; expected one", entries, err)
	}
}
