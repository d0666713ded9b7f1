//go:build unix

package unconfined

import (
	"os"
	"os/exec"
	"syscall"
)

// requestNewGroup makes cmd start in a new session and process group. It reports whether the system has those.
func requestNewGroup(cmd *exec.Cmd) bool {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return true
}

func signalGroup(leader *os.Process, sig syscall.Signal) error { return syscall.Kill(-leader.Pid, sig) }
