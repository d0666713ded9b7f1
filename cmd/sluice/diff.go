package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
)

func newDiffCommand() *cobra.Command {
	var out report.Printer
	var statOnly bool
	c := &cobra.Command{
		Use:     "diff [RUN] [-- PATH...]",
		Short:   "Show what a run changed; by default the last one that changed a file",
		Example: "  sluice diff\n  sluice diff 5..7 --stat\n  sluice diff 7 -- src > change.patch",
		RunE: func(c *cobra.Command, args []string) error {
			history, selection, err := openSelection(c, args)
			if err != nil {
				return err
			}
			isForReader := report.IsTerminal(os.Stdout) && !out.JSON
			options := launcher.DiffOptions{IncludeBinary: !isForReader && !statOnly}
			diff, err := history.ComputeDiff(c.Context(), selection, options)
			if err != nil {
				return err
			}
			if isForReader {
				if pager := startPager(); pager != nil {
					defer pager.Wait()
					out.Output = pager
				}
			}
			err = out.Print(diff, func() { out.PrintRunDiff(diff, statOnly) })
			if out.Output != nil { // the user may quit before the end
				return nil
			}
			return err
		},
	}
	c.Flags().BoolVar(&statOnly, "stat", false, "list the files with their counts of lines")
	cliflags.AddJSONFlag(c, &out)
	return c
}

// startPager returns nil if the user's pager is not installed where a sandboxed command cannot have replaced it.
func startPager() *report.Pager {
	words := strings.Fields(cmp.Or(os.Getenv("PAGER"), "less"))
	p, err := policy.Load(policy.Options{})
	if err != nil || len(words) == 0 {
		return nil
	}
	resolved, err := p.Resolve(policy.Command{})
	if err != nil {
		return nil
	}
	path := words[0]
	if !filepath.IsAbs(path) {
		path = resolved.FindExecutable(path)
	}
	if !resolved.IsTrustedPath(path) {
		return nil
	}
	pager, _ := report.StartPager(path, words[1:]...) // the diff is then printed directly
	return pager
}
