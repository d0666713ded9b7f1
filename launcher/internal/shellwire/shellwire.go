// Package shellwire is the protocol between sluice-sh and a session. It is written by hand, because the start-up of a
// reflective encoder would be a large part of a command's overhead.
//
// The client sends a [Request] with its three standard descriptors, and then one byte for each signal that it
// receives. The server writes all messages to the client's standard error, and finally sends a [Reply].
package shellwire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/sluice/sluice/launcher/internal/procattr/inherited"
)

const (
	version = 1
	// HeaderSize is the size of the version and the length of the body, with which the descriptors are sent.
	HeaderSize = 5
	// maxBodySize is above the kernel's usual limit on the arguments and the environment.
	maxBodySize = 16 << 20
)

// ErrVersion means that the peer is another version of sluice.
var ErrVersion = errors.New("sluice-sh and the session are different versions of sluice")

var errMalformed = errors.New("the request of sluice-sh is malformed")

// Request is a command.
type Request struct {
	Dir        string
	Args, Env  []string
	Attributes inherited.Attributes
}

// Reply is a command's exit status, followed by the signal that ended it, or 0.
type Reply [2]byte

// Encode returns the header and the body.
func (r *Request) Encode() []byte {
	data := make([]byte, HeaderSize, 8192)
	appendNumber := func(number uint64) { data = binary.AppendUvarint(data, number) }
	appendString := func(text string) {
		appendNumber(uint64(len(text)))
		data = append(data, text...)
	}
	appendString(r.Dir)
	for _, list := range [][]string{r.Args, r.Env} {
		appendNumber(uint64(len(list)))
		for _, text := range list {
			appendString(text)
		}
	}
	appendNumber(uint64(r.Attributes.Umask))
	appendNumber(uint64(r.Attributes.Nice))
	appendNumber(uint64(len(r.Attributes.Limits)))
	for _, limit := range r.Attributes.Limits {
		appendString(limit.Name)
		appendNumber(uint64(limit.Resource))
		appendNumber(limit.Soft)
		appendNumber(limit.Hard)
	}
	data[0] = version
	binary.BigEndian.PutUint32(data[1:], uint32(len(data)-HeaderSize))
	return data
}

// ReadRequest reads the body that header announces.
func ReadRequest(header [HeaderSize]byte, reader io.Reader) (*Request, error) {
	size := binary.BigEndian.Uint32(header[1:])
	if header[0] != version {
		return nil, ErrVersion
	}
	if size > maxBodySize {
		return nil, fmt.Errorf("the arguments and variables exceed %d MiB: %w", maxBodySize>>20, syscall.E2BIG)
	}
	body := &decoder{data: make([]byte, size)}
	if _, err := io.ReadFull(reader, body.data); err != nil {
		return nil, err
	}
	request := &Request{Dir: body.readString(), Args: body.readList(), Env: body.readList()}
	request.Attributes.Umask = int(body.readNumber())
	request.Attributes.Nice = int(body.readNumber())
	for range body.readLength() {
		request.Attributes.Limits = append(request.Attributes.Limits, inherited.Limit{
			Name:     body.readString(),
			Resource: int(body.readNumber()),
			Soft:     body.readNumber(),
			Hard:     body.readNumber(),
		})
	}
	if body.hasFailed || len(request.Args) == 0 {
		return nil, errMalformed
	}
	return request, nil
}

// decoder returns zero values after its first failure.
type decoder struct {
	data      []byte
	hasFailed bool
}

func (d *decoder) fail() {
	d.hasFailed = true
	d.data = nil
}

func (d *decoder) readNumber() uint64 {
	number, size := binary.Uvarint(d.data)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.data = d.data[size:]
	return number
}

// readLength reads a count of things that each take at least one byte.
func (d *decoder) readLength() int {
	length := d.readNumber()
	if length > uint64(len(d.data)) {
		d.fail()
		return 0
	}
	return int(length)
}

func (d *decoder) readString() string {
	length := d.readLength()
	text := string(d.data[:length])
	d.data = d.data[length:]
	return text
}

func (d *decoder) readList() []string {
	list := make([]string, d.readLength())
	for index := range list {
		list[index] = d.readString()
	}
	return list
}
