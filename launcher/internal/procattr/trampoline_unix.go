//go:build unix

package procattr

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// trampolineName is the argv[0] that makes this program a trampoline.
	trampolineName = "sluice-exec"
	// trampolineTimeout bounds the wait for a trampoline that another process has stopped.
	trampolineTimeout = 30 * time.Second
)

// execRequest goes over a socket, so that the command's variables do not configure the trampoline's runtime.
type execRequest struct {
	Changes   Changes
	Path      string
	Args, Env []string
}

// execReply is sent empty before the changes are applied, and again after a failure.
// A successful exec closes the socket.
type execReply struct {
	ApplyError string
	ExecErrno  syscall.Errno
}

func init() {
	if len(os.Args) != 2 || os.Args[0] != trampolineName {
		return
	}
	// A set-user-ID program that imports this package must not execute what its caller names.
	fd, err := strconv.Atoi(os.Args[1])
	if err == nil && os.Getuid() == os.Geteuid() && os.Getgid() == os.Getegid() {
		runTrampoline(fd)
	}
	os.Exit(1)
}

// runTrampoline returns only after a failure.
func runTrampoline(fd int) {
	unix.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "trampoline socket")
	var request execRequest
	if gob.NewDecoder(socket).Decode(&request) != nil {
		return
	}
	encoder := gob.NewEncoder(socket)
	if encoder.Encode(execReply{}) != nil {
		return
	}
	var reply execReply
	if err := request.Changes.apply(); err != nil {
		reply.ApplyError = err.Error()
	} else {
		reply.ExecErrno, _ = errors.AsType[syscall.Errno](syscall.Exec(request.Path, request.Args, request.Env))
	}
	_ = encoder.Encode(reply) // the parent may have exited
}

// Trampoline describes the process to start instead of a command, with an empty environment.
type Trampoline struct {
	Path string
	Args []string
	// Socket must become the descriptor that NewTrampoline was given.
	Socket *os.File

	parentSocket *os.File
}

// NewTrampoline prepares a trampoline. The command must not use the descriptor socketFD.
func NewTrampoline(socketFD int) (*Trampoline, error) {
	path, err := findExecutable()
	if err != nil {
		return nil, err
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	unix.CloseOnExec(pair[0])
	unix.CloseOnExec(pair[1])
	_ = unix.SetNonblock(pair[0], true) // Exec reports that it cannot set a deadline
	return &Trampoline{
		Path:         path,
		Args:         []string{trampolineName, strconv.Itoa(socketFD)},
		Socket:       os.NewFile(uintptr(pair[1]), "trampoline socket"),
		parentSocket: os.NewFile(uintptr(pair[0]), "trampoline socket"),
	}, nil
}

// Exec has the started trampoline apply changes and execute path. The error of execve is a [syscall.Errno].
func (t *Trampoline) Exec(changes Changes, path string, args, env []string) error {
	t.Socket.Close()
	err := t.parentSocket.SetDeadline(time.Now().Add(trampolineTimeout))
	if err == nil {
		err = gob.NewEncoder(t.parentSocket).Encode(execRequest{Changes: changes, Path: path, Args: args, Env: env})
	}
	decoder := gob.NewDecoder(t.parentSocket)
	var reply execReply
	if err == nil {
		err = decoder.Decode(&reply)
	}
	if err == nil {
		err = decoder.Decode(&reply)
		if errors.Is(err, io.EOF) {
			return nil
		}
	}
	switch {
	case err != nil:
		return fmt.Errorf("apply the caller's umask and resource limits: %w", err)
	case reply.ApplyError != "":
		return errors.New(reply.ApplyError)
	}
	return reply.ExecErrno
}

// Close closes both ends of the socket.
func (t *Trampoline) Close() {
	t.Socket.Close()
	t.parentSocket.Close()
}

// Start is [exec.Cmd.Start] with the changes applied.
func (c Changes) Start(cmd *exec.Cmd) error {
	if c.IsEmpty() || cmd.Err != nil {
		return cmd.Start()
	}
	const standardStreamCount = 3
	trampoline, err := NewTrampoline(standardStreamCount + len(cmd.ExtraFiles))
	if err != nil {
		return err
	}
	defer trampoline.Close()
	command := execRequest{Path: cmd.Path, Args: cmd.Args, Env: cmd.Environ()}
	cmd.Path = trampoline.Path
	cmd.Args = trampoline.Args
	cmd.Env = []string{}
	cmd.ExtraFiles = append(slices.Clone(cmd.ExtraFiles), trampoline.Socket)
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := trampoline.Exec(c, command.Path, command.Args, command.Env); err != nil {
		_ = cmd.Process.Kill() // it may have exited
		_ = cmd.Wait()         // err is more specific
		return &os.PathError{Op: "exec", Path: command.Path, Err: err}
	}
	return nil
}
