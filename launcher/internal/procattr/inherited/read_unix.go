//go:build unix

package inherited

import (
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Read returns the attributes of this process.
func Read() (Attributes, error) {
	// On Linux, 0 in place of the process ID would mean the calling thread.
	priority, err := unix.Getpriority(unix.PRIO_PROCESS, os.Getpid())
	if err != nil {
		return Attributes{}, os.NewSyscallError("getpriority", err)
	}
	attributes := Attributes{Umask: readUmask(), Nice: convertPriorityToNice(priority)}
	for _, limit := range resources {
		var value unix.Rlimit
		if err := unix.Getrlimit(limit.Resource, &value); err != nil {
			return Attributes{}, fmt.Errorf("read %s: %w", limit.Name, err)
		}
		limit.Soft = value.Cur
		limit.Hard = value.Max
		attributes.Limits = append(attributes.Limits, limit)
	}
	return attributes, nil
}

var umaskMutex sync.Mutex

// swapUmask reads the umask by setting it. A file that another thread creates meanwhile is private.
func swapUmask() int {
	umaskMutex.Lock()
	defer umaskMutex.Unlock()
	umask := unix.Umask(0o077)
	unix.Umask(umask)
	return umask
}

// Go raises its own soft RLIMIT_NOFILE at start-up, and does not export the original value. syscall.Exec
// puts that back before it calls execve, and leaves it when the call fails.
var restoreFileLimit = sync.OnceFunc(func() { _ = syscall.Exec("", nil, nil) })

// ReadForChildren returns the attributes that a child of this process would get. It lowers
// the soft RLIMIT_NOFILE of this process to the value that it was started with.
func ReadForChildren() (Attributes, error) {
	restoreFileLimit()
	return Read()
}
