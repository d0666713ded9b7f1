package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/launcher/sessiond"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

func newEnableCommand() *cobra.Command {
	var sessionsOnly bool
	c := &cobra.Command{
		Use: "enable [--session [NAME...]]", Short: "Turn sandboxing on",
		RunE: func(c *cobra.Command, names []string) error {
			if sessionsOnly {
				return sendToSessions(sessiond.OpEnable, names)
			}
			if len(names) > 0 {
				return cliflags.NewUsageError(c, fmt.Errorf("unexpected %q", names[0]))
			}
			return editSetting(policy.UserScope, settings.OpSet, string(settings.Enabled), "true")
		},
	}
	c.Flags().BoolVar(&sessionsOnly, "session", false, "turn it on in the named sessions, or in all, and save nothing")
	return c
}
