package pidrange

import (
	"math/rand/v2"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// fileName is a file whose one byte is the next index to try. A lock on offset N holds the range with index N.
const fileName = "pid-ranges.v1"

// Lease holds a range until Release, or until the process exits.
type Lease struct {
	Index uint8
	fd    int
}

// Acquire leases the next free range. If the file in stateDirectory cannot be used, or every range is
// held, the lease has a random index and excludes nothing.
func Acquire(stateDirectory string) *Lease {
	const flags = unix.O_RDWR | unix.O_CREAT | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Open(filepath.Join(stateDirectory, fileName), flags, 0o600)
	lease := &Lease{Index: uint8(rand.UintN(rangeCount)), fd: fd}
	if err != nil {
		return lease
	}
	next := []byte{lease.Index}
	_, _ = unix.Pread(fd, next, 0) // a new file is empty
	for range rangeCount {
		index := next[0]
		next[0]++
		lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(index), Len: 1}
		if unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, &lock) == nil {
			lease.Index = index
			_, _ = unix.Pwrite(fd, next, 0) // the lock alone separates concurrent sandboxes
			break
		}
	}
	return lease
}

// Release frees the range.
func (l *Lease) Release() {
	if l.fd >= 0 {
		unix.Close(l.fd)
		l.fd = -1
	}
}
