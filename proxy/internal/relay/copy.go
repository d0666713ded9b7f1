package relay

import (
	"errors"
	"io"
	"sync"
)

const bufferSize = 64 << 10

type buffer [bufferSize]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// CopyBuffered copies src to dst and tells the two sides' errors apart. It calls
// flush, if there is one, whenever it may have to wait for more.
func CopyBuffered(dst io.Writer, src io.Reader, flush func()) (total int64, readErr, writeErr error) {
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	for readErr == nil && writeErr == nil {
		var n int
		n, readErr = src.Read(buf[:])
		if n > 0 {
			n, writeErr = dst.Write(buf[:n])
			total += int64(n)
		}
		if flush != nil && !errors.Is(readErr, io.EOF) {
			flush()
		}
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	return total, readErr, writeErr
}
