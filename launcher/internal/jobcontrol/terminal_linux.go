package jobcontrol

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/sluice/sluice/launcher/internal/sigaction"
)

// Terminal is this process's controlling terminal.
type Terminal struct {
	fd int
}

// OpenTerminal returns the controlling terminal, or nil if there is none.
func OpenTerminal() *Terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return &Terminal{fd: fd}
}

// CanOwnTerminal reports whether a command with the descriptors fds can have its own process group on the terminal.
// In a pipeline or under another program it cannot: taking the terminal would stop the other processes.
func CanOwnTerminal(fds map[int]*os.File, isInteractive bool) bool {
	for number := range 3 {
		// TIOCGPGRP succeeds only on the controlling terminal.
		if _, err := unix.IoctlGetInt(int(fds[number].Fd()), unix.TIOCGPGRP); err != nil {
			return false
		}
	}
	return isInteractive || unix.Getpgrp() == os.Getpid()
}

// getForegroundGroup returns the id of the terminal's foreground process group, or 0.
func (t *Terminal) getForegroundGroup() int {
	group, _ := unix.IoctlGetUint32(t.fd, unix.TIOCGPGRP)
	return int(group)
}

// IsForeground reports whether this process is in the terminal's foreground process group.
func (t *Terminal) IsForeground() bool { return t.getForegroundGroup() == unix.Getpgrp() }

// Reclaim makes this process's group the foreground group, if the current one has no process left.
func (t *Terminal) Reclaim() {
	group := t.getForegroundGroup()
	if group == 0 || group == unix.Getpgrp() || !errors.Is(unix.Kill(-group, 0), unix.ESRCH) {
		return
	}
	// From a background group, TIOCSPGRP raises SIGTTOU unless that is ignored.
	const ignoreHandler = 1 // SIG_IGN, in the first field of struct sigaction
	previous, err := sigaction.Swap(unix.SIGTTOU, sigaction.Action{ignoreHandler})
	if err != nil {
		return
	}
	_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, unix.Getpgrp())
	_, _ = sigaction.Swap(unix.SIGTTOU, previous)
}

// Close reclaims the terminal and closes it.
func (t *Terminal) Close() {
	t.Reclaim()
	unix.Close(t.fd)
}

// FindTerminalPath returns the device path of the first terminal among descriptors 0 to 2 of fds, or "".
func FindTerminalPath(fds map[int]*os.File) string {
	for number := range 3 {
		fd := int(fds[number].Fd())
		if !term.IsTerminal(fd) {
			continue
		}
		path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
		if strings.HasPrefix(path, "/dev/") && isSameFile(path, fds[number]) {
			return path
		}
	}
	return ""
}

func isSameFile(path string, file *os.File) bool {
	pathInfo, pathErr := os.Lstat(path)
	fileInfo, fileErr := file.Stat()
	return pathErr == nil && fileErr == nil && os.SameFile(pathInfo, fileInfo)
}
