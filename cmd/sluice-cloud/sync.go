package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/cloud/filesync"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/textutil"
)

// exitIncomplete is the exit status of a transfer that has left a conflict or a failure.
const exitIncomplete = 1

const transferGCPercent = 400

func newPushCommand(options *policy.Options) *cobra.Command {
	var push filesync.PushOptions
	c := &cobra.Command{
		Use:     "push [NAME] [flags] [-- PATH...]",
		Short:   "Send the project's changes and commits to a session",
		Example: "  sluice cloud push\n  sluice cloud push tests --include .env",
		RunE: func(c *cobra.Command, args []string) error {
			return runTransfer(c, options, args, func(ctx context.Context, client *filesync.Client, paths []string) (
				*filesync.Result, error,
			) {
				push.Paths = paths
				return client.Push(ctx, push)
			})
		},
	}
	flags := c.Flags()
	flags.StringArrayVar(&push.Include, "include", nil, "also send `PATH`, which is ignored, denied or masked")
	flags.BoolVarP(&push.Force, "force", "f", false, "resolve each conflict with this machine's version")
	flags.BoolVarP(&push.DryRun, "dry-run", "n", false, "list the changes, and send nothing")
	return c
}

func newPullCommand(options *policy.Options) *cobra.Command {
	var pull filesync.PullOptions
	var isQuiet bool
	c := &cobra.Command{
		Use:     "pull [NAME] [flags] [-- PATH...]",
		Short:   "Show a session's changes, and apply them and its commits to the project",
		Example: "  sluice cloud pull --dry-run\n  sluice cloud pull --force -- main.go",
		RunE: func(c *cobra.Command, args []string) error {
			return runTransfer(c, options, args, func(ctx context.Context, client *filesync.Client, paths []string) (
				*filesync.Result, error,
			) {
				pull.Paths = paths
				result, err := client.Pull(ctx, pull)
				if err == nil && !isQuiet {
					printDiff(result.Diff)
				}
				return result, err
			})
		},
	}
	flags := c.Flags()
	flags.StringArrayVar(&pull.Include, "include", nil, "also fetch `PATH`, which is ignored")
	flags.BoolVarP(&pull.Force, "force", "f", false, "resolve each conflict with the session's version")
	flags.BoolVarP(&pull.DryRun, "dry-run", "n", false, "show the diff, and change nothing")
	flags.StringArrayVar(&options.ReadWrite, "rw", nil, "apply the change to the protected file at `PATH`")
	flags.BoolVarP(&isQuiet, "quiet", "q", false, "omit the diff")
	flags.Func("max-size", "accept at most `SIZE` from the session (default 2G)", newSizeSetter(&pull.MaxBytes))
	return c
}

type transferFunc func(ctx context.Context, client *filesync.Client, paths []string) (*filesync.Result, error)

func runTransfer(c *cobra.Command, options *policy.Options, args []string, transfer transferFunc) error {
	// A transfer is short, and most of what it allocates stays live until it ends.
	debug.SetGCPercent(transferGCPercent)
	names, paths := splitAtDash(c, args)
	if len(names) > 1 {
		return fmt.Errorf("expected one session's name, not %q; paths come after --", names)
	}
	t, err := openSession(c.Context(), options, names)
	if err != nil {
		return err
	}
	conn, err := t.connect(c.Context())
	if err != nil {
		return err
	}
	defer conn.Close()
	result, err := transfer(c.Context(), t.newSyncClient(conn), paths)
	if err != nil {
		return err
	}
	isDryRun, _ := c.Flags().GetBool("dry-run")
	printChanges(result, c.Name(), isDryRun)
	printProblems(result)
	if len(result.Conflicts) > 0 {
		fmt.Fprintf(os.Stderr, "hint: compare with sluice cloud pull %s --force --dry-run; "+
			"choose a version with push or pull --force -- PATH\n", t.name)
	}
	if len(result.Conflicts)+len(result.Failures) > 0 {
		return &exitStatusError{status: exitIncomplete}
	}
	return nil
}

// printDiff escapes control characters on a terminal, so that a session's file cannot hide a part of the diff.
func printDiff(diff string) {
	if !report.IsTerminal(os.Stdout) {
		fmt.Print(diff)
		return
	}
	for line := range strings.Lines(diff) {
		fields := strings.Split(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), "\t")
		for index, field := range fields {
			fields[index] = textutil.Printable(field)
		}
		fmt.Println(strings.Join(fields, "\t"))
	}
}

func printChanges(result *filesync.Result, verb string, isDryRun bool) {
	if verb == "push" {
		for _, change := range result.Changes {
			fmt.Printf("%-8s %s\n", change.Action, textutil.Printable(change.Path))
		}
	}
	files := fmt.Sprint(len(result.Changes), " files")
	if len(result.Changes) == 1 {
		files = "1 file"
	}
	if isDryRun {
		report.PrintNotice("would " + verb + " " + files)
	} else {
		report.PrintNotice(verb + "ed " + files)
	}
}

func printProblems(result *filesync.Result) {
	for _, note := range result.Notes {
		report.PrintNotice(textutil.Printable(note))
	}
	for _, name := range result.Quarantined {
		report.PrintNotice("quarantined the change to " + textutil.Printable(name))
	}
	if len(result.Quarantined) > 0 {
		fmt.Fprintln(os.Stderr, "hint: see it with sluice review, and keep it with sluice review --apply")
	}
	for _, failure := range result.Failures {
		report.PrintNotice(textutil.Printable("cannot transfer " + failure.Path + ": " + failure.Reason))
	}
	for _, name := range result.Conflicts {
		report.PrintNotice("conflict: " + textutil.Printable(name) + " has changed both here and in the session")
	}
}
