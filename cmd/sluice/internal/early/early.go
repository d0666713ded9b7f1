// Package early starts the init process for `sluice run` while the program's other packages are still being
// initialized, which saves about 2 ms. It must have few imports, because its init function runs after theirs.
package early

import (
	"os"
	"strings"

	"github.com/sluice/sluice/launcher/prefork"
)

func init() {
	if predictsSandbox(os.Args) {
		prefork.StartEarly()
	}
}

// predictsSandbox reports whether the command line args is likely to open a sandbox in this process.
// A wrong prediction costs only time.
func predictsSandbox(args []string) bool {
	if len(args) <= 2 || args[1] != "run" {
		return false
	}
	for _, arg := range args[2:] {
		name, _, _ := strings.Cut(arg, "=")
		switch name {
		case "--":
			return true
		case "--session", "--no-sandbox", "--help", "-h":
			return false
		}
	}
	return true
}
