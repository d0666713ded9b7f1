package sandboxinit

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/seccomp"
)

// dropPrivileges irreversibly removes every privilege from the calling thread. It returns the seccomp listener, or -1.
func dropPrivileges(spec *ipc.Spawn) (int, error) {
	// With the bounding set empty, not even root regains a capability by exec.
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) && capability > 0 {
			break
		}
		if err != nil {
			return -1, fmt.Errorf("drop capabilities: %w", err)
		}
	}
	var none [2]unix.CapUserData
	if err := errors.Join(
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
	); err != nil {
		return -1, fmt.Errorf("drop privileges: %w", err)
	}
	// kill(0) reaches the caller's whole process group, even in other pid namespaces.
	spec.Filter.DenyGroupKill = spec.Grouping == ipc.SharedGroup && !scopeSignals()
	listener, err := seccomp.Install(spec.Filter)
	if err != nil {
		return -1, fmt.Errorf("install the seccomp filter: %w", err)
	}
	return listener, nil
}

// scopeSignals restricts signals to the thread's descendants. It returns false before Linux 6.12, or without Landlock.
// It must affect only the calling thread, whereas go-landlock restricts every thread of the process.
func scopeSignals() bool {
	attr := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_SIGNAL}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return false
	}
	defer unix.Close(int(fd))
	_, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0)
	return errno == 0
}
