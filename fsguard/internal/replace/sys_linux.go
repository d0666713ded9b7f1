package replace

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// errNoAttribute is the error for an extended attribute that does not exist.
const errNoAttribute = unix.ENODATA

// openUnnamed creates a file without a name in directory. The kernel deletes it if the process dies.
func openUnnamed(directory *os.File) (int, error) {
	return unix.Openat(int(directory.Fd()), ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
}

func (t *Temporary) getProcPath() string {
	return "/proc/self/fd/" + strconv.Itoa(int(t.Fd()))
}

// link gives the file a name in directory. AT_EMPTY_PATH would need a capability before Linux 6.10.
func (t *Temporary) link(directory *os.File, name string) error {
	return unix.Linkat(unix.AT_FDCWD, t.getProcPath(), int(directory.Fd()), name, unix.AT_SYMLINK_FOLLOW)
}

func exchangeNames(directory *os.File, first, second string) error {
	fd := int(directory.Fd())
	return unix.Renameat2(fd, first, fd, second, unix.RENAME_EXCHANGE)
}

// CopyTimes sets the access and modification times to those in status.
func (t *Temporary) CopyTimes(status *unix.Stat_t) error {
	times := []unix.Timespec{status.Atim, status.Mtim}
	return unix.UtimesNano(t.getProcPath(), times)
}
