package nofollow

import "golang.org/x/sys/unix"

// atSymlinkNoFollowAny is AT_SYMLINK_NOFOLLOW_ANY of <sys/fcntl.h>.
const atSymlinkNoFollowAny = 0x0800

// Open opens a path that contains no symlink, and returns its descriptor.
func Open(path string, flags int) (int, error) {
	return unix.Open(path, flags|unix.O_CLOEXEC|unix.O_NOFOLLOW_ANY, 0)
}

func chmod(path string, mode uint32) error {
	return unix.Fchmodat(unix.AT_FDCWD, path, mode, atSymlinkNoFollowAny)
}
