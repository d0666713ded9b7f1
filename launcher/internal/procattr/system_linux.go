package procattr

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// findExecutable returns a path that also works inside a sandbox, and after the program's file was replaced.
func findExecutable() (string, error) { return "/proc/self/exe", nil }

// ForkExec is [syscall.ForkExec] with the changes applied. The calling thread must be locked, must have
// unshared CLONE_FS and must run nothing else afterwards, because it takes the umask and the nice value itself.
// If the exec fails after the fork, the caller reaps the child.
// If beforeExec is not nil, it is called with the child's pid before the child executes path.
func (c Changes) ForkExec(
	path string, args []string, attr *syscall.ProcAttr, beforeExec func(pid int) error,
) (int, error) {
	onThread := c
	onThread.Limits = nil
	if err := onThread.apply(); err != nil {
		return 0, err
	}
	if len(c.Limits) == 0 && beforeExec == nil {
		return syscall.ForkExec(path, args, attr)
	}
	trampoline, err := NewTrampoline(len(attr.Files))
	if err != nil {
		return 0, err
	}
	defer trampoline.Close()
	files := append([]uintptr{}, attr.Files...)
	files = append(files, trampoline.Socket.Fd())
	pid, err := syscall.ForkExec(trampoline.Path, trampoline.Args, &syscall.ProcAttr{Files: files, Sys: attr.Sys})
	if err != nil {
		// The errno is about the trampoline, and must not be taken for one about the command.
		return 0, errors.New("apply the caller's resource limits: " + err.Error())
	}
	if beforeExec != nil {
		err = beforeExec(pid)
	}
	if err == nil {
		err = trampoline.Exec(c, path, args, attr.Env)
	}
	if err != nil {
		_ = unix.Kill(pid, unix.SIGKILL) // it may have exited
		return 0, err
	}
	return pid, nil
}
