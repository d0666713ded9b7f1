package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/policy/hostenv"
)

func newCheckpointCommand() *cobra.Command {
	var quiet bool
	c := &cobra.Command{
		Use:   "checkpoint",
		Short: "Mark a point to return to; inside a sandbox, end the current run and start another",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			runNumber, err := markCheckpoint(c.Context())
			if quiet {
				return nil
			}
			if err == nil {
				fmt.Printf("To return to this point: sluice undo %d..\n", runNumber)
			}
			return err
		},
	}
	c.Flags().BoolVarP(&quiet, "quiet", "q", false, "print nothing and ignore errors, for use in a prompt")
	return c
}

// markCheckpoint returns the number of the first run after the checkpoint.
func markCheckpoint(ctx context.Context) (int64, error) {
	host, err := hostenv.New("", nil)
	if err != nil {
		return 0, err
	}
	if !isInsideSandbox(host) {
		history, _, err := openHistory()
		if err != nil {
			return 0, err
		}
		return history.MarkCheckpoint(ctx)
	}
	supervisor, err := findSupervisor(host)
	if err != nil {
		return 0, err
	}
	return supervisor.MarkCheckpoint(ctx)
}
