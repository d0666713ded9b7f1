package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/sessiond"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

func newRunCommand() *cobra.Command {
	var r runner
	var script string
	c := &cobra.Command{
		Use:     "run [flags] -- CMD [ARG...]",
		Short:   "Run a command in the sandbox",
		Example: "  sluice run -- curl https://example.com\n  sluice run --no-internet -c 'make test'",
		RunE: func(c *cobra.Command, args []string) error {
			args, err := cliflags.RequireCommandLine(c, script, args)
			if err != nil {
				return err
			}
			return r.runWithRetries(args)
		},
	}
	flags := c.Flags()
	cliflags.AddScriptFlag(c, &script)
	flags.Func("timeout", "end the command after `DURATION`, such as 90s or 10m", cliflags.NewDurationSetter(&r.timeout))
	flags.BoolVar(&r.trace, "trace", false, "report every denied file access")
	flags.StringVar(&r.eventsPath, "events", "", "write the run's decisions to `FILE`, as JSON lines")
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "do not summarize denials after the run")
	flags.Func(
		"session",
		"start or join the session `NAME`, whose commands share a network and outlive each other",
		r.setSessionName,
	)
	flags.Func(
		"session-idle",
		"end a session that this starts after `DURATION` without a command (default 30m)",
		cliflags.NewDurationSetter(&r.session.Idle),
	)
	flags.Func("as", "run a server of this `KIND`, mcp or lsp, which the settings may exempt", r.setRole)
	c.MarkFlagsMutuallyExclusive("as", "session")
	cliflags.AddPolicyFlags(flags, &r.config.Options)
	return c
}

func (r *runner) setSessionName(name string) error {
	r.session.Name = name
	return sessiond.CheckName(name)
}

func (r *runner) setRole(kind string) error {
	switch kind {
	case "mcp":
		r.role = launcher.MCPServer
	case "lsp":
		r.role = launcher.LSPServer
	default:
		return errors.New("expected mcp or lsp")
	}
	return nil
}

// The answers to the retry prompt. Any other answer keeps the result.
const (
	choiceRetryWithFix  = "r"
	choiceBypassOnce    = "o"
	choiceBypassSession = "s"
)

// runWithRetries runs args and, while it fails with denials, lets the user retry it with more access.
func (r *runner) runWithRetries(args []string) error {
	if r.eventsPath != "" {
		if err := r.openEventsFile(); err != nil {
			return fmt.Errorf("--events: %w", err)
		}
	}
	r.printAgentHint(args)
	result := r.runOnce(args, sessiond.BypassNone, nil)
	for r.canOfferRetry(result) {
		fix := result.summary.MergeFixes()
		switch r.promptForRetry(fix) {
		case choiceRetryWithFix:
			result = r.runOnce(args, sessiond.BypassNone, fix)
		case choiceBypassOnce:
			return newExitError(r.runOnce(args, sessiond.BypassOnce, nil).status)
		case choiceBypassSession:
			return newExitError(r.runOnce(args, sessiond.BypassForSession, nil).status)
		default:
			return newExitError(result.status)
		}
	}
	return newExitError(result.status)
}

func (r *runner) canOfferRetry(result *runResult) bool {
	failed := result.status != 0 && result.status != report.ExitNotStarted && result.status != report.ExitTimeout &&
		!result.signaled
	canPrompt := r.terminal != nil && !r.quiet && !r.interactive && r.role == ""
	return failed && canPrompt && result.outcome.MayBypass && len(result.summary.Denials()) > 0
}

// promptForRetry returns the user's choice, or "" if the answer is not one of those offered.
func (r *runner) promptForRetry(fix settings.Fix) string {
	var choices []string
	question := ""
	addChoice := func(choice, description string) {
		choices = append(choices, choice)
		question += "[" + choice + "] " + description + ", "
	}
	if len(fix) > 0 {
		addChoice(choiceRetryWithFix, "retry with "+textutil.QuoteWords(fix.Flags()...))
	}
	addChoice(choiceBypassOnce, "run once outside the sandbox")
	if r.session.Name != "" {
		addChoice(choiceBypassSession, "off for the rest of this session")
		// The session's other processes are still running, and must not use the terminal during the prompt.
		host, err := hostenv.New("", nil)
		if err != nil {
			return ""
		}
		pause, err := sessiond.SendRequest(host, r.session.Name, sessiond.OpPause, report.PrintNotice)
		if err != nil {
			return ""
		}
		defer pause.Close()
	}
	answer := r.terminal.Ask(question + "[K] keep this result: ")
	if !slices.Contains(choices, answer) {
		return ""
	}
	return answer
}

func (r *runner) openEventsFile() error {
	file, createdPath, err := openOutputFile(r.config.Options, r.eventsPath)
	r.eventsFile = file
	if createdPath != "" {
		r.config.Protect = append(r.config.Protect, createdPath)
	}
	return err
}
