package main

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"syscall"
	"time"

	"github.com/sluice/sluice/cmd/internal/prompt"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/sessiond"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

// runner runs a command for the subcommands run, shell and learn.
type runner struct {
	config      launcher.Config
	timeout     time.Duration
	quiet       bool
	interactive bool
	trace       bool
	eventsPath  string
	session     sessiond.Spec
	role        launcher.Role
	// environment replaces that of this process, unless it is nil.
	environment []string

	eventsFile *os.File
	extraFiles map[int]*os.File
	terminal   *prompt.Terminal
}

// runResult is the result of one run of the command.
type runResult struct {
	outcome  sessiond.Outcome
	policy   *policy.Policy // nil in a named session
	summary  report.Summary
	status   int
	signaled bool
}

// runOnce runs args with the additional access in grant, and prints errors and the summary.
func (r *runner) runOnce(args []string, bypass sessiond.Bypass, grant settings.Fix) *runResult {
	if r.extraFiles == nil {
		r.extraFiles = findReferencedDescriptors(args)
		r.terminal = prompt.OpenTerminal(os.Stdin, os.Stderr)
	}
	result := new(runResult)
	r.config.OnNotice = report.PrintNotice
	r.config.OnEvent = func(e launcher.Event) {
		result.summary.Add(e)
		if r.eventsFile != nil {
			_ = json.NewEncoder(r.eventsFile).Encode(e) // one write; a closed pipe must not stop the command
		}
	}
	var err error
	if r.session.Name == "" {
		r.config.Options = r.config.With(grant)
		err = r.runStandalone(result, args, bypass != sessiond.BypassNone)
	} else {
		result.outcome, err = r.runInSession(args, bypass, grant)
	}
	catchSIGPIPE()
	result.status = r.reportExit(err)
	if !r.quiet && result.status != report.ExitNotStarted {
		result.summary.Print(report.RunInfo{
			Limitations:      result.outcome.Limitations,
			ProjectUntrusted: result.outcome.Untrusted,
			Traced:           r.trace,
			Failed:           result.status != 0,
		})
	}
	if exitErr, ok := errors.AsType[*launcher.ExitError](err); ok && exitErr.Signal != 0 {
		result.signaled = true
		if exitErr.Signal == syscall.SIGINT {
			reraiseSIGINT()
		}
	}
	return result
}

func (r *runner) runInSession(args []string, bypass sessiond.Bypass, grant settings.Fix) (sessiond.Outcome, error) {
	files := map[int]*os.File{0: os.Stdin, 1: os.Stdout, 2: os.Stderr}
	maps.Copy(files, r.extraFiles)
	r.session.Options = r.config.Options
	r.session.Options.Protect = nil // it applies to this command, not to the session
	command := sessiond.Command{
		Args: args, Grant: grant, Timeout: r.timeout, Trace: r.trace, Bypass: bypass, Protect: r.config.Protect,
	}
	return sessiond.Run(r.session, serveArgs, command, files, r.config)
}

func (r *runner) runStandalone(result *runResult, args []string, bypass bool) error {
	ctx := context.Background()
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	cmd := launcher.Command(ctx, args[0], args[1:]...)
	cmd.Config = r.config
	cmd.Env = r.environment
	cmd.Foreground = true
	cmd.ExtraFiles = r.extraFiles
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.Interactive = r.interactive
	cmd.Trace = r.trace
	cmd.Bypass = bypass
	cmd.Role = r.role
	// bypass is set only after the user has chosen it at the retry prompt.
	cmd.Config.ApproveBypass = func(context.Context, []string) launcher.Answer { return launcher.Once }
	err := cmd.Run()
	result.policy = cmd.Policy()
	if result.policy != nil {
		result.outcome = sessiond.Outcome{
			Limitations: cmd.Limitations(),
			Untrusted:   result.policy.Untrusted,
			MayBypass:   result.policy.Settings.IsEnabled(settings.AllowBypass),
		}
	}
	return err
}

// reportExit prints err, unless it is only the command's own exit status, and returns the status to exit with.
func (r *runner) reportExit(err error) int {
	if errors.Is(err, context.DeadlineExceeded) {
		report.PrintNoticef("the command timed out after %s", r.timeout)
		return report.ExitTimeout
	}
	if limitError, ok := errors.AsType[*launcher.LimitError](err); ok && r.quiet { // otherwise the summary has it
		report.PrintError(limitError)
	}
	return report.Stderr().PrintExit(err)
}
