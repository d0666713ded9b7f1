// Command attempt prints what the kernel says to calls that the sandbox refuses. Their
// arguments are invalid, so outside it they fail too, with another error.
// The lab has it as a 32-bit program too.
package main

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func main() {
	const bad = ^uintptr(0)
	for _, c := range []struct {
		name          string
		call, a, b, c uintptr
	}{
		{"tiocsti", unix.SYS_IOCTL, bad, unix.TIOCSTI, 0},
		{"tiocsti-high", unix.SYS_IOCTL, bad, unix.TIOCSTI | bad&^0xffffffff, 0},
		{"tioclinux", unix.SYS_IOCTL, bad, unix.TIOCLINUX, 0},
		{"vsock", unix.SYS_SOCKET, unix.AF_VSOCK, bad, 0},
		{"keyctl", unix.SYS_KEYCTL, bad, 0, 0},
		{"add_key", unix.SYS_ADD_KEY, 0, 0, 0},
		{"io_uring", unix.SYS_IO_URING_REGISTER, bad, bad, 0},
		{"bpf", unix.SYS_BPF, bad, 0, 0},
		{"perf", unix.SYS_PERF_EVENT_OPEN, 0, 0, 0},
		{"userns", unix.SYS_UNSHARE, unix.CLONE_NEWUSER | 1, 0, 0},
		{"empty-mntns", unix.SYS_UNSHARE, 0x00100000 | 1, 0, 0},
		{"open_tree-ns", unix.SYS_OPEN_TREE, bad, 0, bad},
		{"open_tree_attr-ns", unix.SYS_OPEN_TREE_ATTR, bad, 0, bad},
		{"fsmount-ns", unix.SYS_FSMOUNT, bad, bad, 0},
		{"clone3", unix.SYS_CLONE3, 0, 0, 0},
	} {
		_, _, errno := unix.Syscall(c.call, c.a, c.b, c.c)
		fmt.Println(c.name, unix.ErrnoName(errno))
	}
}
