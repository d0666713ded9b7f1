package filesync

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A stream is a sequence of blobs. A blob is any number of data frames, and then an end frame or an error frame.
// A frame is its type, a 32-bit length and a payload. A message is a blob that contains one gob value.
const (
	frameData byte = iota + 1
	frameEnd
	frameError

	frameHeaderBytes = 5
	maxFrameBytes    = 64 << 10
	maxMessageBytes  = 256 << 20
)

var errInterrupted = errors.New("the transfer was interrupted")

// senderError is the content of an error frame. The stream is intact after it.
type senderError string

func (e senderError) Error() string { return string(e) }

type encoder struct {
	output *bufio.Writer
	buffer []byte
}

func newEncoder(output io.Writer) *encoder {
	return &encoder{output: bufio.NewWriterSize(output, 2*maxFrameBytes), buffer: make([]byte, maxFrameBytes)}
}

func (e *encoder) writeFrame(frameType byte, payload []byte) error {
	_, _ = e.output.Write(binary.BigEndian.AppendUint32([]byte{frameType}, uint32(len(payload)))) // errors are sticky
	_, err := e.output.Write(payload)
	return err
}

// Write adds data to the current blob.
func (e *encoder) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, maxFrameBytes) {
		if err := e.writeFrame(frameData, chunk); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// endBlob ends the current blob. If cause is not nil, the receiver gets it as a [senderError].
func (e *encoder) endBlob(cause error) error {
	if cause == nil {
		return e.writeFrame(frameEnd, nil)
	}
	text := cause.Error()
	return e.writeFrame(frameError, []byte(text[:min(len(text), maxFrameBytes)]))
}

// copyContent adds content to the current blob.
func (e *encoder) copyContent(content io.Reader) error {
	_, err := io.CopyBuffer(e, struct{ io.Reader }{content}, e.buffer) // File.WriteTo would allocate a buffer
	return err
}

// finishBlob is endBlob followed by a flush.
func (e *encoder) finishBlob(cause error) error {
	_ = e.endBlob(cause) // errors are sticky
	return e.output.Flush()
}

func sendMessage[T any](output *encoder, message T) error {
	if err := gob.NewEncoder(output).Encode(message); err != nil {
		return err
	}
	return output.finishBlob(nil)
}

type decoder struct {
	input *bufio.Reader
}

func newDecoder(input io.Reader) *decoder {
	return &decoder{input: bufio.NewReaderSize(input, 2*maxFrameBytes)}
}

// openBlob returns the next blob, which must be read to its end before the one after it.
func (d *decoder) openBlob() *blobReader { return &blobReader{input: d.input} }

type blobReader struct {
	input          *bufio.Reader
	remainingBytes int
	err            error
}

func (b *blobReader) Read(buffer []byte) (int, error) {
	for b.remainingBytes == 0 && b.err == nil {
		b.err = b.readHeader()
	}
	if b.err != nil {
		return 0, b.err
	}
	byteCount, err := b.input.Read(buffer[:min(len(buffer), b.remainingBytes)])
	b.remainingBytes -= byteCount
	b.err = wrapReadError(err)
	return byteCount, b.err
}

func (b *blobReader) readHeader() error {
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(b.input, header[:]); err != nil {
		return wrapReadError(err)
	}
	length := binary.BigEndian.Uint32(header[1:])
	switch {
	case length > maxFrameBytes:
	case header[0] == frameData:
		b.remainingBytes = int(length)
		return nil
	case header[0] == frameEnd:
		return io.EOF
	case header[0] == frameError:
		text := make([]byte, length)
		if _, err := io.ReadFull(b.input, text); err != nil {
			return wrapReadError(err)
		}
		return senderError(text)
	}
	return fmt.Errorf("invalid frame of type %d and length %d", header[0], length)
}

// discardRest skips to the next blob. It fails only if the stream is broken.
func (b *blobReader) discardRest() error {
	_, err := io.Copy(io.Discard, b)
	if _, isIntact := errors.AsType[senderError](err); isIntact {
		return nil
	}
	return err
}

// wrapReadError keeps the end of the stream from being taken for the end of a blob.
func wrapReadError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errInterrupted
	}
	return err
}

func receiveMessage[T any](input *decoder) (T, error) {
	var message T
	data, err := io.ReadAll(io.LimitReader(input.openBlob(), maxMessageBytes+1))
	if err != nil {
		return message, err
	}
	if len(data) > maxMessageBytes {
		return message, fmt.Errorf("a message exceeds %d bytes", maxMessageBytes)
	}
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&message)
	return message, err
}
