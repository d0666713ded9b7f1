//go:build unix

package supervisor

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func newSessionAttributes(ownsTerminal bool) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Setctty: ownsTerminal}
}

// hasForegroundJob reports whether a shell has given the terminal of master to another process group.
func hasForegroundJob(master *os.File) (hasJob bool) {
	raw, err := master.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // it may be closed
		group, groupErr := unix.IoctlGetInt(int(fd), unix.TIOCGPGRP)
		session, sessionErr := unix.Getsid(group)
		hasJob = groupErr == nil && sessionErr == nil && group != 0 && group != session
	})
	return hasJob
}
