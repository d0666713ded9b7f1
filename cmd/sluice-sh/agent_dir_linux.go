package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/agent/shellpath"
)

// findAgentDir returns the working directory of the nearest ancestor process that is not a shell.
func findAgentDir() (string, error) {
	for pid := strconv.Itoa(os.Getppid()); ; {
		executable, err := os.Readlink("/proc/" + pid + "/exe")
		if err != nil {
			return "", fmt.Errorf("find the agent's project: %w", err)
		}
		if !slices.Contains(shellpath.Names, filepath.Base(executable)) {
			return os.Readlink("/proc/" + pid + "/cwd")
		}
		status, _ := os.ReadFile("/proc/" + pid + "/status") // the next round reports a process that has exited
		_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
		pid, _, _ = strings.Cut(rest, "\n")
	}
}
