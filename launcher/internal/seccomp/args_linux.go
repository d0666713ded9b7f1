package seccomp

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// maxReadBytes exceeds the length of most paths.
const maxReadBytes = 256

// readPage copies from the calling process's memory, and stops at the end of a page.
func (c *Call) readPage(address uint64, buf []byte) []byte {
	page := uint64(os.Getpagesize())
	size := min(uint64(len(buf)), page-address%page)
	n, err := unix.ProcessVMReadv(
		int(c.pid),
		[]unix.Iovec{{Base: &buf[0], Len: size}},
		[]unix.RemoteIovec{{Base: uintptr(address), Len: int(size)}},
		0,
	)
	if err != nil {
		return nil
	}
	return buf[:n]
}

// readMemory reads until buf is full, the memory ends, or isComplete returns true for the last part read.
func (c *Call) readMemory(address uint64, buf []byte, isComplete func([]byte) bool) []byte {
	n := 0
	for n < len(buf) {
		part := c.readPage(address+uint64(n), buf[n:min(len(buf), n+maxReadBytes)])
		n += len(part)
		if len(part) == 0 || isComplete(part) {
			break
		}
	}
	return buf[:n]
}

// Address returns the IP address that the call connects or binds to.
func (c *Call) Address() (address netip.AddrPort, isBind, ok bool) {
	isBind = c.isSyscall(sysBind)
	if !isBind && !c.isSyscall(sysConnect) {
		return address, false, false
	}
	var buf [24]byte
	sa := c.readMemory(c.args[1], buf[:], func([]byte) bool { return false })
	var addr netip.Addr
	switch family := binary.NativeEndian.Uint16(buf[:]); {
	case family == unix.AF_INET && len(sa) >= 8:
		addr = netip.AddrFrom4([4]byte(sa[4:]))
	case family == unix.AF_INET6 && len(sa) == 24:
		addr = netip.AddrFrom16([16]byte(sa[8:])).Unmap()
	}
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(buf[2:])), isBind, addr.IsValid()
}

// pathArg is a path argument with its base directory descriptor.
type pathArg struct {
	dirfd int32
	path  string
}

// readPathArg reads argument pathIndex as a path relative to argument dirIndex, or to the working
// directory if dirIndex is absent.
func (c *Call) readPathArg(dirIndex, pathIndex int) pathArg {
	p := pathArg{dirfd: unix.AT_FDCWD}
	if dirIndex != absent {
		p.dirfd = int32(c.args[dirIndex])
	}
	p.path = unix.ByteSliceToString(
		c.readMemory(c.args[pathIndex], c.pathBuffer, func(part []byte) bool { return bytes.IndexByte(part, 0) >= 0 }),
	)
	return p
}

// getBaseDirLink returns the symlink in /proc to the directory that p is relative to.
func (c *Call) getBaseDirLink(p pathArg) string {
	switch {
	case filepath.IsAbs(p.path):
		return fmt.Sprintf("/proc/%d/root", c.pid)
	case p.dirfd == unix.AT_FDCWD:
		return fmt.Sprintf("/proc/%d/cwd", c.pid)
	}
	return fmt.Sprintf("/proc/%d/fd/%d", c.pid, p.dirfd)
}
