package client

import (
	"context"
	"errors"
	"io"
	"syscall"

	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/internal/wire"
)

// ErrStillRunning is the result of [Client.ReadOutput] for a command that has no status yet.
var ErrStillRunning = errors.New("the command is still running")

// Console is the user's end of a command. It outlasts a connection, so that no input is lost to a dropped one.
// A nil channel is never ready.
type Console struct {
	// Input is closed at the end of the input.
	Input          <-chan []byte
	Signals        <-chan syscall.Signal
	Sizes          <-chan cloud.WindowSize
	Stdout, Stderr io.Writer
}

// Attachment is the position of a client in the output of a job. [Client.Attach] advances it.
type Attachment struct {
	position wire.Attachment
	// Terminal describes the client's terminal, for a shell that has to be started.
	Terminal cloud.Command
	// OnAttached receives whether the job has a terminal.
	OnAttached func(hasTerminal bool)
}

// SelectShell selects the session's shell, even if it has a main command.
func (a *Attachment) SelectShell() { a.position.SelectsShell = true }

// Exec runs command until it exits or the connection ends, and returns its exit status.
func (c *Client) Exec(ctx context.Context, command cloud.Command, console Console) (int, error) {
	stream, _, err := c.openStream(wire.Request{Op: wire.OpExec, Command: command})
	if err != nil {
		return 0, err
	}
	return relayCommand(ctx, stream, console, new(int64))
}

// Attach relays a job that outlives the connection. After [ErrDisconnected],
// a call on a new client with the same attachment continues where this one ended.
func (c *Client) Attach(ctx context.Context, attachment *Attachment, console Console) (int, error) {
	request := wire.Request{Op: wire.OpAttach, Attachment: attachment.position, Command: attachment.Terminal}
	stream, response, err := c.openStream(request)
	if err != nil {
		return 0, err
	}
	attachment.position.JobID = response.JobID
	attachment.position.Offset = response.Offset
	attachment.OnAttached(response.HasTerminal)
	return relayCommand(ctx, stream, console, &attachment.position.Offset)
}

// ReadOutput copies the output of the main command so far, and returns its exit status.
func (c *Client) ReadOutput(ctx context.Context, output io.Writer) (int, error) {
	stream, _, err := c.openStream(wire.Request{Op: wire.OpReadOutput})
	if err != nil {
		return 0, err
	}
	return relayCommand(ctx, stream, Console{Stdout: output, Stderr: output}, new(int64))
}

// frame is a received frame, or the error that ended the stream.
type frame struct {
	frameType wire.FrameType
	data      []byte
	err       error
}

// relayCommand adds the size of the standard output that it has written to offset.
func relayCommand(ctx context.Context, stream *wire.Stream, console Console, offset *int64) (int, error) {
	defer stream.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	acknowledgements := make(chan struct{}, wire.InputWindow+1)
	go sendFrames(ctx, stream, console, acknowledgements)
	frames := make(chan frame)
	go receiveFrames(ctx, stream, frames)
	for {
		var next frame
		select {
		case next = <-frames:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
		var err error
		switch {
		case next.err != nil:
			return 0, newDisconnectError(next.err)
		case next.frameType == wire.Stdout:
			_, err = console.Stdout.Write(next.data)
			*offset += int64(len(next.data))
		case next.frameType == wire.Stderr:
			_, _ = console.Stderr.Write(next.data) // a closed standard error does not end a command
		case next.frameType == wire.Acknowledge && len(acknowledgements) < cap(acknowledgements):
			acknowledgements <- struct{}{}
		case next.frameType == wire.Exit && len(next.data) == 0:
			return 0, ErrStillRunning
		case next.frameType == wire.Exit:
			return int(next.data[0]), nil
		}
		if err != nil {
			return 0, err
		}
	}
}

func receiveFrames(ctx context.Context, stream *wire.Stream, frames chan<- frame) {
	for {
		var next frame
		next.frameType, next.data, next.err = stream.Receive()
		select {
		case frames <- next:
		case <-ctx.Done():
			return
		}
		if next.err != nil {
			return
		}
	}
}

func sendFrames(ctx context.Context, stream *wire.Stream, console Console, acknowledgements <-chan struct{}) {
	var err error
	for pendingCount := 0; err == nil; {
		input := console.Input
		if pendingCount >= wire.InputWindow {
			input = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-acknowledgements:
			pendingCount--
		case signal := <-console.Signals:
			err = stream.Send(wire.Signal, []byte{byte(signal)})
		case size := <-console.Sizes:
			err = stream.Send(wire.Resize, wire.EncodeSize(size))
		case chunk, isOpen := <-input:
			pendingCount++
			if isOpen {
				err = stream.Send(wire.Input, chunk)
			} else {
				console.Input = nil
				err = stream.Send(wire.EndOfInput, nil)
			}
		}
	}
}
