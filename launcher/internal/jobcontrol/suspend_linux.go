package jobcontrol

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher/internal/sigaction"
)

// SuspendSelf stops this process with SIGTSTP, and returns when it is continued. The Go runtime keeps its
// handler for any signal that was once subscribed to, so the default action is installed temporarily.
func SuspendSelf() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous, err := sigaction.Swap(unix.SIGTSTP, sigaction.Action{})
	if err != nil {
		return
	}
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGTSTP)
	_, _ = sigaction.Swap(unix.SIGTSTP, previous)
}
