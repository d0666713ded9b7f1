package sandboxinit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/mount"
)

// inputFile is a file that the caller opened for reading, and the replacement descriptor that the command gets.
type inputFile struct{ originalFD, readOnlyFD int }

// reopenInputReadOnly returns the descriptor to give the command for fd. Opening
// /proc/self/fd/N reaches the file on the host's own mount, so `< file` would let
// the command write it. The replacement is the same file on a read-only mount.
func (c *command) reopenInputReadOnly(fd int) (int, error) {
	var stat, reopenedStat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err = errors.Join(err, unix.Fstat(fd, &stat)); err != nil {
		return -1, err
	}
	fileType := stat.Mode & unix.S_IFMT
	if fileType == unix.S_IFDIR {
		return -1, errors.New("it is a directory, through which the command would reach the host's files")
	}
	path := memoryDevices[stat.Rdev]
	isMemoryDevice := fileType == unix.S_IFCHR && path != "" &&
		int(stat.Uid) == os.Geteuid() // root could change the mode of the host's node
	if !isMemoryDevice {
		if fileType != unix.S_IFREG || flags&unix.O_ACCMODE != unix.O_RDONLY || stat.Nlink == 0 {
			return fd, nil
		}
		path, err = os.Readlink(formatProcFDPath(fd))
		if err != nil {
			return -1, err
		}
	}
	readOnlyFD := -1
	tree, err := mount.Clone(unix.AT_FDCWD, path, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	if err == nil {
		defer unix.Close(tree)
		readOnlyFD, err = unix.Open(formatProcFDPath(tree), flags&unix.O_ACCMODE|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	}
	if err != nil || unix.Fstat(readOnlyFD, &reopenedStat) != nil ||
		(!isMemoryDevice && (reopenedStat.Dev != stat.Dev || reopenedStat.Ino != stat.Ino)) {
		unix.Close(readOnlyFD)
		if errors.Is(unix.Access(formatProcFDPath(fd), unix.W_OK), unix.EACCES) && int(stat.Uid) != os.Geteuid() {
			return fd, nil // another user's file, such as one opened by sudo, cannot be written anyway
		}
		return -1, fmt.Errorf("%s cannot be opened again read-only; pipe it in with cat", path)
	}
	_, _ = unix.FcntlInt(uintptr(readOnlyFD), unix.F_SETFL, flags)
	original, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	c.inputs = append(c.inputs, inputFile{original, readOnlyFD})
	copyOffset(readOnlyFD, fd)
	return readOnlyFD, err
}

var memoryDevices = map[uint64]string{
	unix.Mkdev(1, 3): "/dev/null", unix.Mkdev(1, 5): "/dev/zero", unix.Mkdev(1, 7): "/dev/full",
	unix.Mkdev(1, 8): "/dev/random", unix.Mkdev(1, 9): "/dev/urandom",
}

// releaseInputs copies each file offset to the original descriptor, as `{ a; b; } < file` requires, and closes both.
func releaseInputs(inputs []inputFile) {
	for _, in := range inputs {
		copyOffset(in.originalFD, in.readOnlyFD)
		unix.Close(in.originalFD)
		unix.Close(in.readOnlyFD)
	}
}

func copyOffset(to, from int) {
	if offset, err := unix.Seek(from, 0, io.SeekCurrent); err == nil {
		_, _ = unix.Seek(to, offset, io.SeekStart)
	}
}

func formatProcFDPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
