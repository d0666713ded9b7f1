package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy/textutil"
)

// exitConflict is the status of an undo that has kept some paths.
const exitConflict = 1

func newUndoCommand() *cobra.Command {
	var out report.Printer
	var options launcher.UndoOptions
	c := &cobra.Command{
		Use:     "undo [RUN] [-- PATH...]",
		Short:   "Restore what a run changed; by default the last one that changed a file",
		Example: "  sluice undo\n  sluice undo 5..7 --dry-run\n  sluice undo 7 -- .env",
		RunE: func(c *cobra.Command, args []string) error {
			history, selection, err := openSelection(c, args)
			if err != nil {
				return err
			}
			if report.IsTerminal(os.Stderr) {
				options.Terminal = os.Stderr
			}
			result, err := history.Undo(c.Context(), selection, options)
			if err != nil {
				return err
			}
			err = out.Print(result, func() { out.PrintUndo(result, options.DryRun) })
			if err != nil || len(result.Conflicts) == 0 {
				return err
			}
			canForce := false
			for _, conflict := range result.Conflicts {
				canForce = canForce || !conflict.IsUnchecked
			}
			if canForce && !options.Force {
				report.PrintHint("to overwrite the paths that were kept: sluice undo --force " + result.Runs.FormatRuns() +
					formatPathArguments(result.Runs.Paths))
			}
			return newExitError(exitConflict)
		},
	}
	c.Flags().BoolVar(&options.DryRun, "dry-run", false, "only list what would change")
	c.Flags().BoolVar(&options.Force, "force", false, "also overwrite the paths that were changed after the run")
	cliflags.AddJSONFlag(c, &out)
	return c
}

func formatPathArguments(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	return " -- " + textutil.QuoteWords(paths...)
}
