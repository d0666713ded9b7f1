package usersocket

import (
	"errors"
	"net"
	"sync"
	"time"
)

// acceptRetryDelay is the pause after accept fails, which it does when descriptors are exhausted.
const acceptRetryDelay = 50 * time.Millisecond

// Serve calls serveClient in a new goroutine for each connection, until listener is closed.
// It returns the function that waits for those calls.
func Serve(listener *net.UnixListener, serveClient func(*net.UnixConn)) (waitForClients func()) {
	var clients sync.WaitGroup
	for {
		conn, err := listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return clients.Wait
		case err != nil:
			time.Sleep(acceptRetryDelay)
		default:
			clients.Go(func() { serveClient(conn) })
		}
	}
}
