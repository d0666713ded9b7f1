package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

func newDisableCommand() *cobra.Command {
	return &cobra.Command{
		Use: "disable", Short: "Turn sandboxing off, until you enable it", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return editSetting(policy.UserScope, settings.OpSet, string(settings.Enabled), "false")
		},
	}
}
