//go:build unix

package ipc

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const maxFDs = 253 // SCM_MAX_FD

// envelope carries the number of descriptors that belong to a message. The encoding is gob
// because arguments and paths are bytes, which JSON would not preserve.
type envelope[T any] struct {
	Body T
	FDs  int
}

// Conn sends Out and receives In. Any goroutine may send; one receives.
type Conn[Out, In any] struct {
	socket *net.UnixConn

	mu      sync.Mutex
	out     bytes.Buffer
	encoder *gob.Encoder

	in      FDReader
	decoder *gob.Decoder
}

// NewConn takes ownership of the socket fd.
func NewConn[Out, In any](fd int) (*Conn[Out, In], error) {
	f := os.NewFile(uintptr(fd), "sandbox control")
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("descriptor %d is not a Unix socket", fd), conn.Close())
	}
	return WrapConn[Out, In](socket), nil
}

// WrapConn takes ownership of socket.
func WrapConn[Out, In any](socket *net.UnixConn) *Conn[Out, In] {
	c := &Conn[Out, In]{socket: socket, in: FDReader{socket: socket}}
	c.encoder = gob.NewEncoder(&c.out)
	c.decoder = gob.NewDecoder(&c.in)
	return c
}

// Send sends a message with copies of fds.
func (c *Conn[Out, In]) Send(message Out, fds ...int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.Reset()
	if err := c.encoder.Encode(envelope[Out]{message, len(fds)}); err != nil {
		return err
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	n, _, err := c.socket.WriteMsgUnix(c.out.Bytes(), rights, nil)
	if err == nil && n < c.out.Len() {
		_, err = c.socket.Write(c.out.Bytes()[n:])
	}
	return err
}

// Receive returns the next message and its descriptors, which the caller must close.
func (c *Conn[Out, In]) Receive() (In, []int, error) {
	var e envelope[In]
	if err := c.decoder.Decode(&e); err != nil {
		return e.Body, nil, err
	}
	if e.FDs > len(c.in.fds) {
		return e.Body, nil, errors.New("descriptors were lost; the limit on open files may be too low")
	}
	fds := c.in.fds[:e.FDs:e.FDs]
	c.in.fds = c.in.fds[e.FDs:]
	return e.Body, fds, nil
}

// Close closes the socket.
func (c *Conn[Out, In]) Close() error { return c.socket.Close() }

// FDReader queues the descriptors that arrive with the bytes.
type FDReader struct {
	socket *net.UnixConn
	fds    []int
}

// NewFDReader returns a reader of socket.
func NewFDReader(socket *net.UnixConn) *FDReader { return &FDReader{socket: socket} }

// TakeFDs returns the descriptors that have arrived, which the caller must close.
func (r *FDReader) TakeFDs() []int {
	fds := r.fds
	r.fds = nil
	return fds
}

func (r *FDReader) Read(p []byte) (int, error) {
	oob := make([]byte, unix.CmsgSpace(4*maxFDs))
	n, oobn, _, _, err := r.socket.ReadMsgUnix(p, oob)
	messages, _ := unix.ParseSocketControlMessage(oob[:max(oobn, 0)]) // Receive detects missing descriptors
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m)
		r.fds = append(r.fds, fds...)
	}
	return max(n, 0), err
}

// CloseAll closes descriptors.
func CloseAll(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}
