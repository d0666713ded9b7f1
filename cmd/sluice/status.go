package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/sessiond"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

// statusReport is the output of `sluice status --json`.
type statusReport struct {
	Enabled       settings.Entry    `json:"enabled"`
	InsideSandbox bool              `json:"inside"`
	Project       string            `json:"project"`
	Settings      []settings.Entry  `json:"settings"`
	Sessions      []sessiond.Status `json:"sessions"`
	Notes         []string          `json:"notes,omitempty"`
}

func newStatusCommand() *cobra.Command {
	var out report.Printer
	c := &cobra.Command{
		Use: "status", Short: "Summarize whether commands are sandboxed here, and how", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			p, err := policy.Load(policy.Options{})
			if err != nil {
				return err
			}
			status := statusReport{
				Enabled:       p.Settings.Value(settings.Enabled),
				InsideSandbox: isInsideSandbox(p.Host),
				Project:       p.Project.Root,
				Settings: []settings.Entry{
					p.Settings.Value(settings.AllowOutbound),
					p.Settings.Value(settings.AllowLocalNetwork),
					p.Settings.Value(settings.AllowBypass),
				},
				Sessions: sessiond.ListWithFirewalls(p.Host),
				Notes:    p.Notes,
			}
			return out.Print(status, func() { printStatus(&out, status, p) })
		},
	}
	cliflags.AddJSONFlag(c, &out)
	return c
}

func printStatus(out *report.Printer, status statusReport, p *policy.Policy) {
	if status.InsideSandbox {
		out.PrintStyled(report.Green, "This is inside a sandbox, where the user's settings cannot be read.")
		return
	}
	if !status.Enabled.On {
		out.PrintStyled(report.Red, report.FormatSandboxOff(status.Enabled))
		return
	}
	out.PrintStyled(report.Green, "Sandboxing is on "+status.Enabled.Source.Label()+" in "+status.Project+".")
	out.PrintEntries(status.Settings)
	for _, info := range settings.Keys {
		if itemCount := len(p.Settings.List(info.Key)); itemCount > 0 && info.Type == settings.TypeList {
			out.PrintRow(info.Key.ShortName(), strconv.Itoa(itemCount)+" listed")
		}
	}
	if len(status.Sessions) > 0 {
		out.PrintHeading("Sessions")
		printSessions(out, status.Sessions)
	}
	out.PrintNotes(status.Notes)
}
