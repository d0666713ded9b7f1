//go:build unix

package sessiond

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/internal/detach"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/jobcontrol"
	"github.com/sluice/sluice/launcher/internal/procattr/inherited"
	"github.com/sluice/sluice/launcher/internal/usersocket/rawsocket"
	"github.com/sluice/sluice/policy/hostenv"
)

// maxStartAttempts allows for a daemon that exits between its start and the client's connection.
const maxStartAttempts = 3

type clientConn = ipc.Conn[request, reply]

// dialSession connects and waits for the greeting. The idle timeout does not expire while the connection is open.
func dialSession(host *hostenv.Host, name string) (*clientConn, Status, error) {
	if err := CheckName(name); err != nil {
		return nil, Status{}, err
	}
	fd, err := rawsocket.Connect(host.SessionsDir(), name+socketSuffix)
	if err != nil {
		return nil, Status{}, fmt.Errorf("%s: %w", name, ErrNoSession)
	}
	conn, err := ipc.NewConn[request, reply](fd)
	if err != nil {
		return nil, Status{}, err
	}
	greeting, _, err := conn.Receive()
	if err != nil {
		conn.Close()
		return nil, Status{}, fmt.Errorf("%s: %w", name, ErrNoSession)
	}
	if greeting.Failure != nil {
		conn.Close()
		return nil, Status{}, decodeError(greeting.Failure)
	}
	return conn, greeting.Status, nil
}

// List returns the status of each of the user's sessions.
func List(host *hostenv.Host) []Status {
	statuses := []Status{}
	entries, _ := os.ReadDir(host.SessionsDir()) // the first session creates the directory
	for _, entry := range entries {
		name, isSocket := strings.CutSuffix(entry.Name(), socketSuffix)
		if !isSocket {
			continue
		}
		if conn, status, err := dialSession(host, name); err == nil {
			statuses = append(statuses, status)
			conn.Close()
		}
	}
	return statuses
}

// SendRequest performs op on the session with the given name. On success the caller closes the returned connection.
func SendRequest(host *hostenv.Host, name string, op Op, onNotice func(string)) (io.Closer, error) {
	conn, _, err := dialSession(host, name)
	if err != nil {
		return nil, err
	}
	var final reply
	err = conn.Send(request{Op: op})
	if err == nil {
		final, err = receiveFinalReply(conn, launcher.Config{OnNotice: onNotice})
	}
	if err == nil {
		err = decodeError(final.Failure)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// receiveFinalReply passes notices and events to callbacks until the final reply arrives.
func receiveFinalReply(conn *clientConn, callbacks launcher.Config) (reply, error) {
	for {
		message, _, err := conn.Receive()
		if err != nil || (message.Notice == "" && message.Event == nil) {
			return message, err
		}
		if message.Notice != "" && callbacks.OnNotice != nil {
			callbacks.OnNotice(message.Notice)
		}
		if message.Event != nil && callbacks.OnEvent != nil {
			callbacks.OnEvent(*message.Event)
		}
	}
}

// startDaemon runs this program with serveArgs, and waits until it listens.
func startDaemon(start startRequest, serveArgs []string) error {
	cmd, err := detach.NewCommand(serveArgs...)
	if err != nil {
		return err
	}
	var stdin bytes.Buffer
	if err := gob.NewEncoder(&stdin).Encode(start); err != nil {
		return err
	}
	cmd.Stdin = &stdin
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	defer stdout.Close()
	if err := cmd.Start(); err != nil {
		return err
	}
	var result reply
	if err := gob.NewDecoder(stdout).Decode(&result); err != nil {
		return fmt.Errorf("the session did not start: %w", err)
	}
	return decodeError(result.Failure)
}

func dialOrStartSession(host *hostenv.Host, start startRequest, serveArgs []string) (*clientConn, error) {
	start.Spec.Options.Dir = host.Dir
	conn, status, err := dialSession(host, start.Spec.Name)
	for attempt := 0; errors.Is(err, ErrNoSession) && attempt < maxStartAttempts; attempt++ {
		err = startDaemon(start, serveArgs)
		if err == nil {
			conn, status, err = dialSession(host, start.Spec.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := checkProtocolVersion(status); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Start starts the session of spec, unless it is running. serveArgs are as for [Run].
func Start(spec Spec, serveArgs []string) error {
	host, err := hostenv.New("", nil)
	if err != nil {
		return err
	}
	attributes, err := inherited.ReadForChildren()
	if err != nil {
		return err
	}
	conn, err := dialOrStartSession(host, startRequest{Spec: spec, Attributes: attributes}, serveArgs)
	if err != nil {
		return err
	}
	return conn.Close()
}

// Run runs command in the session of spec, and forwards the signals that this process receives to it.
// If the session does not exist, Run starts this program with serveArgs, which must make it call [Serve].
// files maps the command's descriptor numbers to files. Of callbacks, only OnNotice and OnEvent are used.
func Run(
	spec Spec, serveArgs []string, command Command, files map[int]*os.File, callbacks launcher.Config,
) (Outcome, error) {
	host, err := hostenv.New("", nil)
	if err != nil {
		return Outcome{}, err
	}
	attributes, err := inherited.ReadForChildren()
	if err != nil {
		return Outcome{}, err
	}
	conn, err := dialOrStartSession(host, startRequest{Spec: spec, Attributes: attributes}, serveArgs)
	if err != nil {
		return Outcome{}, err
	}
	defer conn.Close()
	command.Dir = host.Dir
	command.Env = host.Environ
	command.PolicyFlags = spec.Options
	command.FDs = slices.Sorted(maps.Keys(files))
	var fds []int
	for _, number := range command.FDs {
		fds = append(fds, int(files[number].Fd()))
	}
	forwarder := jobcontrol.Subscribe(jobcontrol.ListCommandSignals())
	defer forwarder.Stop()
	if err := conn.Send(request{Command: &command, Attributes: attributes}, fds...); err != nil {
		return Outcome{}, err
	}
	forwarder.Start(func(sig syscall.Signal) {
		if sig != unix.SIGTSTP { // nothing could resume the command
			_ = conn.Send(request{Signal: sig}) // receiveFinalReply detects a broken connection
		}
	})
	final, err := receiveFinalReply(conn, callbacks)
	if err != nil {
		killed := &launcher.ExitError{Code: 128 + int(unix.SIGKILL), Signal: unix.SIGKILL}
		return Outcome{}, errors.Join(launcher.ErrClosed, killed)
	}
	return final.Outcome, decodeError(final.Failure)
}
