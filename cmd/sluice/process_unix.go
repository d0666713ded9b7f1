//go:build unix

package main

import (
	"os"
	"os/signal"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// findReferencedDescriptors returns the inherited descriptors that args refer to as /dev/fd/N, which is
// how a shell passes <(...). The command inherits no other descriptor.
func findReferencedDescriptors(args []string) map[int]*os.File {
	files := map[int]*os.File{}
	for _, arg := range args {
		for _, dir := range []string{"/dev/fd/", "/proc/self/fd/"} {
			_, digits, _ := strings.Cut(arg, dir)
			fd, err := strconv.Atoi(digits)
			if err != nil || fd < 3 || files[fd] != nil {
				continue
			}
			// The descriptors that sluice opened are close-on-exec.
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				files[fd] = os.NewFile(uintptr(fd), arg)
			}
		}
	}
	return files
}

// catchSIGPIPE prevents a write to a closed standard error from replacing the command's exit status.
// It installs a handler, because a retried command would inherit SIG_IGN.
func catchSIGPIPE() { signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE) }

// reraiseSIGINT terminates sluice with the signal that terminated the command. A shell reports 130 in
// both cases, but it aborts a loop or script only if its child was killed by the signal.
func reraiseSIGINT() {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return
	}
	tty.Close()
	if sessionID, _ := unix.Getsid(0); sessionID == os.Getpid() {
		return
	}
	if unix.Kill(os.Getpid(), unix.SIGINT) == nil {
		time.Sleep(time.Second) // the signal is delivered on another thread, unless it is ignored
	}
}

// execProgram replaces this process with another program.
func execProgram(path string, args ...string) error {
	return unix.Exec(path, append([]string{path}, args...), os.Environ())
}
