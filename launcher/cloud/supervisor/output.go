package supervisor

import (
	"context"
	"os"
	"sync"
)

// maxOutputBytes is how much of a job's output is kept at least. Up to twice as much may be.
const maxOutputBytes = 8 << 20

// outputLog keeps the end of a job's output for any number of readers. A slow or absent reader never blocks the job.
type outputLog struct {
	mu sync.Mutex
	// data is the output from the position start on. It is only appended to, or replaced.
	data     []byte
	start    int64
	isClosed bool
	changed  chan struct{} // closed by the next change
	// file has a copy of data, as far as the disk allows. It may be nil.
	file *os.File
}

func (l *outputLog) Write(chunk []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.data = append(l.data, chunk...)
	unsaved := chunk
	if excess := len(l.data) - maxOutputBytes; excess > maxOutputBytes {
		l.data = append([]byte(nil), l.data[excess:]...)
		l.start += int64(excess)
		unsaved = l.data
		_ = l.file.Truncate(0) // a nil file fails
	}
	_, _ = l.file.Write(unsaved) // on a full disk, the output lasts until the session stops
	l.notifyReaders()
	return len(chunk), nil
}

// notifyReaders needs l.mu.
func (l *outputLog) notifyReaders() {
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

func (l *outputLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isClosed = true
	l.file.Close()
	l.file = nil
	l.notifyReaders()
}

// getRange returns the positions of the first byte that is kept, and of the end.
func (l *outputLog) getRange() (start, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.start, l.start + int64(len(l.data))
}

// readFrom waits for output after offset, and returns it with the position of its end.
// It returns no output if the log is closed and has none, or if ctx is done.
func (l *outputLog) readFrom(ctx context.Context, offset int64) (chunk []byte, end int64) {
	const maxChunkBytes = 64 << 10
	for ctx.Err() == nil {
		l.mu.Lock()
		index := min(max(offset-l.start, 0), int64(len(l.data)))
		chunk = l.data[index:min(index+maxChunkBytes, int64(len(l.data)))]
		end = l.start + index + int64(len(chunk))
		isFinal := len(chunk) > 0 || l.isClosed
		if l.changed == nil {
			l.changed = make(chan struct{})
		}
		changed := l.changed
		l.mu.Unlock()
		if isFinal {
			return chunk, end
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil, offset
}
