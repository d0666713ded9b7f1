package main

import (
	"encoding/base64"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
)

func newMCPCommand() *cobra.Command {
	var options policy.Options
	c := &cobra.Command{
		Use:   "mcp [flags]",
		Short: "Serve a sandboxed shell, file tools and fetch over MCP, on standard input and output",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := launcher.Supported(); err != nil {
				return err
			}
			p, err := policy.Load(options)
			if err != nil {
				return err
			}
			// An invalid policy is reported now, and not at the first tool call.
			if _, err := p.Resolve(policy.Command{}); err != nil {
				return err
			}
			// The SDK would add to the start-up time of every run, so the server is a separate executable.
			path, err := p.FindHelperExecutable("sluice-mcp")
			if err != nil {
				return err
			}
			encoded, err := options.GobEncode()
			if err != nil {
				return err
			}
			return execProgram(path, base64.StdEncoding.EncodeToString(encoded))
		},
	}
	cliflags.AddPolicyFlags(c.Flags(), &options)
	return c
}
