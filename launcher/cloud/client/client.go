// Package client talks to the supervisor of a cloud session, whichever backend runs it. It is not a supported API.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/internal/wire"
	"github.com/sluice/sluice/launcher/internal/usersocket"
	"github.com/sluice/sluice/policy/textutil"
)

const (
	// maxConnectAttempts allows for a supervisor that exits from idleness just as the client connects.
	maxConnectAttempts = 5
	retryDelay         = 200 * time.Millisecond
)

// ErrDisconnected means that the connection to the supervisor has ended.
var ErrDisconnected = errors.New("the connection to the session was lost")

// Client is a connection to one supervisor. Its methods may be called concurrently.
type Client struct {
	Status  cloud.Status
	streams *yamux.Session
}

// Connect resumes the session name if it is stopped, and connects to it.
func Connect(ctx context.Context, backend cloud.Backend, name string, report cloud.ReportProgress) (*Client, error) {
	for attempt := 1; ; attempt++ {
		conn, err := backend.Connect(ctx, name, report)
		if err != nil {
			return nil, err
		}
		c, err := New(conn)
		if !errors.Is(err, ErrDisconnected) || attempt == maxConnectAttempts || ctx.Err() != nil {
			return c, err
		}
		time.Sleep(retryDelay)
	}
}

// DialSocket connects to the socket of a supervisor on this machine.
func DialSocket(directory, name string) (net.Conn, error) { return usersocket.Dial(directory, name) }

// New takes ownership of conn, a stream to a supervisor.
func New(conn io.ReadWriteCloser) (*Client, error) {
	streams, err := yamux.Client(conn, wire.NewMultiplexerConfig())
	if err != nil {
		return nil, err
	}
	c := &Client{streams: streams}
	response, err := c.call(wire.Request{Op: wire.OpHello})
	if err == nil && response.Version != wire.Version {
		err = fmt.Errorf("the session runs version %d of sluice's protocol, not %d", response.Version, wire.Version)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.Status = response.Status
	return c, nil
}

// Close ends the connection, and the commands of [Client.Exec].
func (c *Client) Close() { c.streams.Close() }

// WaitUntilClosed returns when the connection has ended, or ctx is done.
func (c *Client) WaitUntilClosed(ctx context.Context) {
	select {
	case <-c.streams.CloseChan():
	case <-ctx.Done():
	}
}

func newDisconnectError(cause error) error { return fmt.Errorf("%w: %w", ErrDisconnected, cause) }

// openStream returns the stream of a request that has succeeded.
func (c *Client) openStream(request wire.Request) (*wire.Stream, wire.Response, error) {
	var response wire.Response
	conn, err := c.streams.Open()
	if err != nil {
		return nil, response, newDisconnectError(err)
	}
	stream := &wire.Stream{ReadWriteCloser: conn}
	err = wire.SendMessage(stream, request)
	if err == nil {
		response, err = wire.ReceiveMessage[wire.Response](stream)
	}
	switch {
	case err != nil:
		err = newDisconnectError(err)
	case response.Hint != "":
		err = &textutil.HintError{Err: errors.New(response.Error), Hint: response.Hint}
	case response.Error != "":
		err = errors.New(response.Error)
	default:
		return stream, response, nil
	}
	stream.Close()
	return nil, response, err
}

func (c *Client) call(request wire.Request) (wire.Response, error) {
	stream, response, err := c.openStream(request)
	if err == nil {
		stream.Close()
	}
	return response, err
}

// Configure gives a new session its policy. Commands can start only afterwards.
func (c *Client) Configure(setup cloud.Setup) error {
	_, err := c.call(wire.Request{Op: wire.OpConfigure, Setup: setup})
	return err
}

// SendCredentials adds to those that the supervisor has.
func (c *Client) SendCredentials(credentials cloud.Credentials) error {
	_, err := c.call(wire.Request{Op: wire.OpSetCredentials, Credentials: credentials})
	return err
}

// GetGitCredential returns what a client has sent for host, or "".
func (c *Client) GetGitCredential(host string) (string, error) {
	response, err := c.call(wire.Request{Op: wire.OpGetGitCredential, GitHost: host})
	return response.GitCredential, err
}

// OpenSyncStream returns a stream for one operation of package filesync.
func (c *Client) OpenSyncStream(context.Context) (io.ReadWriteCloser, error) {
	stream, _, err := c.openStream(wire.Request{Op: wire.OpSync})
	if err != nil {
		return nil, err
	}
	return stream.ReadWriteCloser, nil
}

// Forward relays conn to port in the session's sandbox, and closes it.
func (c *Client) Forward(conn net.Conn, port uint16) error {
	stream, _, err := c.openStream(wire.Request{Op: wire.OpForward, Port: port})
	if err != nil {
		conn.Close()
		return err
	}
	wire.Relay(stream.ReadWriteCloser, conn)
	return nil
}

// Start starts the session's main command, which continues without a client.
func (c *Client) Start(command cloud.Command) error {
	_, err := c.call(wire.Request{Op: wire.OpStart, Command: command})
	return err
}
