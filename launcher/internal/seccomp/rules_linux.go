package seccomp

import (
	"golang.org/x/sys/unix"
)

// condition is a test of the low 32 bits of a system call's argument.
type condition int

const (
	always condition = iota
	ifEqual
	ifAnyBitSet
	// ifCallerAbove4GiB tests the instruction pointer instead. It holds in libc, and in a position-independent program.
	ifCallerAbove4GiB
)

// rule returns action for call if argument argIndex satisfies condition with value. The first matching rule applies.
type rule struct {
	call      syscallNumbers
	action    uint32
	condition condition
	argIndex  uint32
	value     uint32
}

const (
	actionNotify = unix.SECCOMP_RET_USER_NOTIF
	actionEPERM  = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	// Programs fall back to an older system call after ENOSYS.
	actionENOSYS = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
)

// Flags of Linux 7.
const (
	unshareEmptyMounts = 0x00100000 // UNSHARE_EMPTY_MNTNS
	intoNewNamespace   = 2          // OPEN_TREE_NAMESPACE and FSMOUNT_NAMESPACE
)

// listRules returns the rules for o. They deny the operations that namespaces do not isolate.
func (o Options) listRules() []rule {
	rules := []rule{
		{sysIoctl, actionEPERM, ifEqual, 1, unix.TIOCSTI},
		{sysIoctl, actionEPERM, ifEqual, 1, unix.TIOCLINUX},
		{sysSocket, actionEPERM, ifEqual, 0, unix.AF_VSOCK},
		{sysSocketcall, actionENOSYS, ifEqual, 0, 1}, // socket(), whose family a filter cannot read
		{call: sysAddKey, action: actionEPERM},
		{call: sysRequestKey, action: actionEPERM},
		{call: sysKeyctl, action: actionEPERM},
		{call: sysBPF, action: actionEPERM},
		{call: sysPerfEventOpen, action: actionEPERM},
		{call: sysIOUringSetup, action: actionENOSYS},
		{call: sysIOUringEnter, action: actionENOSYS},
		{call: sysIOUringRegister, action: actionENOSYS},
	}
	// A mount protects its path only in a namespace that has it, and these calls create an empty mount namespace.
	rules = append(rules,
		rule{sysUnshare, actionEPERM, ifAnyBitSet, 0, unshareEmptyMounts},
		rule{sysOpenTree, actionEPERM, ifAnyBitSet, 2, intoNewNamespace},
		rule{sysOpenTreeAttr, actionEPERM, ifAnyBitSet, 2, intoNewNamespace},
		rule{sysFsmount, actionEPERM, ifAnyBitSet, 1, intoNewNamespace},
		rule{call: sysClone3, action: actionENOSYS}, // a filter cannot read its flags
	)
	if !o.Nested {
		rules = append(rules,
			rule{sysClone, actionEPERM, ifAnyBitSet, 0, unix.CLONE_NEWUSER},
			rule{sysUnshare, actionEPERM, ifAnyBitSet, 0, unix.CLONE_NEWUSER},
		)
	}
	if o.DenyGroupKill {
		rules = append(rules, rule{sysKill, actionEPERM, ifEqual, 0, 0})
	}
	if o.Watch&WatchConnections != 0 {
		rules = append(rules, listConnectionRules()...)
	}
	if o.Watch&WatchFiles != 0 {
		rules = append(rules, listFileRules()...)
	}
	if o.Watch&WatchTimestamps != 0 {
		// This leaves Go's programs, whose signal handlers all restart a call.
		rules = append(rules,
			rule{call: sysUtimensat.only64Bit(), action: unix.SECCOMP_RET_ALLOW, condition: ifCallerAbove4GiB},
			rule{call: sysUtimensat.only64Bit(), action: actionNotify},
		)
	}
	return rules
}

// listConnectionRules reports connect and bind on IP sockets. A filter cannot read the
// address, but its length distinguishes it from most Unix and netlink addresses.
func listConnectionRules() []rule {
	const sizeofSockaddrStorage = 128
	var rules []rule
	for _, length := range []uint32{unix.SizeofSockaddrInet4, unix.SizeofSockaddrInet6, sizeofSockaddrStorage} {
		rules = append(rules,
			rule{sysConnect, actionNotify, ifEqual, 2, length},
			rule{sysBind, actionNotify, ifEqual, 2, length},
		)
	}
	return rules
}
