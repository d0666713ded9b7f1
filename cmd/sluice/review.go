package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

// reviewCommand holds the flags of `sluice review`.
type reviewCommand struct {
	apply   bool
	discard bool
	out     report.Printer
}

// reviewedChange is one item of `sluice review --json`.
type reviewedChange struct {
	Path   string    `json:"path"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	Diff   string    `json:"diff"`
}

func newReviewCommand() *cobra.Command {
	var review reviewCommand
	c := &cobra.Command{
		Use:     "review [--apply | --discard] [PATH...]",
		Short:   "Show, apply or discard the changes that were quarantined in this project",
		Example: "  sluice review\n  sluice review --apply .vscode/tasks.json\n  sluice review --discard",
		RunE:    func(_ *cobra.Command, paths []string) error { return review.run(paths) },
	}
	c.Flags().BoolVar(&review.apply, "apply", false, "make the changes")
	c.Flags().BoolVar(&review.discard, "discard", false, "delete the changes")
	c.MarkFlagsMutuallyExclusive("apply", "discard")
	cliflags.AddJSONFlag(c, &review.out)
	return c
}

func (r *reviewCommand) run(paths []string) error {
	// The settings are not loaded: a change that is still to be reverted may have broken them.
	p, err := policy.Locate(policy.Options{})
	if err != nil {
		return err
	}
	if isInsideSandbox(p.Host) {
		return &textutil.HintError{
			Err:  errors.New("quarantined changes cannot be reviewed from inside a sandbox"),
			Hint: "ask the user to run this command outside",
		}
	}
	if err := quarantine.Recover(
		p,
		quarantine.Reporter{OnFinding: func(quarantine.Finding) {}, OnError: report.PrintError},
	); err != nil {
		report.PrintError(err)
	}
	records, listErr := quarantine.List(p.Host, p.Project.Root)
	records, err = selectRecords(p.Host, records, paths)
	if err != nil {
		return errors.Join(err, listErr)
	}
	switch {
	case r.apply:
		applied, applyErr := quarantine.Apply(p, records)
		err = errors.Join(applyErr, r.printPaths("applied", applied))
	case r.discard:
		var discarded []string
		for _, record := range records {
			discarded = append(discarded, record.Path)
		}
		if err = quarantine.Discard(p.Host, records); err == nil {
			err = r.printPaths("discarded", slices.Compact(discarded))
		}
	default:
		err = r.printChanges(p, records)
	}
	return errors.Join(err, listErr)
}

// selectRecords returns the records at or under paths, or all if there are no paths.
func selectRecords(host *hostenv.Host, records []*quarantine.Record, paths []string) ([]*quarantine.Record, error) {
	if len(paths) == 0 {
		return records, nil
	}
	selected := map[*quarantine.Record]bool{}
	for _, path := range paths {
		absolute := resolveParent(host, path)
		found := false
		for _, record := range records {
			if pathutil.Within(record.Path, absolute) {
				selected[record] = true
				found = true
			}
		}
		if !found {
			return nil, &textutil.HintError{
				Err:  fmt.Errorf("no change to %s is quarantined", absolute),
				Hint: "sluice review lists the changes",
			}
		}
	}
	return slices.DeleteFunc(records, func(record *quarantine.Record) bool { return !selected[record] }), nil
}

func (r *reviewCommand) printPaths(verb string, paths []string) error {
	return r.out.Print(map[string][]string{verb: append([]string{}, paths...)}, func() {
		for _, path := range paths {
			r.out.PrintLine(verb + " " + path)
		}
	})
}

func (r *reviewCommand) printChanges(p *policy.Policy, records []*quarantine.Record) error {
	changes := []reviewedChange{}
	for _, record := range records {
		diff := record.FormatDiff(p.Project.Root)
		changes = append(changes, reviewedChange{Path: record.Path, Time: record.Time, Reason: record.Reason, Diff: diff})
	}
	err := r.out.Print(changes, func() {
		if len(changes) == 0 {
			report.PrintNoticef("no change is quarantined in %s", p.Project.Root)
		}
		for _, change := range changes {
			r.out.PrintStyled(report.Bold, fmt.Sprintf("# %s: %s", change.Time.Local().Format(time.DateTime), change.Reason))
			r.out.PrintDiff(change.Diff)
		}
	})
	if err != nil {
		return err
	}
	return quarantine.MarkShown(p.Host, records)
}
