// Command sluice-sh is a shell for agents. It runs shell text in the sandbox session of the current project,
// which it starts if necessary.
//
//	sluice-sh -c TEXT [NAME [ARG...]]
//	sluice-sh TEXT
//
// `sluice agent NAME` also mounts it over the shells that the agent can start.
package main

import (
	"fmt"
	"os"
)

// exitNotStarted matches the status of sluice for a command that never ran.
const exitNotStarted = 125

func main() {
	status, err := runShell(os.Args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "sluice-sh:", err)
		status = exitNotStarted
	}
	os.Exit(status)
}
