package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/cmd/internal/suggest"
	"github.com/sluice/sluice/cmd/sluice/internal/configui"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// configCommand holds the flags of `sluice config`.
type configCommand struct {
	project bool
	out     report.Printer
}

// selectScope returns the settings file that the --project flag selects.
func selectScope(project bool) policy.Scope {
	if project {
		return policy.ProjectScope
	}
	return policy.UserScope
}

func newConfigCommand() *cobra.Command {
	var c configCommand
	var keys []string
	for _, info := range settings.Keys {
		keys = append(keys, info.Key.ShortName())
	}
	root := &cobra.Command{
		Use: "config", Short: "Show and change settings; on a terminal, in an editor", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if report.IsTerminal(os.Stdin) && report.IsTerminal(os.Stdout) && !c.out.JSON {
				return configui.RunEditor(os.Stdin, os.Stdout, selectScope(c.project))
			}
			return c.printSettings(nil)
		},
	}
	root.PersistentFlags().
		BoolVar(&c.project, "project", false, "use the project's "+policy.ProjectFile+", not your own settings")
	root.PersistentFlags().BoolVar(&c.out.JSON, "json", false, "print JSON")
	addSubcommand := func(use, short string, args cobra.PositionalArgs, run func([]string) error) {
		root.AddCommand(
			&cobra.Command{
				Use:       use,
				Short:     short,
				Args:      args,
				ValidArgs: keys,
				RunE:      func(_ *cobra.Command, args []string) error { return run(args) },
			},
		)
	}
	newEditHandler := func(op settings.Op) func([]string) error {
		return func(args []string) error { return editSetting(selectScope(c.project), op, args[0], args[1:]...) }
	}
	addSubcommand(
		"get [KEY]",
		"Print the effective settings, or with --project those in its file",
		cobra.MaximumNArgs(1),
		c.printSettings,
	)
	addSubcommand("set KEY VALUE", "Set a boolean or a string", cobra.ExactArgs(2), newEditHandler(settings.OpSet))
	addSubcommand("add KEY VALUE...", "Add to a list", cobra.MinimumNArgs(2), newEditHandler(settings.OpAdd))
	addSubcommand(
		"remove KEY [VALUE...]",
		"Remove from a list, or remove a whole setting",
		cobra.MinimumNArgs(1),
		newEditHandler(settings.OpRemove),
	)
	addSubcommand("schema", "Print the JSON Schema of settings files", cobra.NoArgs, func([]string) error {
		_, err := os.Stdout.Write(settings.Schema())
		return err
	})
	root.AddCommand(c.newImportCommand())
	return root
}

func (c *configCommand) printSettings(args []string) error {
	p, err := policy.Load(policy.Options{})
	if err != nil {
		return err
	}
	values := &p.Settings
	keys := settings.Keys
	if c.project {
		values, err = p.ReadStored(policy.ProjectScope)
		if err != nil {
			return err
		}
	}
	if len(args) > 0 {
		info, err := settings.FindKey(args[0])
		if err != nil {
			return err
		}
		keys = []settings.KeyInfo{info}
	}
	entries := []settings.Entry{}
	for _, info := range keys {
		entries = append(entries, values.ListRedacted(info.Key)...)
	}
	return c.out.Print(entries, func() {
		if len(args) == 0 {
			c.out.PrintEntries(entries)
			return
		}
		for _, entry := range entries {
			if entry.Source.Origin == settings.FromManaged {
				c.out.PrintLine(report.FormatValue(entry) + " " + entry.Source.Label())
			} else {
				c.out.PrintLine(report.FormatValue(entry))
			}
		}
	})
}

// editSetting applies op to the setting name, and prints a note if the effect may be unexpected.
func editSetting(scope policy.Scope, op settings.Op, name string, values ...string) error {
	p, err := policy.Locate(policy.Options{})
	if err != nil {
		return err
	}
	info, err := settings.FindKey(name)
	if err != nil {
		return err
	}
	edits, err := suggest.ExpandEdit(p, scope, settings.Edit{Op: op, Key: info.Key}, values)
	if err != nil {
		return err
	}
	if err := saveEdits(p, scope, edits); err != nil {
		return err
	}
	switch updated := reloadAfterEdit(scope); {
	case updated == nil:
	case op == settings.OpSet && updated.Settings.Value(info.Key).Source.Origin != p.Source(scope).Origin:
		report.PrintNoticef("note: here it is overridden by %s", updated.Settings.Value(info.Key).Source)
	case op == settings.OpAdd && startsAllowlist(&updated.Settings, info.Key, len(edits)):
		report.PrintNotice("note: now only the hosts in " + info.Key.ShortName() + " can be reached")
	}
	return nil
}

// reloadAfterEdit returns the new policy, or nil after a note if the file of scope does not apply in full.
func reloadAfterEdit(scope policy.Scope) *policy.Policy {
	updated, err := policy.Load(policy.Options{})
	switch {
	case err != nil:
		report.PrintNoticef("note: %v", err)
	case scope == policy.ProjectScope && updated.Untrusted:
		report.PrintNotice("note: the file is not trusted, so only its restrictions apply")
		report.PrintHint("read the file, and then run sluice trust")
	default:
		return updated
	}
	return nil
}

// startsAllowlist reports whether the addedCount new entries of key are the only ones that limit the internet.
func startsAllowlist(values *settings.Settings, key settings.Key, addedCount int) bool {
	entryCount := len(values.List(settings.AllowedHosts)) + len(values.List(settings.AllowedRequests))
	return (key == settings.AllowedHosts || key == settings.AllowedRequests) && entryCount == addedCount
}

// applyEdits applies edits to the settings file of scope.
func applyEdits(p *policy.Policy, scope policy.Scope, edits []settings.Edit) error {
	if isInsideSandbox(p.Host) {
		return &textutil.HintError{
			Err:  errors.New("settings cannot be changed from inside a sandbox"),
			Hint: "ask the user to run this command outside",
		}
	}
	return p.Edit(scope, edits...)
}

// saveEdits applies edits to the settings file of scope, and prints each.
func saveEdits(p *policy.Policy, scope policy.Scope, edits []settings.Edit) error {
	if err := applyEdits(p, scope, edits); err != nil {
		return err
	}
	for _, edit := range edits {
		line := fmt.Sprintf("%s: %s %s %s", p.Source(scope).Name, edit.Op, edit.Key.ShortName(), edit.Value)
		fmt.Println(textutil.Printable(strings.TrimSpace(line)))
	}
	return nil
}
