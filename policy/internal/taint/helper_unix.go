//go:build unix

package taint

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// startInNewSession detaches cmd from the controlling terminal, and makes cancellation kill its process group.
func startInNewSession(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
}
