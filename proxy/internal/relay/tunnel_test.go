package relay

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"testing/iotest"
	"time"
)

func newConnPair(t *testing.T) (local, remote *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	local, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	remote, err = listener.AcceptTCP()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		local.Close()
		remote.Close()
	})
	return local, remote
}

// countingHooks receives the number of bytes that the client sent.
type countingHooks chan int64

func (countingHooks) Inspect(_, _ *Conn) (sent int64, readErr, writeErr error) { return 0, nil, nil }
func (countingHooks) FinishSending()                                           {}
func (h countingHooks) Finish(sent, _ int64)                                   { h <- sent }

func TestTunnelPreservesDataAndTermination(t *testing.T) {
	data := bytes.Repeat([]byte("0123456789"), 200_000)
	for _, isReset := range []bool{false, true} {
		client, accepted := newConnPair(t)
		dialed, origin := newConnPair(t)
		go func() {
			_, _ = client.Write(data)
			_ = client.CloseWrite()
		}()
		c := NewClient(t.Context(), accepted, func() {})
		if err := c.Peek(time.Minute); err != nil {
			t.Fatal(err)
		}
		hooks := make(countingHooks, 1)
		StartTunnel(t.Context(), c, Wrap(dialed), hooks)
		received, err := io.ReadAll(origin)
		if err != nil || !bytes.Equal(received, data) {
			t.Fatalf("the origin read %d bytes, %v; expected the %d sent", len(received), err, len(data))
		}
		if isReset {
			Reset(origin)
		}
		origin.Close()
		if _, err := io.ReadAll(client); (err != nil) != isReset {
			t.Errorf("the client's read error = %v, expected an error: %t", err, isReset)
		}
		if sent := <-hooks; sent != int64(len(data)) {
			t.Errorf("sent = %d, expected %d", sent, len(data))
		}
	}
}

func TestCopyBufferedReportsReadError(t *testing.T) {
	var output bytes.Buffer
	source := &Conn{Head: []byte("head")}
	input := io.MultiReader(io.LimitReader(source, 4), iotest.ErrReader(io.ErrUnexpectedEOF))
	_, readErr, writeErr := CopyBuffered(&output, input, nil)
	if output.String() != "head" || !errors.Is(readErr, io.ErrUnexpectedEOF) || writeErr != nil {
		t.Errorf("copy = %q, %v, %v; expected the prefix and only a read error", &output, readErr, writeErr)
	}
}
