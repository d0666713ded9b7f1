package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/policy"
)

func newTrustCommand() *cobra.Command {
	var revoke bool
	var remote string
	var out report.Printer
	c := &cobra.Command{
		Use:   "trust",
		Short: "Let this project's " + policy.ProjectFile + " apply in full, until it changes",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			p, err := policy.Locate(policy.Options{})
			if err != nil {
				return err
			}
			if remote != "" {
				return approveRemote(&out, remote)
			}
			if revoke {
				return p.Distrust()
			}
			text, entries, err := p.ProjectSettings()
			if err != nil {
				return err
			}
			if err := p.Trust(text); err != nil {
				return err
			}
			return out.Print(entries, func() {
				out.PrintHeading(
					fmt.Sprintf(
						"Trusted %s, until it changes or you run sluice trust --revoke. It sets:",
						p.Source(policy.ProjectScope).Name,
					),
				)
				for _, entry := range entries {
					out.PrintRow(entry.Key.ShortName(), report.FormatValue(entry))
				}
			})
		},
	}
	c.Flags().BoolVar(&revoke, "revoke", false, "revoke the trust")
	c.Flags().StringVar(&remote, "remote", "", "instead, let the Git remote with this `NAME` or URL have your credential")
	c.MarkFlagsMutuallyExclusive("revoke", "remote")
	cliflags.AddJSONFlag(c, &out)
	return c
}

func approveRemote(out *report.Printer, remote string) error {
	p, err := policy.Load(policy.Options{})
	if err != nil {
		return err
	}
	resolved, err := p.Resolve(policy.Command{})
	if err != nil {
		return err
	}
	urls, err := resolved.ApproveRemote(remote)
	if err != nil {
		return err
	}
	return out.Print(urls, func() {
		out.PrintLine("Sandboxed commands here can now fetch from and push to " + strings.Join(urls, " and ") + " as you.")
	})
}
