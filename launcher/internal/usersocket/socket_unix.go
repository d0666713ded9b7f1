//go:build unix

package usersocket

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher/internal/usersocket/rawsocket"
)

const listenBacklog = 1024

// Listen creates the socket name in directory. Closing the listener does not remove it.
func Listen(directory, name string) (*net.UnixListener, error) {
	fd, err := rawsocket.Open(directory, name, func(fd int, address unix.Sockaddr) error {
		return errors.Join(unix.Bind(fd, address), unix.Listen(fd, listenBacklog))
	})
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), name)
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	return listener.(*net.UnixListener), nil
}

// IsAuthorized reports whether the peer of conn is the user of this process, outside any sandbox.
func IsAuthorized(conn *net.UnixConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	authorized := false
	err = raw.Control(func(fd uintptr) { authorized = isAuthorizedPeer(int(fd)) })
	return err == nil && authorized
}

// Dial connects to the socket name in directory.
// Unlike [rawsocket.Connect], it fails with EAGAIN if the backlog is full.
func Dial(directory, name string) (net.Conn, error) {
	fd, err := rawsocket.Open(directory, name, func(fd int, address unix.Sockaddr) error {
		if err := unix.SetNonblock(fd, true); err != nil {
			return err
		}
		return unix.Connect(fd, address)
	})
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), name)
	defer socket.Close()
	return net.FileConn(socket)
}
