// Package wire is the protocol between a client and a cloud session's supervisor.
//
// One connection carries many streams. Each starts with a [Request] from the client and a [Response]. For a command,
// frames follow in both directions, and for a forward or a transfer of files, bytes.
package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/sluice/sluice/launcher/cloud"
)

// Version is incremented when one side would ignore part of the other's messages.
const Version = 1

const (
	maxFrameBytes = 16 << 20
	// InputWindow is the number of Input frames that may be unacknowledged, so that a signal never waits behind input.
	InputWindow = 32
)

// NewMultiplexerConfig returns the configuration of both ends of a connection.
func NewMultiplexerConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	config.KeepAliveInterval = 5 * time.Second
	config.ConnectionWriteTimeout = 30 * time.Second
	config.MaxStreamWindowSize = 4 << 20
	config.StreamCloseTimeout = 0 // a forwarded connection may stay half-closed
	return config
}

// Op is the purpose of a stream.
type Op int

// The operations. The value of OpHello is the same in every version.
const (
	OpHello Op = iota
	OpConfigure
	OpSetCredentials
	OpGetGitCredential
	OpSync
	OpForward
	// OpExec runs a command that ends with its stream.
	OpExec
	// OpStart starts the session's main command, which does not.
	OpStart
	OpAttach
	OpReadOutput
)

// Request has the fields that its Op needs.
type Request struct {
	Op          Op
	Setup       cloud.Setup
	Credentials cloud.Credentials
	GitHost     string
	Port        uint16
	Command     cloud.Command
	Attachment  Attachment
}

// Attachment selects a job that outlives its clients.
type Attachment struct {
	// SelectsShell selects the shell even if there is a main command.
	SelectsShell bool
	// JobID and Offset continue an attachment after a dropped connection. A JobID of 0 starts one.
	JobID, Offset int64
}

// Response has the fields that its request's Op produces.
type Response struct {
	Error, Hint string
	Version     int
	Status      cloud.Status
	// GitCredential is in the format of git-credential(1).
	GitCredential string
	// JobID identifies the attached job, and Offset is the position of its first frame in its output.
	JobID, Offset int64
	HasTerminal   bool
}

// FrameType is the meaning of a frame's data.
type FrameType byte

// The frame types.
const (
	message FrameType = iota
	Input             // to the supervisor
	EndOfInput
	Signal // one byte
	Resize // a cloud.WindowSize
	Stdout // to the client
	Stderr
	Acknowledge
	Exit // one byte, the status
)

// Stream exchanges frames. Any goroutine may send; one receives. It reads no byte beyond a frame.
type Stream struct {
	io.ReadWriteCloser
	mu sync.Mutex
}

// Send sends one frame.
func (s *Stream) Send(frameType FrameType, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	header := binary.BigEndian.AppendUint32([]byte{byte(frameType)}, uint32(len(data)))
	_, err := s.Write(append(header, data...))
	return err
}

// Receive returns the next frame.
func (s *Stream) Receive() (FrameType, []byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(s, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > maxFrameBytes {
		return 0, nil, fmt.Errorf("a message of %d bytes exceeds the limit of %d", size, maxFrameBytes)
	}
	data := make([]byte, size)
	_, err := io.ReadFull(s, data)
	return FrameType(header[0]), data, err
}

// NewWriter returns a writer that sends frames of one type.
func (s *Stream) NewWriter(frameType FrameType) io.Writer { return &frameWriter{s, frameType} }

type frameWriter struct {
	stream    *Stream
	frameType FrameType
}

func (w *frameWriter) Write(data []byte) (int, error) {
	if err := w.stream.Send(w.frameType, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// SendMessage uses gob, because arguments and variables are bytes, which JSON would not preserve.
func SendMessage[Message Request | Response](s *Stream, value Message) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return err
	}
	return s.Send(message, data.Bytes())
}

// ReceiveMessage is the inverse of SendMessage.
func ReceiveMessage[Message Request | Response](s *Stream) (value Message, _ error) {
	_, data, err := s.Receive()
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&value)
	}
	return value, err
}

// EncodeSize returns the data of a Resize frame.
func EncodeSize(size cloud.WindowSize) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, size) // its size is fixed
	return data
}

// DecodeSize is the inverse of EncodeSize. It returns the zero value for invalid data.
func DecodeSize(data []byte) (size cloud.WindowSize) {
	_, _ = binary.Decode(data, binary.BigEndian, &size)
	return size
}

// Relay copies in both directions until both have ended.
func Relay(stream io.ReadWriteCloser, conn io.ReadWriteCloser) {
	defer conn.Close()
	var copies sync.WaitGroup
	defer copies.Wait()
	copies.Go(func() {
		_, _ = io.Copy(stream, conn) // either peer sees an error as the end
		stream.Close()               // a half-close
	})
	_, err := io.Copy(conn, stream)
	if halfCloser, ok := conn.(interface{ CloseWrite() error }); ok && err == nil {
		_ = halfCloser.CloseWrite() // it may be closed
	} else {
		conn.Close()
	}
}
