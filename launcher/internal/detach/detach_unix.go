//go:build unix

// Package detach starts the current program as a daemon.
package detach

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// NewCommand returns a command that runs this program with args, in a session of its own.
func NewCommand(args ...string) (*exec.Cmd, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// The daemon must not inherit a pipe on which the caller's parent waits for EOF.
	descriptorPaths, _ := filepath.Glob("/dev/fd/*")
	for _, path := range descriptorPaths {
		if fd, _ := strconv.Atoi(filepath.Base(path)); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	cmd := exec.Command(executable, args...)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, nil
}
