package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

// EffectivePolicy is what a command would be granted. If sandboxing is off, only Enabled is set.
type EffectivePolicy struct {
	Enabled           settings.Entry           `json:"enabled"`
	Directory         string                   `json:"directory,omitempty"`
	Project           string                   `json:"project,omitempty"`
	Paths             []*pathrule.Rule         `json:"paths,omitempty"`
	AutoExecuted      []autoexec.Group         `json:"autoExecuted,omitempty"`
	Network           []settings.Entry         `json:"network,omitempty"`
	Capabilities      []settings.Entry         `json:"capabilities,omitempty"`
	Credentials       []*credential.Credential `json:"credentials,omitempty"`
	ManagedAllowlists []settings.Entry         `json:"managedLimits,omitempty"`
	RemovedVariables  []string                 `json:"removedVariables,omitempty"`
	Notes             []string                 `json:"notes,omitempty"`

	host *hostenv.Host
}

// DescribePolicy resolves p for command.
func DescribePolicy(p *policy.Policy, command policy.Command) (*EffectivePolicy, error) {
	effective := &EffectivePolicy{Enabled: p.Settings.Value(settings.Enabled), host: p.Host}
	if !effective.Enabled.On {
		return effective, nil
	}
	resolved, err := p.Resolve(command)
	if err != nil {
		return nil, err
	}
	effective.Directory = resolved.Dir
	effective.Project = p.Project.Root
	effective.RemovedVariables = p.BuildEnv(resolved).Removed
	effective.Paths = slices.DeleteFunc(
		resolved.Paths.Rules(),
		func(rule *pathrule.Rule) bool { return !resolved.Paths.IsEffective(rule) },
	)
	effective.AutoExecuted = resolved.ListAutoExecuted()
	for _, info := range settings.Keys {
		entries := p.Settings.ListRedacted(info.Key)
		switch {
		case info.Section == settings.SectionNetwork:
			effective.Network = append(effective.Network, entries...)
		case !info.Key.IsPaths() && info.Key != settings.Enabled:
			effective.Capabilities = append(effective.Capabilities, entries...)
		}
	}
	effective.ManagedAllowlists = p.ListAllowlistEntries()
	effective.Credentials = resolved.Credentials
	effective.Notes = slices.Concat(p.Notes, resolved.Notes, p.Network.Notes())
	for _, limitation := range launcher.HostLimitations(resolved) {
		effective.Notes = append(effective.Notes, limitation.Message)
	}
	for _, path := range resolved.ListTrackedDenials() {
		state := "denied"
		if resolved.Paths.Level(path) != pathrule.Denied {
			state = "masked"
		}
		note := path + " is " + state + ", but Git tracks it and can still show its committed content"
		effective.Notes = append(effective.Notes, note)
	}
	return effective, nil
}

// DescribeBacking says what a command sees at a path with backing. It returns "" for the host's own files.
func DescribeBacking(backing pathrule.Backing) string {
	switch backing {
	case pathrule.BackingPrivate:
		return "private to the project"
	case pathrule.BackingOverlay:
		return "the host's, with changes kept for the project"
	case pathrule.BackingCopy:
		return "a copy without its tokens"
	case pathrule.BackingGenerated:
		return "a copy made for the sandbox"
	case pathrule.BackingSubstitute:
		return "for starting the agent's commands"
	case pathrule.BackingEmpty:
		return "only what is listed"
	case pathrule.BackingMemory:
		return "private to the command"
	case pathrule.BackingProcesses, pathrule.BackingTerminals:
		return "the sandbox's own"
	default:
		return ""
	}
}

// FormatSandboxOff returns the warning for enabled, an entry that turns sandboxing off.
func FormatSandboxOff(enabled settings.Entry) string {
	return "Sandboxing is off (" + enabled.Source.String() + "): commands run with all your access."
}

// Print writes the report to out.
func (e *EffectivePolicy) Print(out *Printer) error {
	return out.Print(e, func() { e.printText(out) })
}

func (e *EffectivePolicy) printText(out *Printer) {
	if !e.Enabled.On {
		out.PrintStyled(Red, FormatSandboxOff(e.Enabled))
		return
	}
	out.PrintLine("Policy in " + e.Directory)
	e.printPaths(out)
	if len(e.AutoExecuted) > 0 {
		out.PrintHeading("Files: changes are quarantined (--rw PATH lifts one)")
	}
	for _, group := range e.AutoExecuted {
		out.PrintRow(group.Program, strings.Join(slices.Concat(group.Paths, group.PersonalPaths), " "))
	}
	out.PrintHeading("Network")
	out.PrintEntries(e.Network)
	out.PrintHeading("Capabilities")
	out.PrintEntries(e.Capabilities)
	if len(e.Credentials) > 0 {
		out.PrintHeading("Credentials that can be used, and not seen")
	}
	for _, item := range e.Credentials {
		for _, scope := range item.Scopes {
			out.PrintRow(item.Name, scope.String(), item.Source.Label())
		}
	}
	if len(e.ManagedAllowlists) > 0 {
		out.PrintHeading("Your own rules apply only within")
		out.PrintEntries(e.ManagedAllowlists)
	}
	if len(e.RemovedVariables) > 0 {
		out.PrintHeading("Variables removed (--env NAME passes one)")
		out.PrintRow(strings.Join(e.RemovedVariables, " "))
	}
	out.PrintNotes(e.Notes)
}

// printPaths prints the path rules grouped by source, in order of precedence.
func (e *EffectivePolicy) printPaths(out *Printer) {
	rules := slices.Clone(e.Paths)
	slices.SortStableFunc(rules, func(a, b *pathrule.Rule) int {
		return cmp.Or(
			cmp.Compare(a.Source.Origin.Precedence(), b.Source.Origin.Precedence()),
			cmp.Compare(formatGroupName(a.Source), formatGroupName(b.Source)),
			cmp.Compare(b.Level, a.Level),
		)
	})
	for index, rule := range rules {
		groupName := formatGroupName(rule.Source)
		if index == 0 || groupName != formatGroupName(rules[index-1].Source) {
			out.PrintHeading("Files: " + groupName)
		}
		path := e.host.Abbreviate(rule.Path)
		if rule.Masked && rule.Level != pathrule.Denied {
			path += " (masked: a copy with placeholder tokens)"
		} else if description := DescribeBacking(rule.Backing); description != "" {
			path += " (" + description + ")"
		}
		out.PrintRow(rule.Level.String(), path)
	}
}

func formatGroupName(source settings.Source) string {
	source.Line = 0
	switch source.Origin {
	case settings.FromFlag:
		return "flags"
	case settings.FromManaged:
		return source.Label()
	default:
		return source.String()
	}
}
