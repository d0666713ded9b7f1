// Command probe is the client that the lab's tests and benchmarks run, inside sandboxes and outside.
package main

import (
	"fmt"
	"os"
)

var commands = map[string]func(args []string) error{
	"reach":         checkReachable,
	"load":          generateLoad,
	"hold":          holdConnections,
	"soak":          runSoakTest,
	"flood":         floodProxy,
	"break":         runWithFailingSyscall,
	"detach-mounts": detachAllMounts,
}

func main() {
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "probe: unknown command")
		os.Exit(2)
	}
	if err := commands[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		os.Exit(1)
	}
}
