package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/event"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
)

// logCommand holds the flags of `sluice log`, and the events that have been read but not printed.
type logCommand struct {
	deniedOnly  bool
	follow      bool
	lastRunOnly bool
	asJSON      bool
	showsHints  bool
	pending     []launcher.Event
	lastRun     event.LastRun
}

func newLogCommand() *cobra.Command {
	var log logCommand
	c := &cobra.Command{Use: "log", Short: "Show the sandbox's decisions", Args: cobra.NoArgs, RunE: log.run}
	c.Flags().BoolVar(&log.deniedOnly, "denied", false, "show denials only")
	c.Flags().BoolVarP(&log.follow, "follow", "f", false, "keep showing new decisions")
	c.Flags().BoolVar(&log.lastRunOnly, "last", false, "show only this project's last run")
	c.Flags().BoolVar(&log.asJSON, "json", false, "print JSON lines")
	return c
}

func (l *logCommand) run(c *cobra.Command, _ []string) error {
	host, err := hostenv.New("", nil)
	if err != nil {
		return err
	}
	if isInsideSandbox(host) {
		return l.printOwnSandbox(c.Context(), host)
	}
	if l.lastRunOnly {
		if err := l.findLastRun(); err != nil {
			return err
		}
	}
	output := bufio.NewWriter(os.Stdout)
	var onEndOfLog func()
	if l.follow {
		onEndOfLog = func() { l.printPending(output) }
	}
	err = event.ReadLog(
		c.Context(),
		host.StateDir(),
		func(e launcher.Event) { l.pending = append(l.pending, e) },
		onEndOfLog,
	)
	l.printPending(output)
	return cmp.Or(err, output.Flush())
}

// printOwnSandbox prints the events of the sandbox that this process is in. It cannot read those of any other.
func (l *logCommand) printOwnSandbox(ctx context.Context, host *hostenv.Host) error {
	if l.follow {
		return errors.New("--follow works only outside the sandbox")
	}
	supervisor, err := findSupervisor(host)
	if err != nil {
		return err
	}
	l.lastRunOnly = false
	l.showsHints = true
	l.pending, err = supervisor.ListEvents(ctx)
	output := bufio.NewWriter(os.Stdout)
	l.printPending(output)
	return cmp.Or(err, output.Flush())
}

func (l *logCommand) findLastRun() error {
	located, err := policy.Locate(policy.Options{})
	if err != nil {
		return err
	}
	var isRecorded bool
	l.lastRun, isRecorded = event.ReadLastRun(located.Host.ProjectState(located.Project.Root))
	if !isRecorded {
		report.PrintNotice("no run is recorded for " + located.Project.Root)
	}
	return nil
}

// printPending ignores write errors, which output retains for the final Flush.
func (l *logCommand) printPending(output *bufio.Writer) {
	if l.lastRunOnly {
		l.pending = slices.DeleteFunc(l.pending, func(e launcher.Event) bool { return !l.lastRun.Contains(e) })
		l.lastRunOnly = false // --follow prints all later runs
	}
	for _, e := range l.pending {
		if l.deniedOnly && !e.Denied() {
			continue
		}
		if l.asJSON {
			_ = json.NewEncoder(output).Encode(e)
			continue
		}
		fmt.Fprintln(output, report.FormatLogLine(os.Stdout, e))
		if advice := e.Advice(); l.showsHints && e.Denied() && advice != "" {
			report.Stream{Output: output}.PrintHint(advice)
		}
	}
	l.pending = nil
	output.Flush()
}
