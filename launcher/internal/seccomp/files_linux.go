package seccomp

import (
	"encoding/binary"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Access is the operation that a system call performs on a path.
type Access int

// The kinds of access.
const (
	AccessRead Access = iota
	AccessWrite
	AccessCreate
	AccessCreateExclusive // fails if the path exists

	accessFromFlags   // the next argument is the flags of open(2)
	accessFromOpenHow // the next argument points to a struct open_how
	accessFromMode    // the next argument is the mode of access(2)
)

// pathOperand gives the argument indexes of a path and of its base directory descriptor.
type pathOperand struct {
	call                syscallNumbers
	dirIndex, pathIndex int
	access              Access
}

var pathOperands = []pathOperand{
	{sysOpenat, 0, 1, accessFromFlags},
	{sysOpen, absent, 0, accessFromFlags},
	{sysOpenat2, 0, 1, accessFromOpenHow},
	{sysCreat.only64Bit(), absent, 0, AccessCreate},
	{sysExecve, absent, 0, AccessRead},
	{sysNewfstatat, 0, 1, AccessRead},
	{sysStatx, 0, 1, AccessRead},
	{sysStat.only64Bit(), absent, 0, AccessRead},
	{sysLstat.only64Bit(), absent, 0, AccessRead},
	{sysAccess.only64Bit(), absent, 0, accessFromMode},
	{sysFaccessat.only64Bit(), 0, 1, accessFromMode},
	{sysFaccessat2.only64Bit(), 0, 1, accessFromMode},
	{sysChdir.only64Bit(), absent, 0, AccessRead},
	{sysMkdir.only64Bit(), absent, 0, AccessCreateExclusive},
	{sysMkdirat.only64Bit(), 0, 1, AccessCreateExclusive},
	{sysMknodat.only64Bit(), 0, 1, AccessCreateExclusive},
	{sysUnlink.only64Bit(), absent, 0, AccessWrite},
	{sysRmdir.only64Bit(), absent, 0, AccessWrite},
	{sysUnlinkat.only64Bit(), 0, 1, AccessWrite},
	{sysTruncate.only64Bit(), absent, 0, AccessWrite},
	{sysChmod.only64Bit(), absent, 0, AccessWrite},
	{sysFchmodat.only64Bit(), 0, 1, AccessWrite},
	{sysFchownat.only64Bit(), 0, 1, AccessWrite},
	{sysUtimensat.only64Bit(), 0, 1, AccessWrite},
	{sysSymlink.only64Bit(), absent, 1, AccessCreateExclusive},
	{sysSymlinkat.only64Bit(), 1, 2, AccessCreateExclusive},
	{sysLink.only64Bit(), absent, 1, AccessCreateExclusive},
	{sysLinkat.only64Bit(), 2, 3, AccessCreateExclusive},
	{sysRename, absent, 0, AccessWrite},
	{sysRename, absent, 1, AccessCreate},
	{sysRenameat, 0, 1, AccessWrite},
	{sysRenameat, 2, 3, AccessCreate},
	{sysRenameat2.only64Bit(), 0, 1, AccessWrite},
	{sysRenameat2.only64Bit(), 2, 3, AccessCreate},
}

func listFileRules() []rule {
	// With AT_EMPTY_PATH these are fstat, which has no path and is very frequent.
	rules := []rule{
		{sysNewfstatat, unix.SECCOMP_RET_ALLOW, ifAnyBitSet, 3, unix.AT_EMPTY_PATH},
		{sysStatx, unix.SECCOMP_RET_ALLOW, ifAnyBitSet, 2, unix.AT_EMPTY_PATH},
		{call: sysConnect, action: actionNotify}, // a Unix socket has a path
	}
	for _, p := range pathOperands {
		rules = append(rules, rule{call: p.call, action: actionNotify})
	}
	return rules
}

// Paths calls visit for each path argument, made absolute in the calling process's mount namespace.
func (c *Call) Paths(visit func(path string, access Access)) {
	visitAbsolute := func(p pathArg, access Access) {
		if filepath.IsAbs(p.path) {
			visit(p.path, access)
		} else if dir, err := os.Readlink(c.getBaseDirLink(p)); err == nil && p.path != "" && filepath.IsAbs(dir) {
			visit(dir+"/"+p.path, access)
		}
	}
	for _, p := range pathOperands {
		if c.isSyscall(p.call) {
			visitAbsolute(c.readPathArg(p.dirIndex, p.pathIndex), c.decodeAccess(p))
		}
	}
	if c.isSyscall(sysConnect) {
		var buf [unix.SizeofSockaddrUnix]byte
		sa := c.readMemory(c.args[1], buf[:min(uint64(len(buf)), c.args[2])], func([]byte) bool { return false })
		if len(sa) > 2 && binary.NativeEndian.Uint16(sa) == unix.AF_UNIX {
			visitAbsolute(pathArg{unix.AT_FDCWD, unix.ByteSliceToString(sa[2:])}, AccessRead)
		}
	}
}

func (c *Call) decodeAccess(p pathOperand) Access {
	flags := c.args[p.pathIndex+1]
	switch p.access {
	case accessFromMode:
		if flags&unix.W_OK != 0 {
			return AccessWrite
		}
		return AccessRead
	case accessFromOpenHow:
		var how [8]byte
		c.readMemory(flags, how[:], func([]byte) bool { return false })
		flags = binary.NativeEndian.Uint64(how[:])
	case accessFromFlags:
	default:
		return p.access
	}
	switch {
	case flags&unix.O_CREAT != 0:
		return AccessCreate
	case flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0:
		return AccessWrite
	}
	return AccessRead
}

// TimestampPath returns the path, as the caller has written it, of the file whose times the call sets.
func (c *Call) TimestampPath() (path string, ok bool) {
	if !c.isSyscall(sysUtimensat.only64Bit()) {
		return "", false
	}
	return c.readPathArg(0, 1).path, true
}
