package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/importer"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

// importHeadings introduce the notes of each effect, in display order.
var importHeadings = []struct {
	effect importer.Effect
	text   string
}{
	{importer.Dropped, "Dropped"},
	{importer.Stricter, "Stricter than the source"},
	{importer.Wider, "May allow more than the source"},
}

// importReport is the JSON output of `sluice config import`.
type importReport struct {
	Product string          `json:"product"`
	File    string          `json:"file"`
	DryRun  bool            `json:"dryRun"`
	Edits   []importedEdit  `json:"edits"`
	Notes   []importer.Note `json:"notes"`
}

type importedEdit struct {
	Op    settings.Op  `json:"op"`
	Key   settings.Key `json:"key"`
	Value string       `json:"value"`
}

func (c *configCommand) newImportCommand() *cobra.Command {
	var isDryRun bool
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Convert the settings of Claude Code or sandbox-runtime, and list what differs",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return c.importSettings(args[0], isDryRun) },
	}
	command.Flags().BoolVar(&isDryRun, "dry-run", false, "print the changes, and save nothing")
	return command
}

func (c *configCommand) importSettings(path string, isDryRun bool) error {
	p, err := policy.Locate(policy.Options{})
	if err != nil {
		return err
	}
	scope := selectScope(c.project)
	result, err := importer.Convert(p, scope, filepath.Clean(p.Host.Abs(path, p.Host.Dir)))
	if err != nil {
		return err
	}
	savesEdits := !isDryRun && len(result.Edits) > 0
	if savesEdits {
		if err := applyEdits(p, scope, result.Edits); err != nil {
			return err
		}
	}
	summary := importReport{
		Product: result.Product,
		File:    p.Source(scope).Name,
		DryRun:  isDryRun,
		Edits:   []importedEdit{},
		Notes:   append([]importer.Note{}, result.Notes...),
	}
	for _, edit := range result.Edits {
		summary.Edits = append(summary.Edits, importedEdit(edit))
	}
	err = c.out.Print(summary, func() { c.printImport(summary) })
	if savesEdits {
		reloadAfterEdit(scope)
	}
	return err
}

func (c *configCommand) printImport(summary importReport) {
	switch {
	case len(summary.Edits) == 0:
		c.out.PrintHeading("Nothing to change in " + summary.File)
	case summary.DryRun:
		c.out.PrintHeading("Would change " + summary.File)
	default:
		c.out.PrintHeading("Changed " + summary.File)
	}
	for _, edit := range summary.Edits {
		c.out.PrintLine(fmt.Sprintf("  %s %s %s", edit.Op, edit.Key.ShortName(), edit.Value))
	}
	for _, heading := range importHeadings {
		hasHeading := false
		for _, note := range summary.Notes {
			if note.Effect != heading.effect {
				continue
			}
			if !hasHeading {
				c.out.PrintHeading(heading.text)
				hasHeading = true
			}
			c.out.PrintLine("  " + note.Rule + ": " + note.Reason)
		}
	}
	c.out.PrintLine("")
	c.out.PrintLine("Your other settings and sluice's default grants (tools, Git and gh credentials) also apply: " +
		"see sluice policy.")
}
