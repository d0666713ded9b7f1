// Package diagnosis looks for evidence that the sandbox caused a command's failure. It runs only after a failure.
//
// The evidence is the command line, the files that it names and, where sluice relays it, the end of the output.
// A command controls all of these, so a finding is only advice and never changes a policy.
package diagnosis

import (
	"slices"

	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/internal/discovery"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/internal/shellparse"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

// Failure describes a command that failed.
type Failure struct {
	// Status is the exit status.
	Status int
	// Output is the end of the command's output, or "" if sluice did not relay it.
	Output string
}

// Finding is one probable cause. With a Path it is a denied access; otherwise Reason is a complete sentence.
type Finding = pathrule.Denial

// Evidence is the input of the checks.
type Evidence struct {
	Failure
	Context   *resolution.Context
	Settings  *settings.Settings
	GitConfig gitconfig.Config
	// RemovedCredentials names the variables that were removed or changed because they may hold a credential.
	RemovedCredentials []string
	// TokenVariables are the variables from which the project's configuration takes registry tokens.
	TokenVariables []discovery.ProjectTokenVariable
	// FindDenial reports whether the sandbox, and not the host, would make an access fail.
	FindDenial func(path string, access pathrule.Access) (pathrule.Denial, bool)
}

// checks holds one function for each kind of cause.
var checks = []func(*Evidence) []Finding{
	checkErrorLines,
	checkWorkspaceRoot,
	checkRemovedVariables,
	checkUserNamespace,
	checkSigning,
	checkContainerSocket,
}

// Run returns the findings of all checks.
func Run(evidence *Evidence) []Finding {
	var findings []Finding
	for _, check := range checks {
		findings = append(findings, check(evidence)...)
	}
	return findings
}

// newFinding returns a finding without a path. hint describes the remedy, and fix may be nil.
func newFinding(reason, hint string, fix settings.Fix) []Finding {
	verdict := settings.Verdict{
		Reason:      reason,
		Source:      settings.Source{Origin: settings.FromDefault},
		Fix:         fix,
		Alternative: hint,
	}
	return []Finding{{Decision: pathrule.Decision{Verdict: verdict}}}
}

// listCalls returns the calls of any of programs.
func (e *Evidence) listCalls(programs ...string) [][]string {
	var calls [][]string
	for _, call := range e.Context.Calls {
		if slices.Contains(programs, shellparse.ProgramName(call)) {
			calls = append(calls, call)
		}
	}
	return calls
}

// hasArgument reports whether call has any of arguments.
func hasArgument(call []string, arguments ...string) bool {
	return slices.ContainsFunc(call[1:], func(word string) bool { return slices.Contains(arguments, word) })
}
