package mount

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// namespaceThread is a thread in a mount namespace of its own that lasts as long as the process.
// A mount can only be cloned from the namespace in which it is attached, and a command's
// namespace ends with the command.
//
// The namespace belongs to a new user namespace, so it receives the host's mount events
// and propagates none back (mount_namespaces(7)).
type namespaceThread struct {
	calls chan func()
}

func startNamespaceThread() (*namespaceThread, error) {
	thread := &namespaceThread{calls: make(chan func())}
	started := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // never unlocked, so no other goroutine runs in the namespace
		err := unix.Unshare(unix.CLONE_FS | unix.CLONE_NEWNS)
		started <- os.NewSyscallError("unshare", err)
		if err != nil {
			return
		}
		for call := range thread.calls {
			call()
		}
	}()
	return thread, <-started
}

// runCall runs call on the thread. call must not wait for another sandbox, which may be waiting for this thread.
func (t *namespaceThread) runCall(call func() error) error {
	result := make(chan error, 1)
	t.calls <- func() { result <- call() }
	return <-result
}
