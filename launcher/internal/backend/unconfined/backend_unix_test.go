//go:build unix

package unconfined

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/backend/backendtest"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/policy"
)

func loadPolicy(t *testing.T, options policy.Options) *policy.Policy {
	t.Helper()
	p, err := policy.Load(options)
	backendtest.RequireNoError(t, err)
	return p
}

func TestStartSearchesThePathOfTheCommand(t *testing.T) {
	options := backendtest.NewOptions(t)
	options.Environ = []string{options.Environ[0], "PATH=" + options.Dir}
	script := []byte("#!/bin/sh\npwd; exit 3\n")
	backendtest.RequireNoError(t, os.WriteFile(filepath.Join(options.Dir, "tool"), script, 0o700))
	p := loadPolicy(t, options)
	b := New(backendtest.NewConfig(t, p))

	output, status, err := backendtest.RunCommand(t, b, &backend.Spec{Args: []string{"tool"}, Policy: p})
	if output != options.Dir+"\n" || status != 3 || err != nil {
		t.Errorf("got %q, status %d, %v; expected %q and status 3", output, status, err, options.Dir)
	}
	_, _, err = backendtest.RunCommand(t, b, &backend.Spec{Args: []string{"sh"}, Policy: p})
	if execErr, ok := errors.AsType[*backend.ExecError](err); !ok || !execErr.NotFound {
		t.Errorf("got %v for a program outside PATH, expected an ExecError with NotFound", err)
	}
}

// startScript returns once script has written one byte.
func startScript(t *testing.T, b *Backend, spec *backend.Spec, script string) *Process {
	t.Helper()
	reader, writer, err := os.Pipe()
	backendtest.RequireNoError(t, err)
	t.Cleanup(func() { reader.Close() })
	defer writer.Close()
	process, err := b.StartCommand(
		exec.Command("sh", "-c", script),
		spec,
		map[int]*os.File{0: reader, 1: writer, 2: writer},
	)
	backendtest.RequireNoError(t, err)
	_, err = io.ReadFull(reader, make([]byte, 1))
	backendtest.RequireNoError(t, err)
	return process
}

func TestCloseSendsSIGTERMAndThenSIGKILL(t *testing.T) {
	for _, c := range []struct {
		script    string
		killDelay time.Duration
		expected  syscall.Signal
	}{
		{"echo; exec sleep 60", time.Minute, syscall.SIGTERM},
		{`trap "" TERM; echo; exec sleep 60`, 10 * time.Millisecond, syscall.SIGKILL},
	} {
		var terminated []ipc.Process
		b := New(backend.Config{OnTerminated: func(processes []ipc.Process) { terminated = processes }})
		process := startScript(t, b, &backend.Spec{}, c.script)
		statuses := make(chan syscall.WaitStatus)
		go func() {
			status, _ := process.Wait()
			statuses <- status
		}()
		grace := ipc.Grace{IdleTimeout: 100 * time.Millisecond, KillDelay: c.killDelay}
		backendtest.RequireNoError(t, b.Close(t.Context(), grace))
		if status := <-statuses; status.Signal() != c.expected {
			t.Errorf("%s: ended by %v, expected %v", c.script, status.Signal(), c.expected)
		}
		if len(terminated) != 1 || terminated[0].Name == "" || terminated[0].PID != process.cmd.Process.Pid {
			t.Errorf("%s: reported %+v, expected the command with its name", c.script, terminated)
		}
	}
}

func TestForegroundCommandReceivesSignalsOfThisProcess(t *testing.T) {
	process := startScript(t, New(backend.Config{}), &backend.Spec{Foreground: true}, "echo; exec sleep 60")
	backendtest.RequireNoError(t, syscall.Kill(os.Getpid(), syscall.SIGUSR1))
	status, err := process.Wait()
	if status.Signal() != syscall.SIGUSR1 || err != nil {
		t.Errorf("got signal %v and error %v, expected SIGUSR1", status.Signal(), err)
	}
}
