package sandboxinit

import (
	"errors"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/policy/pathutil"
)

// startProgram finds and runs the program as execvp(3) would, in the sandbox's view of the files.
func startProgram(spec *ipc.Spawn, attr *syscall.ProcAttr, beforeExec func(pid int) error) (int, error) {
	name := spec.Args[0]
	path, err := lookPath(name, spec.Env)
	pid := 0
	if err == nil {
		pid, err = spec.Attributes.ForkExec(path, spec.Args, attr, beforeExec)
	}
	if errors.Is(err, unix.ENOEXEC) {
		shellArgs := append([]string{"sh", path}, spec.Args[1:]...)
		pid, err = spec.Attributes.ForkExec("/bin/sh", shellArgs, attr, beforeExec)
	}
	if err == nil {
		return pid, nil
	}
	failure := &ipc.Failure{Cause: ipc.CauseNotFound}
	failure.Errno, _ = errors.AsType[unix.Errno](err)
	switch {
	case failure.Errno != unix.ENOENT:
		failure.Cause = ipc.CauseNotExecutable
		failure.Text = name + ": " + err.Error()
	case unix.Access(path, unix.F_OK) == nil:
		failure.Text = name + ": its interpreter is not found in the sandbox"
	default:
		failure.Text = name + ": command not found"
	}
	return 0, failure
}

func lookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	searchPath := "/usr/local/bin:/usr/bin:/bin"
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			searchPath = value
		}
	}
	err := unix.ENOENT
	path := pathutil.SearchPath(strings.Split(searchPath, ":"), name, func(candidate string) bool {
		if info, statErr := os.Stat(candidate); statErr != nil || info.IsDir() {
			return false
		}
		err = unix.EACCES // applies if no candidate is executable
		return unix.Access(candidate, unix.X_OK) == nil
	})
	if path == "" {
		return "", err
	}
	return path, nil
}
