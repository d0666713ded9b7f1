package jobcontrol

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// FindTerminalPath returns the device path of the first terminal among descriptors 0 to 2 of fds, or "".
func FindTerminalPath(fds map[int]*os.File) string {
	for number := range 3 {
		var stream, device unix.Stat_t
		if fd := int(fds[number].Fd()); !term.IsTerminal(fd) || unix.Fstat(fd, &stream) != nil {
			continue
		}
		path := fmt.Sprintf("/dev/ttys%03d", unix.Minor(uint64(stream.Rdev)))
		if unix.Stat(path, &device) == nil && device.Rdev == stream.Rdev {
			return path
		}
	}
	return ""
}
