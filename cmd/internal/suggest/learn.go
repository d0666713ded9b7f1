// Package suggest computes changes to the settings: from the denials of a run (`sluice learn`), for one destination
// (`sluice allow`), and from the values that a user types (`sluice config`). It saves nothing.
package suggest

import (
	"slices"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// Suggestion holds the settings that would allow what a run was denied.
type Suggestion struct {
	Changes settings.Fix `json:"changes"`
	// Omitted describes each denial for which no setting is suggested.
	Omitted []string `json:"leftOut,omitempty"`
}

// CoverDenials returns the smallest set of changes to p that allows denials, except those that are unsafe to allow.
func CoverDenials(p *policy.Policy, denials []launcher.Event) Suggestion {
	suggestion := Suggestion{Changes: settings.Fix{}}
	for _, denial := range denials {
		if explanation, isOmitted := explainOmission(p, denial); isOmitted {
			suggestion.Omitted = append(suggestion.Omitted, explanation)
			continue
		}
		for _, change := range denial.Fix {
			suggestion.Changes = addChange(suggestion.Changes, change)
		}
	}
	slices.Sort(suggestion.Omitted)
	suggestion.Omitted = slices.Compact(suggestion.Omitted)
	return suggestion
}

func explainOmission(p *policy.Policy, denial launcher.Event) (explanation string, isOmitted bool) {
	exposesCredentials := func(change settings.Change) bool { return policy.MayContainCredentials(p.Host, change.Value) }
	isNetwork := denial.Kind == launcher.Network
	switch {
	case denial.Path != "" && slices.ContainsFunc(denial.Fix, exposesCredentials):
		return denial.Path + ": granting it would open credentials", true
	case denial.Kind == launcher.Diagnosis:
		return denial.Summary() + "; " + denial.Advice(), true
	case denial.Alternative != "":
		return describeDenial(denial) + "; " + denial.Alternative, true
	case denial.Fix.Flags() == nil,
		denial.Source.Origin == settings.FromProtection,
		isNetwork && p.Network.Classify(denial.Destination) == netrule.ClassMetadata:
		return describeDenial(denial), true
	case isNetwork && denial.Source.IsSingleRun():
		return denial.Destination.String() + ": only this run's own rules denied it; " + denial.Fix.String(), true
	}
	return "", false
}

// describeDenial names the denied operation and the reason.
func describeDenial(denial launcher.Event) string {
	operation := denial.Destination.String()
	switch {
	case denial.Kind == launcher.File && denial.Access == pathrule.AccessRead:
		operation = "reading " + denial.Path
	case denial.Kind == launcher.File:
		operation = "writing " + denial.Path
	case denial.Kind != launcher.Network, denial.Credential != "", denial.Destination.Protocol == "",
		denial.Request.Method != "":
		return denial.Summary()
	case denial.Destination.Protocol == netrule.UDP:
		operation = "UDP to " + operation
	case denial.Destination.Protocol == netrule.Ping:
		operation = "ping to " + operation
	case denial.Destination.Protocol == netrule.DNS:
		operation = "the lookup of " + operation
	}
	return operation + ": " + denial.Why()
}

// addChange adds change to fix unless fix implies it, and removes the elements that change implies.
func addChange(fix settings.Fix, change settings.Change) settings.Fix {
	if slices.ContainsFunc(fix, func(existing settings.Change) bool { return impliesChange(existing, change) }) {
		return fix
	}
	fix = slices.DeleteFunc(fix, func(existing settings.Change) bool { return impliesChange(change, existing) })
	return append(fix, change)
}

func impliesChange(wider, narrower settings.Change) bool {
	if wider == narrower {
		return true
	}
	writeImpliesRead := wider.Key == settings.ReadWritePaths && narrower.Key == settings.ReadOnlyPaths
	impliesAccess := wider.Key == narrower.Key || writeImpliesRead
	return wider.Key.IsPaths() && impliesAccess && pathutil.Within(narrower.Value, wider.Value)
}
