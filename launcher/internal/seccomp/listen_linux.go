package seccomp

import (
	"errors"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is struct seccomp_notif.
type notification struct {
	id     uint64
	pid    uint32
	flags  uint32
	number int32
	arch   uint32
	ip     uint64
	args   [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// Call is a system call that is suspended until its handler returns. It then continues unchanged, unless it is omitted.
type Call struct {
	notification
	listener   int
	reply      response
	pathBuffer []byte
}

// Omit makes the call return 0 without an effect.
func (c *Call) Omit() { c.reply.flags = 0 }

func (c *Call) isSyscall(sys syscallNumbers) bool {
	for _, a := range abisByArch[runtime.GOARCH] {
		if a.auditArch == c.arch {
			return sys[a.column] == c.number
		}
	}
	return false
}

// Serve calls handle for each notification. It closes listener and returns when no process uses the filter.
func Serve(listener int, watch Watch, handle func(*Call)) {
	timeout := -1
	if watch&WatchFiles != 0 {
		// File notifications are frequent, so they get a blocking thread, which Linux 6.6 and later wake synchronously.
		_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	} else if unix.SetNonblock(listener, true) == nil {
		timeout = 0 // Go's poller waits, so that a connect is served along with the proxy's sockets
	}
	f := os.NewFile(uintptr(listener), "seccomp listener")
	defer f.Close()
	raw, _ := f.SyscallConn() // fails only for a nil file
	poll := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
	c := new(Call)
	pathBuffer := make([]byte, unix.PathMax)
	_ = raw.Read(func(uintptr) (ended bool) {
		for {
			if n, err := unix.Poll(poll, timeout); errors.Is(err, unix.EINTR) {
				continue
			} else if err != nil || poll[0].Revents&unix.POLLIN == 0 {
				return n != 0
			}
			*c = Call{listener: listener, pathBuffer: pathBuffer}
			if !c.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c.notification)) {
				continue // the caller was interrupted or killed
			}
			c.reply = response{id: c.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			handle(c)
			c.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&c.reply))
		}
	})
}

func (c *Call) ioctl(request uintptr, arg unsafe.Pointer) bool {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c.listener), request, uintptr(arg)); errno != unix.EINTR {
			return errno == 0
		}
	}
}
