//go:build unix

package sessiond

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/shellwire"
	"github.com/sluice/sluice/launcher/internal/usersocket"
)

// standardFDs are the descriptors that sluice-sh sends.
var standardFDs = []int{syscall.Stdin, syscall.Stdout, syscall.Stderr}

// serveShellConn runs the command of one sluice-sh. prepare may change the command, or reject it.
func (r *commandRunner) serveShellConn(socket *net.UnixConn, newReporter NewReporter, prepare func(*Command) error) {
	defer socket.Close()
	reader := ipc.NewFDReader(socket)
	var header [shellwire.HeaderSize]byte
	_, err := io.ReadFull(reader, header[:])
	fds := reader.TakeFDs()
	if err != nil || len(fds) != len(standardFDs) {
		ipc.CloseAll(fds)
		return
	}
	files := openClientFiles(standardFDs, fds)
	reporter := newReporter(files[syscall.Stderr])
	var outcome Outcome
	request, err := shellwire.ReadRequest(header, socket)
	if err == nil {
		command := &Command{Args: request.Args, Env: request.Env, Dir: request.Dir}
		err = prepare(command)
		if err == nil {
			client := &shellClient{socket: socket, reporter: reporter}
			outcome, err = r.runCommand(client, command, request.Attributes, files)
		}
	}
	reply := shellwire.Reply{byte(reporter.ReportExit(err, outcome))}
	if exitErr, ok := errors.AsType[*launcher.ExitError](err); ok {
		reply[1] = byte(exitErr.Signal)
	}
	closeFiles(files)             // first, so that the caller's pipes reach their end when sluice-sh exits
	_, _ = socket.Write(reply[:]) // the client may have disconnected
}

// shellClient is the [client] of the protocol in package shellwire.
type shellClient struct {
	socket   *net.UnixConn
	reporter Reporter
}

func (c *shellClient) sendUpdate(update reply) {
	if update.Event != nil {
		c.reporter.ReportEvent(*update.Event)
	} else {
		c.reporter.ReportNotice(update.Notice)
	}
}

func (c *shellClient) receiveSignal() (syscall.Signal, error) {
	var number [1]byte
	_, err := c.socket.Read(number[:])
	return syscall.Signal(number[0]), err
}

func closeFiles(files map[int]*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// serveShellClient serves a connection to the daemon's socket for sluice-sh.
func (s *server) serveShellClient(socket *net.UnixConn) {
	expired := s.adjustClientCount(1)
	defer s.adjustClientCount(-1)
	s.adjustCommandCount(1)
	defer s.adjustCommandCount(-1)
	isAuthorized := usersocket.IsAuthorized(socket)
	s.runner.serveShellConn(socket, s.newReporter, func(*Command) error {
		if !isAuthorized {
			return errPeerDenied
		}
		if expired {
			return launcher.ErrClosed
		}
		return nil
	})
}
