package relay

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

const (
	pipeSize = 1 << 20
	// A user's pipes share a budget of 64 MiB, past which every new pipe of theirs is tiny.
	maxPipes = 16
)

type pipe struct{ r, w int }

// pipes holds the idle pipes, and nil for each that has not been made yet.
var pipes = func() chan *pipe {
	c := make(chan *pipe, maxPipes)
	for range maxPipes {
		c <- nil
	}
	return c
}()

// acquirePipe returns nil when every pipe is busy.
func acquirePipe() *pipe {
	select {
	case p := <-pipes:
		if p != nil {
			return p
		}
		var fds [2]int
		if unix.Pipe2(fds[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
			pipes <- nil
			return nil
		}
		_, _ = unix.FcntlInt(uintptr(fds[0]), unix.F_SETPIPE_SZ, pipeSize) // a small pipe is only slower
		return &pipe{fds[0], fds[1]}
	default:
		return nil
	}
}

// chunk is data on its way between two sockets, in a buffer or in a pipe.
type chunk struct {
	buf      *buffer
	pipe     *pipe
	from, to int
}

func (c *chunk) fill(fd int, bulk bool) (err error) {
	if bulk {
		c.pipe = acquirePipe()
	}
	c.from = 0
	if c.pipe != nil {
		var n int64
		n, err = unix.Splice(fd, nil, c.pipe.w, nil, pipeSize, unix.SPLICE_F_NONBLOCK)
		c.to = int(n)
	} else {
		c.buf = buffers.Get().(*buffer)
		c.to, err = unix.Read(fd, c.buf[:])
	}
	c.to = max(c.to, 0)
	if c.to == 0 {
		c.release()
	}
	return err
}

func (c *chunk) flush(fd int) (err error) {
	for n := 0; c.from < c.to && err == nil; c.from += max(n, 0) {
		if c.pipe != nil {
			var moved int64
			moved, err = unix.Splice(c.pipe.r, nil, fd, nil, c.to-c.from, unix.SPLICE_F_NONBLOCK)
			n = int(moved)
		} else {
			n, err = unix.Write(fd, c.buf[c.from:c.to])
		}
	}
	return err
}

func (c *chunk) release() {
	switch {
	case c.buf != nil:
		buffers.Put(c.buf)
	case c.pipe != nil && c.from == c.to:
		pipes <- c.pipe
	case c.pipe != nil: // it still holds this connection's bytes
		unix.Close(c.pipe.r)
		unix.Close(c.pipe.w)
		pipes <- nil
	}
	c.buf = nil
	c.pipe = nil
}

// copyStream copies src to dst, by splice once the data comes in bulk. Unlike
// io.Copy it holds neither a pipe nor a buffer while the connection is idle.
func copyStream(dst, src *net.TCPConn) (total int64, readErr, writeErr error) {
	in, readErr := src.SyscallConn()
	out, writeErr := dst.SyscallConn()
	var c chunk
	var err error
	bulk := false
	fill := func(fd uintptr) bool {
		err = c.fill(int(fd), bulk)
		return !errors.Is(err, unix.EAGAIN)
	}
	flush := func(fd uintptr) bool {
		err = c.flush(int(fd))
		return !errors.Is(err, unix.EAGAIN)
	}
	for readErr == nil && writeErr == nil {
		readErr = in.Read(fill)
		if readErr == nil {
			readErr = err
		}
		if readErr != nil || c.to == 0 {
			break
		}
		writeErr = out.Write(flush)
		if writeErr == nil {
			writeErr = err
		}
		total = total + int64(c.from)
		bulk = c.to >= bufferSize/2
		c.release()
	}
	return total, readErr, writeErr
}

// HasPendingConn reports whether a connection waits to be accepted.
func HasPendingConn(l *net.TCPListener) bool {
	n := 0
	if raw, err := l.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) })
	}
	return n > 0
}
