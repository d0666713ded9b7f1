//go:build !linux

package relay

import "net"

func copyStream(dst, src *net.TCPConn) (total int64, readErr, writeErr error) {
	return CopyBuffered(dst, src, nil)
}

// HasPendingConn matters only to capture, which only Linux has.
func HasPendingConn(*net.TCPListener) bool { return false }
