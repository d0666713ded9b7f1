package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/prompt"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/textutil"
)

// maxNamedChanges bounds the list in the question of delete.
const maxNamedChanges = 5

func newListCommand(options *policy.Options) *cobra.Command {
	var out report.Printer
	c := &cobra.Command{
		Use: "list", Short: "List your sessions", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			t, err := openTarget(options)
			if err != nil {
				return err
			}
			sessions, err := t.backend.List(c.Context())
			if err != nil {
				return err
			}
			slices.SortFunc(sessions, func(a, b cloud.Session) int { return strings.Compare(a.Name, b.Name) })
			return out.Print(append([]cloud.Session{}, sessions...), func() {
				for _, session := range sessions {
					created := session.Created.Local().Format(time.DateTime)
					out.PrintRow(session.Name, string(session.State), session.Project, created, session.Detail)
				}
			})
		},
	}
	cliflags.AddJSONFlag(c, &out)
	return c
}

// forEachSession calls do for each of names or, if there is none, for the project's only session.
func forEachSession(ctx context.Context, options *policy.Options, names []string, do func(*target) error) error {
	t, err := openSession(ctx, options, names)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		names = []string{t.name}
	}
	for _, t.name = range names {
		err = errors.Join(err, do(t))
	}
	return err
}

func newStopCommand(options *policy.Options) *cobra.Command {
	return &cobra.Command{
		Use: "stop [NAME...]", Short: "End a session's processes, and keep its files",
		RunE: func(c *cobra.Command, names []string) error {
			return forEachSession(c.Context(), options, names, func(t *target) error {
				return t.backend.Stop(c.Context(), t.name)
			})
		},
	}
}

func newDeleteCommand(options *policy.Options) *cobra.Command {
	var isForced bool
	c := &cobra.Command{
		Use: "delete [NAME...]", Short: "Delete a session with its files",
		RunE: func(c *cobra.Command, names []string) error {
			return forEachSession(c.Context(), options, names, func(t *target) error {
				if !isForced {
					if err := t.confirmDeletion(c.Context()); err != nil {
						return err
					}
				}
				return t.backend.Delete(c.Context(), t.name)
			})
		},
	}
	c.Flags().BoolVarP(&isForced, "force", "f", false, "do not ask about changes that were never pulled")
	return c
}

// confirmDeletion returns nil if the session has nothing to lose, or the user agrees to lose it.
func (t *target) confirmDeletion(ctx context.Context) error {
	if _, err := t.backend.Get(ctx, t.name); err != nil {
		return err
	}
	changes, err := t.listUnpulled(ctx)
	if err == nil && len(changes) == 0 {
		return nil
	}
	if err != nil {
		err = fmt.Errorf("%s may have changes that were never pulled: %w", t.name, err)
	} else {
		if len(changes) > maxNamedChanges {
			changes = append(changes[:maxNamedChanges], fmt.Sprintf("and %d more", len(changes)-maxNamedChanges))
		}
		err = fmt.Errorf("%s has changes that were never pulled: %s", t.name, strings.Join(changes, ", "))
	}
	if prompt.OpenTerminal(os.Stdin, os.Stderr).Confirm(err.Error() + ". Delete it?") {
		return nil
	}
	return &textutil.HintError{Err: err, Hint: "run sluice cloud pull " + t.name + " first, or delete it with --force"}
}
