package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/launcher/shellclient"
	"github.com/sluice/sluice/policy/agent/shellpath"
)

var errUsage = errors.New("expected: sluice-sh -c TEXT, or sluice-sh TEXT")

// invocation is the parsed command line of sluice-sh.
type invocation struct {
	agentName string
	// projectDir is the agent's project, or "" if the caller has not named it.
	projectDir string
	// shellArgs start the real shell.
	shellArgs []string
}

// parseArguments reads its own options by hand: everything after them belongs to the shell.
func parseArguments(args []string) (invocation, error) {
	var parsed invocation
	shell := findDefaultShell()
	if name, isLink := strings.CutPrefix(filepath.Base(args[0]), shellpath.LinkPrefix); isLink {
		parsed.agentName = name
		// An agent that calls the link writes its text for the user's shell.
		if userShell := os.Getenv("SHELL"); slices.Contains([]string{"bash", "zsh"}, filepath.Base(userShell)) {
			shell = userShell
		}
	}
	args = args[1:]
	if len(args) > 4 && args[0] == "--agent" && args[2] == "--project" { // as a hook writes them
		parsed.agentName = cmp.Or(parsed.agentName, args[1])
		parsed.projectDir = args[3]
		args = args[4:]
	}
	if len(args) == 2 && args[0] == shellclient.EscapedOption {
		args = []string{"-c", shellclient.Unescape(args[1])}
	}
	if len(args) == 1 && !strings.HasPrefix(args[0], "-") {
		args = []string{"-c", args[0]}
	}
	if len(args) < 2 || !slices.ContainsFunc(args, isCommandOption) {
		return parsed, errUsage
	}
	parsed.shellArgs = append([]string{shell}, args...)
	return parsed, nil
}

func findDefaultShell() string {
	if _, err := os.Stat("/bin/bash"); err != nil {
		return "/bin/sh"
	}
	return "/bin/bash"
}

func isCommandOption(arg string) bool {
	return arg == "--command" || (len(arg) > 1 && arg[0] == '-' && arg[1] != '-' && strings.Contains(arg, "c"))
}

// runsScriptFile reports whether a shell with args is the interpreter of a file, as after a #! line.
func runsScriptFile(args []string) bool {
	for index := 1; index < len(args); index++ {
		switch arg := args[index]; {
		case isCommandOption(arg) || arg == "-s":
			return false
		case takesValue(arg):
			index++
		case strings.IndexAny(arg, "-+") != 0:
			info, err := os.Stat(arg)
			return err == nil && info.Mode().IsRegular()
		}
	}
	return false
}

// takesValue reports whether the argument after a shell's option is its value, as in "-euo pipefail".
func takesValue(option string) bool {
	if strings.HasPrefix(option, "--") {
		return option == "--rcfile" || option == "--init-file"
	}
	return strings.IndexAny(option, "-+") == 0 && strings.ContainsAny(option, "oO")
}
