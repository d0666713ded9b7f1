package main

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/fsguard/checkpoint"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

func newHistoryCommand() *cobra.Command {
	var out report.Printer
	var runCount uint16
	var shouldClear bool
	c := &cobra.Command{
		Use: "history", Short: "List this project's runs, and how many files each changed", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			history, _, err := openHistory()
			if err != nil {
				return err
			}
			if shouldClear {
				return history.Clear(c.Context())
			}
			runs, err := history.ListRuns(c.Context(), int(runCount))
			if err != nil {
				return err
			}
			return out.Print(append([]launcher.RunSummary{}, runs...), func() {
				if len(runs) == 0 {
					report.PrintNotice("no run has been recorded in this project")
				} else {
					out.PrintRuns(runs)
				}
			})
		},
	}
	c.Flags().Uint16VarP(&runCount, "number", "n", 20, "list the last `COUNT` runs, or all with 0")
	c.Flags().BoolVar(&shouldClear, "clear", false, "delete all of this project's checkpoints")
	cliflags.AddJSONFlag(c, &out)
	return c
}

// openHistory returns the history of the current project, whose files stay open until the program exits.
func openHistory() (*launcher.History, *hostenv.Host, error) {
	host, err := hostenv.New("", nil)
	if err != nil {
		return nil, nil, err
	}
	if isInsideSandbox(host) {
		return nil, nil, &textutil.HintError{
			Err:  errors.New("checkpoints cannot be read or restored from inside a sandbox"),
			Hint: "ask the user to run this command outside",
		}
	}
	history, err := launcher.OpenHistory(launcher.Config{OnNotice: report.PrintNotice})
	return history, host, err
}

// openSelection opens the history, and parses the arguments [RUN] [-- PATH...] of c.
func openSelection(c *cobra.Command, args []string) (*launcher.History, launcher.RunSelection, error) {
	runArgs := args
	if dashIndex := c.ArgsLenAtDash(); dashIndex >= 0 {
		runArgs = args[:dashIndex]
	}
	selection, err := checkpoint.ParseRuns(strings.Join(runArgs, " "))
	if err != nil {
		return nil, selection, &textutil.HintError{Err: err, Hint: "put paths after --"}
	}
	history, host, err := openHistory()
	if err != nil {
		return nil, selection, err
	}
	for _, path := range args[len(runArgs):] {
		selection.Paths = append(selection.Paths, resolveParent(host, path))
	}
	return history, selection, nil
}

// resolveParent makes path absolute. It does not resolve the last element, which may be a symlink that has changed.
func resolveParent(host *hostenv.Host, path string) string {
	absolute := filepath.Clean(host.Abs(path, host.Dir))
	return filepath.Join(pathutil.Resolve(filepath.Dir(absolute)).Path, filepath.Base(absolute))
}
