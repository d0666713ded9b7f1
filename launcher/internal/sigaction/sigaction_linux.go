package sigaction

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Action is an opaque copy of the kernel's struct sigaction. The zero value is SIG_DFL.
type Action [4]uint64

// Swap installs action for sig, and returns the previous action.
func Swap(sig syscall.Signal, action Action) (Action, error) {
	const signalSetSize = 8
	var previous Action
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(&action)), uintptr(unsafe.Pointer(&previous)), signalSetSize, 0, 0)
	if errno != 0 {
		return Action{}, os.NewSyscallError("sigaction", errno)
	}
	return previous, nil
}
