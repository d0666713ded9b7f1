package seccomp

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

type abi struct {
	auditArch uint32
	column    int
}

var abisByArch = map[string][]abi{
	"amd64": {{unix.AUDIT_ARCH_X86_64, 0}, {unix.AUDIT_ARCH_I386, 1}},
	"arm64": {{unix.AUDIT_ARCH_AARCH64, 2}, {unix.AUDIT_ARCH_ARM, 3}},
}

// Offsets in struct seccomp_data.
const (
	offsetNumber         = 0
	offsetArch           = 4
	offsetCallerHighWord = 12
	offsetArgs           = 16
)

const x32Bit = 0x40000000

func loadWord(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

// compileRule returns instructions that expect the system call number in the accumulator, and leave it there.
func compileRule(r rule, number int32) []bpf.Instruction {
	if r.condition == always {
		return []bpf.Instruction{
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(number), SkipFalse: 1},
			bpf.RetConstant{Val: r.action},
		}
	}
	test := bpf.JumpEqual
	offset := offsetArgs + 8*r.argIndex
	switch r.condition {
	case ifAnyBitSet:
		test = bpf.JumpBitsSet
	case ifCallerAbove4GiB:
		test = bpf.JumpGreaterThan // than a value of 0
		offset = offsetCallerHighWord
	}
	return []bpf.Instruction{
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(number), SkipFalse: 4},
		loadWord(offset),
		bpf.JumpIf{Cond: test, Val: r.value, SkipFalse: 1},
		bpf.RetConstant{Val: r.action},
		loadWord(offsetNumber),
	}
}

// compileFilter returns a filter that allows a system call without a rule by its number
// alone. The kernel caches that result, and never runs the filter for such a call.
func compileFilter(abis []abi, rules []rule) []bpf.Instruction {
	program := []bpf.Instruction{loadWord(offsetArch)}
	for _, target := range abis {
		body := []bpf.Instruction{
			loadWord(offsetNumber),
			bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: x32Bit, SkipFalse: 1},
			bpf.RetConstant{Val: actionENOSYS},
		}
		for _, r := range rules {
			if number := r.call[target.column]; number != absent {
				body = append(body, compileRule(r, number)...)
			}
		}
		body = append(body, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW})
		// A conditional jump can skip only 255 instructions.
		program = append(program,
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: target.auditArch, SkipTrue: 1},
			bpf.Jump{Skip: uint32(len(body))},
		)
		program = append(program, body...)
	}
	return append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS})
}

// Install applies the filter to the calling thread. It returns the notification
// listener, or -1 if the kernel refuses to create one.
func Install(o Options) (listener int, err error) {
	if abisByArch[runtime.GOARCH] == nil {
		return -1, errors.New("unsupported architecture " + runtime.GOARCH)
	}
	// Even with no watched call, the listener tells when the filter's last process has exited.
	// Since Linux 5.19 a notification that has been received cannot be interrupted with EINTR.
	for _, flags := range []uintptr{unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0} {
		listener, err = installFilter(o, flags|unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
		if err == nil {
			return listener, nil
		}
	}
	o.Watch = 0
	_, err = installFilter(o, 0)
	return -1, err
}

func installFilter(o Options, flags uintptr) (int, error) {
	instructions, err := bpf.Assemble(compileFilter(abisByArch[runtime.GOARCH], o.listRules()))
	if err != nil {
		return -1, err
	}
	filter := make([]unix.SockFilter, len(instructions))
	for index, raw := range instructions {
		filter[index] = unix.SockFilter{Code: raw.Op, Jt: raw.Jt, Jf: raw.Jf, K: raw.K}
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Kernels before 5.16 would otherwise turn on a speculation barrier that slows builds.
	flags |= unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}
