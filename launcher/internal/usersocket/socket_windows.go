package usersocket

import (
	"errors"
	"net"
)

// Dial fails, because Windows has no sandbox.
func Dial(string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }

// Listen fails, because Windows has no sandbox.
func Listen(string, string) (*net.UnixListener, error) { return nil, errors.ErrUnsupported }

// IsAuthorized denies every peer.
func IsAuthorized(*net.UnixConn) bool { return false }
