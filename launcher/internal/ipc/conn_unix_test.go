//go:build unix

package ipc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func newConnPair(t *testing.T) (sender, receiver *Conn[string, string]) {
	t.Helper()
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	sender, senderErr := NewConn[string, string](sockets[0])
	receiver, receiverErr := NewConn[string, string](sockets[1])
	if err := errors.Join(senderErr, receiverErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		sender.Close()
		receiver.Close()
	})
	return sender, receiver
}

func TestConnPreservesBytesAndDescriptorCounts(t *testing.T) {
	sender, receiver := newConnPair(t)
	messages := []struct {
		body string
		fds  []int
	}{
		{"caf\xe9", []int{unix.Stdout}},
		{"no descriptors", nil},
		{strings.Repeat("larger than the socket buffer", 1<<15), []int{unix.Stdout, unix.Stderr}},
	}
	go func() {
		defer sender.Close()
		for _, message := range messages {
			_ = sender.Send(message.body, message.fds...) // Receive reports a missing message
		}
	}()
	for index, expected := range messages {
		body, fds, err := receiver.Receive()
		CloseAll(fds)
		if err != nil || body != expected.body || len(fds) != len(expected.fds) {
			t.Errorf("message %d = %.20q with %d descriptors, %v; expected %.20q with %d",
				index, body, len(fds), err, expected.body, len(expected.fds))
		}
	}
	if _, _, err := receiver.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("Receive after Close = %v, expected EOF", err)
	}
}

func TestReceiveDetectsMissingDescriptors(t *testing.T) {
	sender, receiver := newConnPair(t)
	if err := sender.encoder.Encode(envelope[string]{FDs: 1}); err != nil {
		t.Fatal(err)
	}
	if _, err := sender.out.WriteTo(sender.socket); err != nil {
		t.Fatal(err)
	}
	if _, fds, err := receiver.Receive(); err == nil {
		t.Errorf("Receive returned descriptors %v, expected an error", fds)
	}
}

func TestNewFailureKeepsErrno(t *testing.T) {
	if failure := NewFailure(nil); failure != nil {
		t.Errorf("NewFailure(nil) = %v, expected nil", failure)
	}
	err := os.NewSyscallError("mount", unix.EPERM)
	failure := NewFailure(err)
	if failure.Errno != unix.EPERM || failure.Error() != err.Error() {
		t.Errorf("NewFailure = %#v, expected EPERM and %q", failure, err)
	}
	if actual := NewFailure(fmt.Errorf("start: %w", failure)); actual != failure {
		t.Errorf("NewFailure of a wrapped Failure = %#v, expected %#v", actual, failure)
	}
}
