package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// Peek blocks until Head is not empty, or timeout expires.
func (c *Client) Peek(timeout time.Duration) error {
	if len(c.Head) > 0 {
		return nil
	}
	_ = c.SetReadDeadline(time.Now().Add(timeout))
	head := make([]byte, 512)
	n, err := c.TCP.Read(head)
	c.Head = head[:n]
	return err
}

// DrainBeforeClose lets the client read a last reply. Closing with its data unread would be a reset, which
// discards that.
func (c *Client) DrainBeforeClose() {
	_ = errors.Join(c.CloseWrite(), c.SetReadDeadline(time.Now().Add(time.Second)))
	_, _ = io.CopyN(io.Discard, c, 1<<20)
}

// Reset closes the connection with a TCP RST.
func (c *Client) Reset() {
	_ = c.TCP.SetLinger(0)
	c.Close()
}

// Reset closes a connection so that its peer sees an error, not a clean end.
func Reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	conn.Close()
}

// Client is an accepted connection.
type Client struct {
	Conn
	onClose   func()
	stopReset func() bool
	closeOnce sync.Once
}

// NewClient wraps conn, which is reset when ctx ends. The first Close calls onClose.
func NewClient(ctx context.Context, conn *net.TCPConn, onClose func()) *Client {
	c := &Client{onClose: onClose}
	c.SetSocket(ctx, conn)
	return c
}

// SetSocket replaces the socket with conn, which is reset when ctx ends. The previous socket stays open.
func (c *Client) SetSocket(ctx context.Context, conn *net.TCPConn) {
	if c.stopReset != nil {
		c.stopReset()
	}
	c.Conn = Conn{Conn: conn, TCP: conn}
	c.stopReset = context.AfterFunc(ctx, func() { Reset(conn) })
}

// Close closes the socket.
func (c *Client) Close() error {
	c.closeOnce.Do(func() {
		c.onClose()
		c.stopReset()
	})
	return c.TCP.Close()
}
