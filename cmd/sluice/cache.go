package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/fsguard/store"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

func newCacheCommand() *cobra.Command {
	var out report.Printer
	c := &cobra.Command{
		Use: "cache", Short: "Show where this project's caches and /tmp are kept, and their sizes", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			p, err := policy.Load(policy.Options{})
			if err != nil {
				return err
			}
			mode := p.Settings.Value(settings.DevToolCaches)
			stores := store.ListUsage(p.Host, p.Project.Root)
			return out.Print(struct {
				Project string        `json:"project"`
				Mode    string        `json:"devToolCaches"`
				Stores  []store.Usage `json:"stores"`
			}{p.Project.Root, mode.Text, stores}, func() {
				out.PrintHeading("Kept for " + p.Project.Root)
				for _, item := range stores {
					out.PrintRow(item.Path, fmt.Sprintf("%.1f MB", float64(item.Bytes)/1e6), item.Dir)
				}
				if mode.Text == settings.SharedCaches {
					out.PrintLine("Tools write to the host's own caches (" + mode.Source.String() + ").")
				}
			})
		},
	}
	cliflags.AddJSONFlag(c, &out)
	c.AddCommand(newCacheCleanCommand())
	return c
}

func newCacheCleanCommand() *cobra.Command {
	var all bool
	c := &cobra.Command{
		Use: "clean", Short: "Delete this project's caches and /tmp; the host's own caches stay", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			p, err := policy.Load(policy.Options{})
			if err != nil {
				return err
			}
			root := p.Project.Root
			if all {
				root = ""
			}
			busyCount, err := store.Clean(p.Host, root)
			if err == nil && busyCount > 0 {
				err = fmt.Errorf("projects left as they are because a command is running in them: %d", busyCount)
			}
			return err
		},
	}
	c.Flags().BoolVar(&all, "all", false, "clean every project")
	return c
}
