package main

import (
	"path/filepath"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/policy/agent"
)

// printAgentHint precedes the command, since an agent without its state may ask for a login and never fail.
func (r *runner) printAgentHint(args []string) {
	if len(args) == 0 || r.quiet {
		return
	}
	if name := filepath.Base(args[0]); agent.IsBuiltIn(name) {
		report.PrintHint("to give " + name + " its login, settings and API key, use: sluice agent " + name)
	}
}
