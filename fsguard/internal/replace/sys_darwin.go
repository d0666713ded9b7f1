package replace

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// errNoAttribute is the error for an extended attribute that does not exist.
const errNoAttribute = unix.ENOATTR

// openUnnamed fails, because macOS has no O_TMPFILE.
func openUnnamed(*os.File) (int, error) {
	return -1, errors.ErrUnsupported
}

// link gives the file a further name in directory.
func (t *Temporary) link(directory *os.File, name string) error {
	return unix.Linkat(int(t.directory.Fd()), t.name, int(directory.Fd()), name, 0)
}

func exchangeNames(directory *os.File, first, second string) error {
	fd := int(directory.Fd())
	return unix.RenameatxNp(fd, first, fd, second, unix.RENAME_SWAP)
}

// CopyTimes sets the access and modification times to those in status.
func (t *Temporary) CopyTimes(status *unix.Stat_t) error {
	times := []unix.Timespec{status.Atim, status.Mtim}
	return unix.UtimesNanoAt(int(t.directory.Fd()), t.name, times, unix.AT_SYMLINK_NOFOLLOW)
}
