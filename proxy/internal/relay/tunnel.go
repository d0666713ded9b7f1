package relay

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"
)

// tunnel carries bytes both ways until both sides have ended. It passes on a
// half-close as a half-close and a reset as a reset, and has no idle limit.
type tunnel struct {
	hooks              Hooks
	client             *Client
	clientConn, origin *Conn
	stopClose          func() bool
	// A failed write takes the socket's error with it, so that the other direction
	// would read a clean end. That one still runs, to deliver what came before the reset.
	broken          atomic.Bool
	endedDirections atomic.Int32 // directions
	sent, received  int64
}

// StartTunnel relays between c and origin in the background, until both directions or ctx end.
//
// Each stage has a new goroutine, since an idle tunnel would otherwise keep
// the stack that dialing or inspecting grew.
func StartTunnel(ctx context.Context, c *Client, origin *Conn, hooks Hooks) {
	_ = c.SetDeadline(time.Time{})
	t := &tunnel{
		hooks:      hooks,
		client:     c,
		origin:     origin,
		clientConn: &c.Conn,
	}
	t.stopClose = context.AfterFunc(ctx, origin.Discard)
	go t.copyDirection(t.clientConn, origin, &t.received)
	go func() {
		var readErr, writeErr error
		t.sent, readErr, writeErr = hooks.Inspect(origin, t.clientConn)
		if readErr != nil || writeErr != nil {
			t.finishDirection(origin, readErr, writeErr)
			return
		}
		go t.copyDirection(origin, t.clientConn, &t.sent)
	}()
}

func (t *tunnel) copyDirection(dst, src *Conn, count *int64) {
	n, readErr, writeErr := copyConn(dst, src)
	*count += n
	t.finishDirection(dst, readErr, writeErr)
}

// finishDirection passes the end of one direction on to dst. After the second it closes both sides.
func (t *tunnel) finishDirection(dst *Conn, readErr, writeErr error) {
	switch {
	case writeErr != nil:
		t.broken.Store(true)
	case (readErr != nil && !errors.Is(readErr, io.EOF)) || t.broken.Load():
		t.broken.Store(true)
		dst.abort()
	default:
		_ = dst.CloseWrite()
	}
	if dst == t.origin {
		t.hooks.FinishSending()
	}
	if t.endedDirections.Add(1) < 2 {
		return
	}
	t.stopClose()
	t.hooks.Finish(t.sent, t.received)
	if t.broken.Load() {
		t.origin.abort()
		t.client.Reset()
	} else {
		t.origin.Close()
		t.client.Close()
	}
}

// copyConn splices if both are plain sockets.
func copyConn(dst, src *Conn) (n int64, readErr, writeErr error) {
	if dst.Conn != dst.TCP || src.Conn != src.TCP {
		return CopyBuffered(dst, src, nil)
	}
	if len(src.Head) > 0 {
		if _, err := dst.Write(src.Head); err != nil {
			return 0, nil, err
		}
	}
	n, readErr, writeErr = copyStream(dst.TCP, src.TCP)
	return n + int64(len(src.Head)), readErr, writeErr
}

// Hooks receives the stages of one tunnel.
type Hooks interface {
	// Inspect may forward a prefix of the client's stream. An error ends that direction.
	Inspect(to, from *Conn) (sent int64, readErr, writeErr error)
	// FinishSending is called when the client-to-origin direction has ended.
	FinishSending()
	// Finish is called with the byte counts when both directions have ended.
	Finish(sent, received int64)
}
