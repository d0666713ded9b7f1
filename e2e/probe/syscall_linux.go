package main

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

var breakable = map[string]uint32{
	"unshare":       unix.SYS_UNSHARE,
	"mount_setattr": unix.SYS_MOUNT_SETATTR,
	"fsopen":        unix.SYS_FSOPEN,
	"open_tree":     unix.SYS_OPEN_TREE,
	"move_mount":    unix.SYS_MOVE_MOUNT,
	"pivot_root":    unix.SYS_PIVOT_ROOT,
	"umount2":       unix.SYS_UMOUNT2,
	"openat2":       unix.SYS_OPENAT2,
	"capset":        unix.SYS_CAPSET,
	"seccomp":       unix.SYS_SECCOMP,
	"listen":        unix.SYS_LISTEN,
	"close_range":   unix.SYS_CLOSE_RANGE,
	"socketpair":    unix.SYS_SOCKETPAIR,
	"flock":         unix.SYS_FLOCK,
	"landlock":      unix.SYS_LANDLOCK_CREATE_RULESET,
	"listener":      unix.SYS_ACCT,
}

// break CALL CMD... runs a command for which one system call fails. For "listener"
// it takes the one seccomp listener that a process can have, as WSL 2 does.
func runWithFailingSyscall(args []string) error {
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: breakable[args[0]], Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	path, err := exec.LookPath(args[1])
	if err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	var flags uintptr
	if args[0] == "listener" {
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	if flags != 0 {
		_, _ = unix.FcntlInt(fd, unix.F_SETFD, 0) // the listener lasts while it is open
	}
	return unix.Exec(path, args[1:], os.Environ())
}

// detachAllMounts FROM TO renames a path in the working directory after its mount namespace
// has dropped every mount that it can. It needs a namespace of its own.
func detachAllMounts(args []string) error {
	if err := errors.Join(
		unix.Mount("tmpfs", "/dev/shm", "tmpfs", 0, ""), os.Mkdir("/dev/shm/old", 0o700),
		unix.PivotRoot("/dev/shm", "/dev/shm/old"), unix.Unmount("/old", unix.MNT_DETACH),
	); err != nil {
		return err
	}
	return os.Rename(args[0], args[1])
}
