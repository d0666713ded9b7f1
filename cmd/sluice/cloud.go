package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
)

func newCloudCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "cloud",
		Short:              "Work in sessions that have their own copy of the project, on a cluster or on this machine",
		DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := launcher.Supported(); err != nil {
				return err
			}
			located, err := policy.Locate(policy.Options{})
			if err != nil {
				return err
			}
			// client-go would add to the start-up time of every run, so this is a separate executable.
			path, err := located.FindHelperExecutable("sluice-cloud")
			if err != nil {
				return err
			}
			return execProgram(path, args...)
		},
	}
}
