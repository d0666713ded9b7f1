package policy

import (
	"github.com/sluice/sluice/policy/internal/commandenv"
	"github.com/sluice/sluice/policy/internal/diagnosis"
)

// Failure describes a command that failed, and Finding a probable cause.
type (
	Failure = diagnosis.Failure
	Finding = diagnosis.Finding
)

// Diagnose returns the evidence that the sandbox caused failure, other than [Resolved.ListDeniedArguments].
func (p *Policy) Diagnose(resolved *Resolved, failure Failure) []Finding {
	return diagnosis.Run(&diagnosis.Evidence{
		Failure:            failure,
		Context:            resolved.ctx,
		Settings:           &p.Settings,
		GitConfig:          resolved.git.GetConfig(),
		RemovedCredentials: commandenv.ListRemovedCredentials(resolved.ctx, &p.Settings),
		TokenVariables:     resolved.tools.ListProjectTokenVariables(),
		FindDenial:         resolved.FindDenial,
	})
}
