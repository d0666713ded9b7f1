package netns

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// isRootMapped reports whether the user namespace of process pid maps both UID 0 and GID 0.
func isRootMapped(pid int) bool {
	for _, name := range []string{"uid_map", "gid_map"} {
		idMap, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
		if err != nil || !containsIDZero(string(idMap)) {
			return false
		}
	}
	return true
}

// containsIDZero reports whether a range of idMap, in the format of user_namespaces(7), starts at ID 0.
func containsIDZero(idMap string) bool {
	for line := range strings.Lines(idMap) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] == "0" {
			return true
		}
	}
	return false
}

// lookUpAuditArch returns the value of seccomp_data.arch for the native system calls of goarch.
func lookUpAuditArch(goarch string) (uint32, error) {
	switch goarch {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64, nil
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64, nil
	}
	return 0, fmt.Errorf("no seccomp filter for the architecture %s", goarch)
}

// buildSetIDFilter returns a seccomp filter under which setresuid and setresgid of auditArch succeed and do nothing.
// It allows every other call, including all of another ABI, where the same numbers mean other calls.
func buildSetIDFilter(auditArch uint32) []bpf.Instruction {
	const (
		numberOffset = 0 // in struct seccomp_data
		archOffset   = 4
	)
	return []bpf.Instruction{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: auditArch, SkipFalse: 3},
		bpf.LoadAbsolute{Off: numberOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.SYS_SETRESUID, SkipTrue: 2},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.SYS_SETRESGID, SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW},
		bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO}, // with errno 0
	}
}

// installSetIDFilter applies the filter of buildSetIDFilter to the calling thread.
func installSetIDFilter() error {
	auditArch, err := lookUpAuditArch(runtime.GOARCH)
	if err != nil {
		return err
	}
	instructions, err := bpf.Assemble(buildSetIDFilter(auditArch))
	if err != nil {
		return err
	}
	var filter []unix.SockFilter
	for _, raw := range instructions {
		filter = append(filter, unix.SockFilter{Code: raw.Op, Jt: raw.Jt, Jf: raw.Jf, K: raw.K})
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}

// startWithSetIDFilter starts cmd with setresuid and setresgid turned into no-ops.
//
// For --enable-sandbox, slirp4netns joins the sandbox's user namespace and switches to ID 0, which the sandbox of an
// ordinary user does not map. Joining already gives it the capabilities to confine itself, so only the switch has
// to be skipped.
func startWithSetIDFilter(cmd *exec.Cmd) error {
	return runOnDisposableThread(func() error {
		if err := installSetIDFilter(); err != nil {
			return err
		}
		return cmd.Start()
	})
}

// runOnDisposableThread calls function on a thread that exits afterwards, together with any seccomp filter.
func runOnDisposableThread(function func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- function()
			return
		}
		// The main thread cannot exit. While it is locked here, the next goroutine runs on another.
		defer runtime.UnlockOSThread()
		result <- runOnDisposableThread(function)
	}()
	return <-result
}
