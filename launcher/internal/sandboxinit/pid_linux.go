package sandboxinit

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher/internal/pidrange"
)

// setFirstPID makes the namespace allocate process ids from the range with the given index. It fails where the
// kernel has no ns_last_pid (CONFIG_CHECKPOINT_RESTORE is off).
//
// It goes through the host's /proc, because a command's can be read-only. Both files describe the caller's pid
// namespace, whichever namespace the mount belongs to. os.File would triple the number of system calls.
func setFirstPID(index uint8) error {
	const directory = "/proc/sys/kernel/"
	limitFD, err := unix.Open(directory+"pid_max", os.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(limitFD)
	var text [16]byte
	length, err := unix.Read(limitFD, text[:])
	if err != nil {
		return err
	}
	pidMax, err := strconv.Atoi(strings.TrimSpace(string(text[:length])))
	if err != nil {
		return err
	}
	lastFD, err := unix.Open(directory+"ns_last_pid", os.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(lastFD)
	_, err = unix.Write(lastFD, []byte(strconv.Itoa(pidrange.ComputeStart(index, pidMax))))
	return err
}
