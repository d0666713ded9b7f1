//go:build unix

package sessiond

import (
	"errors"
	"fmt"
	"reflect"
	"syscall"

	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/textutil"
)

// runCommand runs message.Command with fds, which it closes.
func (s *server) runCommand(conn *serverConn, message request, fds []int) (Outcome, error) {
	command := message.Command
	s.adjustCommandCount(1)
	defer s.adjustCommandCount(-1)
	if err := s.validateCommand(command, len(fds)); err != nil {
		ipc.CloseAll(fds)
		return Outcome{}, err
	}
	files := openClientFiles(command.FDs, fds)
	defer closeFiles(files)
	if command.Grant != nil {
		if err := s.session.Grant(command.Grant); err != nil {
			return Outcome{}, err
		}
	}
	for _, path := range command.Protect {
		release, err := s.session.Protect(path)
		if err != nil {
			return Outcome{}, err
		}
		defer release()
	}
	return s.runner.runCommand(gobClient{conn}, command, message.Attributes, files)
}

func (s *server) validateCommand(command *Command, fdCount int) error {
	switch {
	case len(command.Args) == 0:
		return errors.New("start a command: Args is empty")
	case fdCount != len(command.FDs):
		return fmt.Errorf("start a command: received %d descriptors, expected %d", fdCount, len(command.FDs))
	case !s.acceptsOptions(command.PolicyFlags):
		return &textutil.HintError{
			Err:  errors.New("the session was started with other policy flags"),
			Hint: "leave them out, or run: sluice session stop " + s.spec.Name,
		}
	}
	return nil
}

// acceptsOptions reports whether options is empty or equal to the session's options, ignoring Dir.
func (s *server) acceptsOptions(options policy.Options) bool {
	options.Dir = s.spec.Options.Dir
	return reflect.DeepEqual(options, policy.Options{Dir: options.Dir}) || reflect.DeepEqual(options, s.spec.Options)
}

// gobClient is the [client] of `sluice run --session`.
type gobClient struct{ conn *serverConn }

func (c gobClient) sendUpdate(update reply) {
	_ = c.conn.Send(update) // receiveSignal detects a broken connection
}

func (c gobClient) receiveSignal() (syscall.Signal, error) {
	message, _, err := c.conn.Receive()
	return message.Signal, err
}
