package nofollow

import (
	"cmp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// DescriptorPrefix starts a path that is relative to a directory descriptor. An overlay is
// mounted only in sandboxes, so its files have no other path in the supervisor.
const DescriptorPrefix = "/proc/self/fd/"

// Open opens a path that contains no symlink, other than a leading DescriptorPrefix and descriptor.
func Open(path string, flags int) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS}
	rest, isRelative := strings.CutPrefix(path, DescriptorPrefix)
	if !isRelative {
		return unix.Openat2(unix.AT_FDCWD, path, &how)
	}
	number, relativePath, _ := strings.Cut(rest, "/")
	directory, err := strconv.Atoi(number)
	if err != nil {
		return -1, unix.ENOENT
	}
	how.Resolve |= unix.RESOLVE_BENEATH
	return unix.Openat2(directory, cmp.Or(relativePath, "."), &how)
}

func chmod(path string, mode uint32) error {
	fd, err := Open(path, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Chmod(DescriptorPrefix+strconv.Itoa(fd), mode)
}
