package policy

import (
	"github.com/sluice/sluice/policy/internal/shellparse"
	"github.com/sluice/sluice/policy/pathglob"
)

// Command is the command that a policy is resolved for. The zero value is an unspecified command.
type Command struct {
	Args []string
	// Interactive marks a shell in which the user can run any program.
	Interactive bool
	// Dir is where a session's command starts, if not in the policy's working directory.
	// Relative restrictions in the settings also apply there.
	Dir string
	// CallerEnv changes the command's variables. It has no effect on what is granted.
	CallerEnv CallerEnv
	// Finder keeps the searches for patterns between commands. It may be nil.
	Finder *pathglob.Finder
}

// Calls lists the simple commands in c, including those in shell text. A word that is known only at run time is "".
func (c Command) Calls() [][]string { return shellparse.ListCalls(c.Args) }

// Programs returns the names of the first few programs that c calls, separated by commas.
func (c Command) Programs() string { return shellparse.SummarizePrograms(c.Args) }
