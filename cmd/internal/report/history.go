package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/launcher"
)

// maxListedPaths bounds each list of paths in the report of an undo that has been made.
const maxListedPaths = 20

// PrintRuns prints a table of runs.
func (p *Printer) PrintRuns(runs []launcher.RunSummary) {
	p.PrintRow("RUN", "STARTED", "PROGRAM", "CHANGES")
	for _, run := range runs {
		program := run.Program
		switch {
		case run.Undoes != nil:
			program += " " + run.Undoes.FormatRuns()
		case run.End.IsZero():
			program += " (running)"
		}
		if run.Interrupted {
			program += " (interrupted)"
		}
		p.PrintRow(strconv.FormatInt(run.ID, 10), run.Start.Local().Format(time.DateTime), program, formatCounts(run))
	}
}

func formatCounts(run launcher.RunSummary) string {
	var parts []string
	addCount := func(count int, kind string) {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", kind))
		}
	}
	addCount(run.AddedCount, "added")
	addCount(run.ModifiedCount, "modified")
	addCount(run.DeletedCount, "deleted")
	if run.ChangesGit {
		parts = append(parts, "Git")
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

// PrintRunDiff prints diff as a patch, or with statOnly as a table. `git apply` ignores the lines that start with #.
func (p *Printer) PrintRunDiff(diff *launcher.Diff, statOnly bool) {
	printComment := func(format string, args ...any) { p.PrintStyled(Bold, "# "+fmt.Sprintf(format, args...)) }
	for _, run := range diff.Runs {
		printComment("run %d: %s, %s", run.ID, run.Program, run.Start.Local().Format(time.DateTime))
	}
	for _, number := range diff.Overlapping {
		printComment("run %d was active too, and may have made some of these changes", number)
	}
	for _, ref := range diff.Refs {
		printComment("%s: %s -> %s", ref.Name, cmp.Or(ref.Before, "none"), cmp.Or(ref.After, "none"))
	}
	if diff.ChangesGit && len(diff.Refs) == 0 {
		printComment("Git's index or other state changed")
	}
	for _, path := range diff.Omitted {
		printComment("%s changed, and is not in checkpoints", path)
	}
	for _, file := range diff.Files {
		switch {
		case file.Patch != "" || statOnly:
		case file.OldMode != "":
			printComment("%s: mode %s -> %s", file.Path, file.OldMode, file.NewMode)
		default:
			printComment("%s: %s", file.Path, file.Change)
		}
	}
	for _, file := range diff.Files {
		switch {
		case !statOnly:
			p.PrintDiff(file.Patch)
		case file.IsBinary:
			p.PrintRow(string(file.Change), file.Path, "binary")
		default:
			p.PrintRow(string(file.Change), file.Path, fmt.Sprintf("+%d -%d", file.AddedLines, file.RemovedLines))
		}
	}
}

// PrintUndo prints what an undo did, or with isDryRun all that it would do.
func (p *Printer) PrintUndo(result *launcher.UndoResult, isDryRun bool) {
	printPaths := func(action string, paths []string) {
		for index, path := range paths {
			if index == maxListedPaths && !isDryRun {
				p.PrintRow(action, fmt.Sprintf("and %d more", len(paths)-index))
				break
			}
			p.PrintRow(action, path)
		}
	}
	runs := result.Runs.FormatRuns()
	switch {
	case !result.HasSteps():
		p.PrintLine("Nothing to restore from run " + runs + ".")
	case isDryRun:
		p.PrintLine("Undoing run " + runs + " would:")
	default:
		p.PrintLine(fmt.Sprintf("Undid run %s. To reverse this: sluice undo %d", runs, result.RunID))
	}
	printPaths("restore", result.Restored)
	printPaths("remove", result.Removed)
	if result.GitFileCount > 0 {
		p.PrintRow("restore", fmt.Sprintf("Git's state (files: %d)", result.GitFileCount))
	}
	for _, conflict := range result.Conflicts {
		p.PrintRow("keep", conflict.Path+": "+conflict.Reason)
	}
	for _, path := range result.Omitted {
		p.PrintRow("skip", path+": it changed, and is not in checkpoints")
	}
}
