package seccomp

// syscallNumbers is a system call's number in each ABI: x86-64, i386, arm64 and 32-bit Arm.
// A 64-bit process can make 32-bit calls, so both ABIs of an architecture are filtered.
type syscallNumbers [4]int32

// absent marks a system call that an ABI does not have, or an argument that a system call does not have.
const absent = -1

// only64Bit returns n without its 32-bit ABIs.
func (n syscallNumbers) only64Bit() syscallNumbers { return syscallNumbers{n[0], absent, n[2], absent} }

// Package unix exports only the numbers of GOARCH. TestSyscallNumbersMatchXSys
// compares each variable, by its name, with that package's tables for all four ABIs.
var (
	sysAccess          = syscallNumbers{21, 33, absent, 33}
	sysAddKey          = syscallNumbers{248, 286, 217, 309}
	sysBind            = syscallNumbers{49, 361, 200, 282}
	sysBPF             = syscallNumbers{321, 357, 280, 386}
	sysChdir           = syscallNumbers{80, 12, 49, 12}
	sysChmod           = syscallNumbers{90, 15, absent, 15}
	sysClone           = syscallNumbers{56, 120, 220, 120}
	sysClone3          = syscallNumbers{435, 435, 435, 435}
	sysConnect         = syscallNumbers{42, 362, 203, 283}
	sysCreat           = syscallNumbers{85, 8, absent, 8}
	sysExecve          = syscallNumbers{59, 11, 221, 11}
	sysFaccessat       = syscallNumbers{269, 307, 48, 334}
	sysFaccessat2      = syscallNumbers{439, 439, 439, 439}
	sysFchmodat        = syscallNumbers{268, 306, 53, 333}
	sysFchownat        = syscallNumbers{260, 298, 54, 325}
	sysFsmount         = syscallNumbers{432, 432, 432, 432}
	sysIOUringEnter    = syscallNumbers{426, 426, 426, 426}
	sysIOUringRegister = syscallNumbers{427, 427, 427, 427}
	sysIOUringSetup    = syscallNumbers{425, 425, 425, 425}
	sysIoctl           = syscallNumbers{16, 54, 29, 54}
	sysKeyctl          = syscallNumbers{250, 288, 219, 311}
	sysKill            = syscallNumbers{62, 37, 129, 37}
	sysLink            = syscallNumbers{86, 9, absent, 9}
	sysLinkat          = syscallNumbers{265, 303, 37, 330}
	sysLstat           = syscallNumbers{6, 107, absent, 107}
	sysMkdir           = syscallNumbers{83, 39, absent, 39}
	sysMkdirat         = syscallNumbers{258, 296, 34, 323}
	sysMknodat         = syscallNumbers{259, 297, 33, 324}
	sysNewfstatat      = syscallNumbers{262, absent, 79, absent}
	sysOpen            = syscallNumbers{2, 5, absent, 5}
	sysOpenTree        = syscallNumbers{428, 428, 428, 428}
	sysOpenTreeAttr    = syscallNumbers{467, 467, 467, 467}
	sysOpenat          = syscallNumbers{257, 295, 56, 322}
	sysOpenat2         = syscallNumbers{437, 437, 437, 437}
	sysPerfEventOpen   = syscallNumbers{298, 336, 241, 364}
	sysRename          = syscallNumbers{82, 38, absent, 38}
	sysRenameat        = syscallNumbers{264, 302, 38, 329}
	sysRenameat2       = syscallNumbers{316, 353, 276, 382}
	sysRequestKey      = syscallNumbers{249, 287, 218, 310}
	sysRmdir           = syscallNumbers{84, 40, absent, 40}
	sysSocket          = syscallNumbers{41, 359, 198, 281}
	sysSocketcall      = syscallNumbers{absent, 102, absent, absent}
	sysStat            = syscallNumbers{4, 106, absent, 106}
	sysStatx           = syscallNumbers{332, 383, 291, 397}
	sysSymlink         = syscallNumbers{88, 83, absent, 83}
	sysSymlinkat       = syscallNumbers{266, 304, 36, 331}
	sysTruncate        = syscallNumbers{76, 92, 45, 92}
	sysUnlink          = syscallNumbers{87, 10, absent, 10}
	sysUnlinkat        = syscallNumbers{263, 301, 35, 328}
	sysUnshare         = syscallNumbers{272, 310, 97, 337}
	sysUtimensat       = syscallNumbers{280, 320, 88, 348}
)
