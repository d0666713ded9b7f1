//go:build unix

// Package rawsocket opens the sockets of package usersocket without package net, which sluice-sh does not link.
package rawsocket

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Open creates a Unix socket, and calls attach to connect or bind it to name in directory.
func Open(directory, name string, attach func(int, unix.Sockaddr) error) (int, error) {
	directoryFile, err := os.Open(directory)
	if err != nil {
		return -1, err
	}
	defer directoryFile.Close()
	syscall.ForkLock.RLock()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	unix.CloseOnExec(fd)
	syscall.ForkLock.RUnlock()
	if err != nil {
		return -1, os.NewSyscallError("socket "+name, err)
	}
	if err := attach(fd, &unix.SockaddrUnix{Name: getShortPath(directoryFile) + "/" + name}); err != nil {
		unix.Close(fd)
		return -1, os.NewSyscallError("socket "+name, err)
	}
	return fd, nil
}

// Connect returns the descriptor of a connection to the socket name in directory.
func Connect(directory, name string) (int, error) { return Open(directory, name, unix.Connect) }
