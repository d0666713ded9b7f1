package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/policy"
)

func newPolicyCommand() *cobra.Command {
	var options policy.Options
	var out report.Printer
	var script string
	c := &cobra.Command{
		Use: "policy [flags] [-- CMD [ARG...]]", Short: "Show what a command would be granted here, without running it",
		RunE: func(c *cobra.Command, args []string) error {
			args, err := cliflags.ResolveCommandLine(c, script, args)
			if err != nil {
				return err
			}
			p, err := policy.Load(options)
			if err != nil {
				return err
			}
			effective, err := report.DescribePolicy(p, policy.Command{Args: args})
			if err != nil {
				return err
			}
			return effective.Print(&out)
		},
	}
	cliflags.AddJSONFlag(c, &out)
	cliflags.AddScriptFlag(c, &script)
	c.Flags().StringVar(&options.Agent.Name, "agent", "", "show what the agent `NAME` itself gets from its profile")
	cliflags.AddPolicyFlags(c.Flags(), &options)
	return c
}
