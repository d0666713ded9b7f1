package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/fsguard/checkpoint"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/textutil"
)

// maxNamedPaths bounds the paths in the question about an undo.
const maxNamedPaths = 10

type runsInput struct {
	Runs  string   `json:"runs,omitempty" jsonschema:"such as 7, 5..7 or 5..; by default the last run that changed a file"`
	Paths []string `json:"paths,omitempty" jsonschema:"only these files or directories"`
}

func (in runsInput) parseSelection(p *policy.Policy) (launcher.RunSelection, error) {
	selection, err := checkpoint.ParseRuns(in.Runs)
	for _, path := range in.Paths {
		selection.Paths = append(selection.Paths, filepath.Clean(p.Host.Abs(path, p.Host.Dir)))
	}
	return selection, err
}

type diffInput struct {
	runsInput
	Stat bool `json:"stat,omitempty" jsonschema:"list only the files"`
}

func formatReport(printText func(*report.Printer)) (result, error) {
	var output outputBuffer
	printer := &report.Printer{Output: &output}
	err := printer.Print(nil, func() { printText(printer) })
	return result{Output: output.drain()}, err
}

// showDiff leaves out the files whose real content a command could not read.
func showDiff(ctx context.Context, session *launcher.Session, in diffInput) (result, error) {
	p := session.Policy()
	selection, err := in.parseSelection(p)
	if err != nil {
		return result{}, err
	}
	resolved, err := p.Resolve(policy.Command{})
	if err != nil {
		return result{}, err
	}
	diff, err := session.History().ComputeDiff(ctx, selection, launcher.DiffOptions{IsVisible: resolved.ShowsContent})
	if err != nil {
		return result{}, err
	}
	return formatReport(func(printer *report.Printer) { printer.PrintRunDiff(diff, in.Stat) })
}

// undoRuns asks the user first. It never overwrites a conflict.
func (s *server) undoRuns(ctx context.Context, session *launcher.Session, in runsInput) (result, error) {
	selection, err := in.parseSelection(session.Policy())
	if err != nil {
		return result{}, err
	}
	undone, err := session.History().Undo(ctx, selection, launcher.UndoOptions{DryRun: true})
	if err != nil {
		return result{}, err
	}
	if undone.HasSteps() {
		if s.approver == nil || s.approver.askUser(ctx, formatUndoQuestion(undone), launcher.Once) != launcher.Once {
			return result{}, &textutil.HintError{
				Err:  errors.New("the user has not approved the undo"),
				Hint: "sluice undo " + undone.Runs.FormatRuns(),
			}
		}
		undone, err = session.History().Undo(ctx, undone.Runs, launcher.UndoOptions{})
		if err != nil {
			return result{}, err
		}
	}
	return formatReport(func(printer *report.Printer) { printer.PrintUndo(undone, false) })
}

func formatUndoQuestion(plan *launcher.UndoResult) string {
	question := "Undo run " + plan.Runs.FormatRuns() + "?"
	addPaths := func(verb string, paths []string) {
		if len(paths) > 0 {
			named := paths[:min(len(paths), maxNamedPaths)]
			question += fmt.Sprintf(" It %s %d of the project's paths: %s.", verb, len(paths), strings.Join(named, ", "))
		}
	}
	addPaths("restores", plan.Restored)
	addPaths("removes", plan.Removed)
	if plan.GitFileCount > 0 {
		question += " It also restores Git's state."
	}
	return question
}
