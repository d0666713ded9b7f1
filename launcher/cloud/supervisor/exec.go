package supervisor

import (
	"context"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/internal/wire"
)

const (
	// terminalDrainTimeout bounds the wait for a terminal's last output, since a background process can hold it open.
	terminalDrainTimeout = 300 * time.Millisecond
	endOfTransmission    = 4
	// exitNotStarted matches the status of sluice for a command that never ran.
	exitNotStarted = 125
)

// runningCommand is a process with the means to control it.
type runningCommand struct {
	process
	// input is nil if the command reads the null device. master is nil without a terminal.
	input  io.WriteCloser
	master *os.File
}

// startCommand starts command with a terminal or with pipes. A terminal's output goes to stdout.
func (s *supervisor) startCommand(
	ctx context.Context, command cloud.Command, hasInput bool, stdout, stderr io.Writer,
) (*runningCommand, error) {
	if command.Terminal != "" {
		return s.startOnTerminal(ctx, command, stdout)
	}
	running := &runningCommand{}
	files := streams{stdout: stdout, stderr: stderr, messages: stderr}
	if hasInput {
		reader, writer, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		files.stdin = reader
		running.input = writer
	}
	running.process = s.startProcess(ctx, command, files)
	return running, nil
}

func (s *supervisor) startOnTerminal(
	ctx context.Context,
	command cloud.Command,
	output io.Writer,
) (*runningCommand, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	running := &runningCommand{input: terminalInput{master}, master: master}
	running.resize(command.Size)
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(output, master) // it ends with EIO
	}()
	started := s.startProcess(ctx, command, streams{stdin: slave, stdout: slave, stderr: slave, messages: slave})
	running.signal = started.signal
	running.wait = func() int {
		status := started.wait()
		slave.Close()
		select {
		case <-copied:
		case <-time.After(terminalDrainTimeout):
		}
		master.Close()
		return status
	}
	return running, nil
}

// terminalInput ends the input as a user would.
type terminalInput struct{ io.Writer }

func (t terminalInput) Close() error {
	_, err := t.Write([]byte{endOfTransmission})
	return err
}

func (c *runningCommand) resize(size cloud.WindowSize) {
	if c.master != nil && size.Rows > 0 {
		_ = pty.Setsize(c.master, &pty.Winsize{Rows: size.Rows, Cols: size.Columns}) // the command may have exited
	}
}

// receiveFrames applies the client's frames until it disconnects.
func (c *runningCommand) receiveFrames(stream *wire.Stream) {
	chunks := make(chan []byte, wire.InputWindow+1) // nil is the end of the input
	defer close(chunks)
	go func() {
		for chunk := range chunks {
			switch {
			case c.input == nil:
			case chunk == nil:
				c.input.Close()
			default:
				_, _ = c.input.Write(chunk) // a command need not read its input
			}
			_ = stream.Send(wire.Acknowledge, nil) // the loop below detects a broken stream
		}
	}()
	for {
		frameType, data, err := stream.Receive()
		switch {
		case err != nil:
			return
		case frameType == wire.Input:
			chunks <- data
		case frameType == wire.EndOfInput:
			chunks <- nil
		case frameType == wire.Signal && len(data) == 1:
			c.signal(syscall.Signal(data[0]))
		case frameType == wire.Resize:
			c.resize(wire.DecodeSize(data))
		}
	}
}

// execCommand runs command until it exits or its client disconnects.
func (s *supervisor) execCommand(command cloud.Command, stream *wire.Stream) {
	s.jobs.Add(1)
	defer s.jobs.Done()
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	stderr := stream.NewWriter(wire.Stderr)
	running, err := s.startCommand(ctx, command, true, stream.NewWriter(wire.Stdout), stderr)
	status := exitNotStarted
	if err == nil {
		go func() {
			running.receiveFrames(stream)
			cancel()
		}()
		status = running.wait()
		running.input.Close()
	} else {
		s.NewReporter(stderr).ReportNotice(err.Error())
	}
	_ = stream.Send(wire.Exit, []byte{byte(status)}) // the client may have disconnected
}
