package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/policy"
)

// usageReport is the output of `sluice cloud usage`.
type usageReport struct {
	Sessions []sessionUsage `json:"sessions"`
	Total    cloud.Meters   `json:"total"`
}

type sessionUsage struct {
	cloud.UsageRecord
	cloud.Meters
}

func newUsageCommand(options *policy.Options) *cobra.Command {
	var out report.Printer
	c := &cobra.Command{
		Use: "usage", Short: "Show the compute, memory and storage that sessions have used", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			t, err := openTarget(options)
			if err != nil {
				return err
			}
			records, err := t.backend.ListUsage(c.Context())
			if err != nil {
				return err
			}
			slices.SortFunc(records, func(a, b cloud.UsageRecord) int { return a.Created.Compare(b.Created) })
			usage := usageReport{Sessions: []sessionUsage{}}
			now := time.Now()
			for _, record := range records {
				meters := record.ComputeMeters(now)
				usage.Sessions = append(usage.Sessions, sessionUsage{record, meters})
				usage.Total.Add(meters)
			}
			return out.Print(usage, func() { usage.printText(&out) })
		},
	}
	cliflags.AddJSONFlag(c, &out)
	return c
}

func (u *usageReport) printText(out *report.Printer) {
	printRow := func(label string, meters cloud.Meters) {
		out.PrintRow(label, fmt.Sprintf("%.0f", meters.ComputeSeconds), fmt.Sprintf("%.0f", meters.MemoryGiBSeconds),
			fmt.Sprintf("%.4f", meters.StorageGiBMonths))
	}
	out.PrintRow("SESSION", "COMPUTE SECONDS", "MEMORY GiB-SECONDS", "STORAGE GiB-MONTHS")
	for _, session := range u.Sessions {
		if session.Deleted.IsZero() {
			printRow(session.Name, session.Meters)
		} else {
			printRow(session.Name+" (deleted)", session.Meters)
		}
	}
	printRow("total", u.Total)
}
