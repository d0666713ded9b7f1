// Package relay copies bytes between connections, preserving half-closes and resets.
package relay

import (
	"crypto/tls"
	"net"
)

// Conn is a TCP, TLS or Unix stream with a buffered prefix.
type Conn struct {
	net.Conn
	// TCP is the socket, for splice and for resets. It is nil for a Unix socket.
	TCP *net.TCPConn
	// Head holds bytes that were read ahead. Read returns them first.
	Head []byte
}

// Wrap makes a Conn of a direct connection.
func Wrap(tcp *net.TCPConn) *Conn { return &Conn{Conn: tcp, TCP: tcp} }

func (c *Conn) Read(p []byte) (int, error) {
	if len(c.Head) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.Head)
	c.Head = c.Head[n:]
	return n, nil
}

// CloseWrite passes on the end of what is sent.
func (c *Conn) CloseWrite() error {
	if tlsConn, ok := c.Conn.(*tls.Conn); ok {
		return tlsConn.CloseWrite()
	}
	if unixConn, ok := c.Conn.(*net.UnixConn); ok {
		return unixConn.CloseWrite()
	}
	return c.TCP.CloseWrite()
}

// Discard closes the socket without a TLS close_notify. c may be nil.
func (c *Conn) Discard() {
	if c != nil && c.TCP != nil {
		c.TCP.Close()
	} else if c != nil {
		c.Close()
	}
}

// abort resets a TCP connection, and closes a Unix socket, which has no reset.
func (c *Conn) abort() {
	if c.TCP == nil {
		c.Close()
		return
	}
	Reset(c.TCP)
}
