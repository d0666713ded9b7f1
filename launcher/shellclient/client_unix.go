//go:build unix

package shellclient

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sluice/sluice/launcher/internal/jobcontrol"
	"github.com/sluice/sluice/launcher/internal/procattr/inherited"
	"github.com/sluice/sluice/launcher/internal/shellwire"
	"github.com/sluice/sluice/launcher/internal/usersocket/rawsocket"
	"github.com/sluice/sluice/policy/agent/shellpath"
	"github.com/sluice/sluice/policy/hostenv/xdg"
)

// Conn is a connection for one command.
type Conn struct{ socket *os.File }

func dial(directory, name string) (*Conn, error) {
	fd, err := rawsocket.Connect(directory, name)
	if err != nil {
		return nil, err
	}
	return &Conn{socket: os.NewFile(uintptr(fd), name)}, nil
}

// DialAgentChannel connects to the session of an agent's commands. Outside the sandbox
// of an agent's own process, its error is [os.ErrNotExist].
func DialAgentChannel() (*Conn, error) { return dial(shellpath.ChannelDir, shellpath.ChannelName) }

// Dial connects to the running session of target.
func Dial(target Target) (*Conn, error) {
	stateDir := xdg.FindStateDir(os.Getenv)
	if stateDir == "" {
		return nil, errors.New("cannot determine the home directory: set HOME")
	}
	return dial(filepath.Join(stateDir, xdg.SessionsName), filepath.Base(target.Name)+SocketSuffix)
}

// Run runs args with the streams, variables and attributes of this process, and forwards its signals.
// It returns the exit status, and the signal that ended the command or 0.
func (c *Conn) Run(args []string) (status int, signal syscall.Signal, _ error) {
	defer c.socket.Close()
	directory, err := syscall.Getwd()
	if err != nil {
		return 0, 0, fmt.Errorf("the working directory is gone or unreadable: %w", err)
	}
	request := shellwire.Request{Dir: directory, Args: args, Env: os.Environ()}
	request.Attributes, err = inherited.ReadForChildren()
	if err != nil {
		return 0, 0, err
	}
	if err := c.sendRequest(request.Encode()); err != nil {
		return 0, 0, fmt.Errorf("send the command to its session: %w", err)
	}
	// A signal that arrives before this ends the process, and the server then ends the command.
	jobcontrol.Subscribe(jobcontrol.ListSignalsWithoutStop()).Start(func(received syscall.Signal) {
		_, _ = c.socket.Write([]byte{byte(received)}) // the read detects a broken connection
	})
	var reply shellwire.Reply
	if _, err := io.ReadFull(c.socket, reply[:]); err != nil {
		return 0, 0, errors.New("the session has ended")
	}
	return int(reply[0]), syscall.Signal(reply[1]), nil
}

func (c *Conn) sendRequest(data []byte) error {
	rights := syscall.UnixRights(syscall.Stdin, syscall.Stdout, syscall.Stderr)
	for {
		sentCount, err := syscall.SendmsgN(int(c.socket.Fd()), data, rights, nil, 0)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err == nil && sentCount < len(data) {
			_, err = c.socket.Write(data[sentCount:])
		}
		return err
	}
}
