package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/cmd/internal/suggest"
	"github.com/sluice/sluice/launcher/sessiond"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/textutil"
)

// learnCommand holds the flags of `sluice learn`.
type learnCommand struct {
	runner  runner
	script  string
	project bool
	out     report.Printer
}

func newLearnCommand() *cobra.Command {
	learn := learnCommand{runner: runner{trace: true, quiet: true}}
	c := &cobra.Command{
		Use:   "learn [flags] -- CMD [ARG...]",
		Short: "Run a command and print the settings that allow what it was denied",
		RunE:  learn.run,
	}
	cliflags.AddScriptFlag(c, &learn.script)
	c.Flags().BoolVar(&learn.project, "project", false, "offer to save in the project's "+policy.ProjectFile)
	cliflags.AddJSONFlag(c, &learn.out)
	cliflags.AddPolicyFlags(c.Flags(), &learn.runner.config.Options)
	return c
}

func (l *learnCommand) run(c *cobra.Command, args []string) error {
	args, err := cliflags.RequireCommandLine(c, l.script, args)
	if err != nil {
		return err
	}
	result := l.runner.runOnce(args, sessiond.BypassNone, nil)
	if result.status == report.ExitNotStarted {
		return newExitError(result.status)
	}
	suggestion := suggest.CoverDenials(result.policy, result.summary.Denials())
	if err := l.out.Print(suggestion, func() { printSuggestion(&l.out, suggestion) }); err != nil {
		return err
	}
	scope := selectScope(l.project)
	canSave := len(suggestion.Changes) > 0 && !l.out.JSON
	if canSave && l.runner.terminal.Confirm("Save these in "+result.policy.Source(scope).Name+"?") {
		if err := saveEdits(result.policy, scope, suggestion.Changes.Edits()); err != nil {
			return err
		}
	}
	return newExitError(result.status)
}

func printSuggestion(out *report.Printer, suggestion suggest.Suggestion) {
	if len(suggestion.Changes) == 0 {
		out.PrintHeading("No settings to add.")
	} else {
		out.PrintHeading("These settings cover what was refused:")
	}
	for _, edit := range suggestion.Changes.Edits() {
		out.PrintRow("sluice config " + textutil.QuoteWords(string(edit.Op), edit.Key.ShortName(), edit.Value))
	}
	if len(suggestion.Omitted) > 0 {
		out.PrintHeading("Left out:")
	}
	for _, explanation := range suggestion.Omitted {
		out.PrintRow(explanation)
	}
}
