package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/control"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/textutil"
)

const watchInterval = time.Second

func newPSCommand() *cobra.Command {
	var out report.Printer
	var isWatching bool
	c := &cobra.Command{
		Use:   "ps",
		Short: "List the running sandboxes, with their commands, ports, connections, memory and denials",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			p, err := locateOutsideSandbox()
			if err != nil {
				return err
			}
			if isWatching {
				return watchSandboxes(c.Context(), p.Host.StateDir(), out.JSON)
			}
			statuses, failures := control.List(p.Host.StateDir())
			for _, err := range failures {
				report.PrintError(err)
			}
			return out.Print(statuses, func() { out.PrintSandboxes(statuses, time.Now()) })
		},
	}
	cliflags.AddJSONFlag(c, &out)
	c.Flags().BoolVarP(&isWatching, "watch", "w", false, "refresh each second; with --json, print one line each time")
	return c
}

// watchSandboxes prints the sandboxes at each watchInterval, until ctx is done or the output is closed.
func watchSandboxes(ctx context.Context, stateDir string, isJSON bool) error {
	ticks := time.Tick(watchInterval)
	for {
		statuses, failures := control.List(stateDir)
		var err error
		if isJSON {
			err = json.NewEncoder(os.Stdout).Encode(statuses)
		} else {
			err = printFrame(statuses, failures)
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}

// printFrame replaces the screen of a terminal, and appends to any other output.
func printFrame(statuses []control.Status, failures []error) error {
	var frame bytes.Buffer
	out := report.Printer{Output: &frame}
	err := out.Print(statuses, func() {
		for _, err := range failures {
			out.PrintLine(err.Error())
		}
		out.PrintSandboxes(statuses, time.Now())
	})
	if err != nil {
		return err
	}
	text := frame.String() + "\n"
	if _, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil {
		text = report.FormatScreen(frame.String(), height)
	}
	_, err = os.Stdout.WriteString(text)
	return err
}

// locateOutsideSandbox fails in a sandbox, where the control sockets are not accessible.
func locateOutsideSandbox() (*policy.Policy, error) {
	p, err := policy.Locate(policy.Options{})
	if err == nil && isInsideSandbox(p.Host) {
		return nil, &textutil.HintError{
			Err:  errors.New("sandboxes cannot be listed or changed from inside one"),
			Hint: "ask the user to run this command outside",
		}
	}
	return p, err
}

func addSandboxFlag(c *cobra.Command, selector *string) {
	c.Flags().StringVar(selector, "session", "",
		"change the running sandbox with this `NAME` or ID, not the only one of this project")
}

// selectSandbox returns the running sandbox with the ID or name selector, or the current project's if that is empty.
func selectSandbox(selector string) (*control.Sandbox, error) {
	p, err := locateOutsideSandbox()
	if err != nil {
		return nil, err
	}
	return control.Select(p.Host.StateDir(), selector, p.Project.Root)
}
