package supervisor

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/sessiond"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/agent"
)

// streams are a command's standard streams, and where sluice's messages about it go.
type streams struct {
	stdin                    io.Reader
	stdout, stderr, messages io.Writer
}

// process is a started command.
type process struct {
	signal func(syscall.Signal)
	// wait returns the exit status.
	wait func() int
}

// startProcess reports a failure to start like any other exit. Without Args, it starts the session's shell.
// The command ends when ctx is done.
func (s *supervisor) startProcess(ctx context.Context, command cloud.Command, files streams) process {
	reporter := &serialReporter{Reporter: s.NewReporter(files.messages)}
	session, err := s.getSession()
	var started process
	switch {
	case err != nil:
	case len(command.Args) > 0 && command.Args[0] == "sluice":
		started, err = s.startSluice(ctx, session.Policy(), command, files)
	default:
		started, err = s.startConfined(ctx, session, command, files, reporter)
	}
	if err != nil {
		status := reporter.ReportExit(err, sessiond.Outcome{})
		return process{signal: func(syscall.Signal) {}, wait: func() int { return status }}
	}
	return started
}

func findSluice() string {
	executable, _ := os.Executable() // the start of a command then fails
	return filepath.Join(filepath.Dir(executable), "sluice")
}

func (s *supervisor) startConfined(
	ctx context.Context, session *launcher.Session, command cloud.Command, files streams, reporter sessiond.Reporter,
) (process, error) {
	state := readShellState(session)
	args := command.Args
	if len(args) == 0 {
		args = []string{launcher.ShellArgs("")[0], "-i"}
		state.variables = slices.Concat(state.variables, state.listShellVariables(s.Spec.Name, findSluice()))
	}
	cmd := session.Command(ctx, args[0], args[1:]...)
	cmd.Dir = state.directory
	cmd.Env = s.buildEnvironment(session.Policy(), command, nil)
	cmd.CallerEnv.Current = state.variables
	cmd.Interactive = len(command.Args) == 0
	cmd.OwnsTerminal = command.Terminal != ""
	cmd.Stdin = files.stdin
	cmd.Stdout = files.stdout
	cmd.Stderr = files.stderr
	cmd.Config.OnEvent = reporter.ReportEvent
	cmd.Config.OnNotice = reporter.ReportNotice
	err := cmd.Start()
	return process{
		signal: func(signal syscall.Signal) { _ = cmd.Signal(signal) }, // it may have exited
		wait: func() int {
			err := cmd.Wait()
			if exitErr, ok := errors.AsType[*launcher.ExitError](err); ok && ctx.Err() != nil {
				err = exitErr // the cancellation is not the command's error
			}
			limitations := slices.DeleteFunc(cmd.Limitations(), func(limitation launcher.Limitation) bool {
				return slices.Contains(s.ExpectedLimitations, limitation.Code)
			})
			return reporter.ReportExit(err, sessiond.Outcome{Limitations: limitations})
		},
	}, err
}

// policyCommands are the subcommands of sluice that take --settings.
var policyCommands = []string{"agent", "learn", "policy", "run", "shell", "why"}

// startSluice runs sluice itself outside the session's sandbox, where it could not open its own.
func (s *supervisor) startSluice(
	ctx context.Context, current *policy.Policy, command cloud.Command, files streams,
) (process, error) {
	args := slices.Clone(command.Args[1:])
	var agentVariables []string
	if name := cloud.FindAgentName(command.Args); name != "" {
		if profile, err := agent.Load(current.Host, name); err == nil { // otherwise sluice reports the error
			agentVariables = slices.Concat(slices.Collect(maps.Keys(profile.Keys)), profile.Endpoints)
		}
	}
	if !s.OwnsHome && len(args) > 0 && slices.Contains(policyCommands, args[0]) {
		args = slices.Insert(args, 1, "--settings="+s.getSettingsPath())
	}
	cmd := exec.CommandContext(ctx, findSluice(), args...)
	cmd.Dir = s.Root // it decides what is granted, so it is not the shell's
	cmd.Env = s.buildEnvironment(current, command, agentVariables)
	cmd.Stdin = files.stdin
	cmd.Stdout = files.stdout
	cmd.Stderr = files.stderr
	cmd.SysProcAttr = newSessionAttributes(command.Terminal != "")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 2 * launcher.KillDelay
	err := cmd.Start()
	return process{
		signal: func(signal syscall.Signal) { _ = cmd.Process.Signal(signal) }, // it may have exited
		wait: func() int {
			_ = cmd.Wait() // the status has the result
			status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
			if status.Signaled() {
				return signalStatusOffset + int(status.Signal())
			}
			return status.ExitStatus()
		},
	}, err
}

const signalStatusOffset = 128

// serialReporter makes concurrent calls one at a time.
type serialReporter struct {
	mu sync.Mutex
	sessiond.Reporter
}

func (r *serialReporter) ReportEvent(e launcher.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Reporter.ReportEvent(e)
}

func (r *serialReporter) ReportNotice(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Reporter.ReportNotice(text)
}
