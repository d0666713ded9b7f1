package backend

import (
	"cmp"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"
)

// After the command has exited, a process that it left in a session can hold a pipe open. Output is then copied
// until the pipe has been empty for outputIdleTimeout, or until outputTimeout has passed and the pipe is drained.
const (
	outputIdleTimeout = 100 * time.Millisecond
	outputTimeout     = 500 * time.Millisecond
)

// Streams connects a command to readers and writers that are not files, through pipes.
type Streams struct {
	childFiles  []*os.File
	stdinWriter *os.File
	outputs     []*outputCopier
}

// outputCopier copies from the pipe of a command's output to a writer.
type outputCopier struct {
	pipe        *os.File
	destination io.Writer
	done        chan error

	mu       sync.Mutex
	deadline time.Time // zero until the command has exited

	// remainingBytes is how much more is copied after the deadline. Only Read uses it.
	remainingBytes int
	// tail is the last maxTailBytes that Read returned.
	tail []byte
}

// maxTailBytes is how much of each output is kept for diagnosing a failure.
const maxTailBytes = 8 << 10

// maxPipeBytes is the maximum number of bytes that a pipe can contain when the command exits.
const maxPipeBytes = 1 << 20

// Open returns the files for descriptors 0, 1 and 2. A nil stream is the null device.
func (s *Streams) Open(stdin io.Reader, stdout, stderr io.Writer) (map[int]*os.File, error) {
	fds := map[int]*os.File{}
	var err error
	fds[0], err = s.openInput(stdin)
	if err != nil {
		return nil, err
	}
	fds[1], err = s.openOutput(stdout)
	if err != nil {
		return nil, err
	}
	fds[2] = fds[1]
	if stderr == nil || !reflect.ValueOf(stderr).Comparable() || stderr != stdout {
		fds[2], err = s.openOutput(stderr)
	}
	return fds, err
}

func (s *Streams) openNullDevice() (*os.File, error) {
	f, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	s.childFiles = append(s.childFiles, f)
	return f, err
}

func (s *Streams) openInput(source io.Reader) (*os.File, error) {
	if f, ok := source.(*os.File); ok {
		return f, nil
	} else if source == nil {
		return s.openNullDevice()
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.childFiles = append(s.childFiles, r)
	s.stdinWriter = w
	go func() {
		_, _ = io.Copy(w, source) // a command need not read its input
		w.Close()
	}()
	return r, nil
}

func (s *Streams) openOutput(destination io.Writer) (*os.File, error) {
	if f, ok := destination.(*os.File); ok {
		return f, nil
	} else if destination == nil {
		return s.openNullDevice()
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o := &outputCopier{pipe: r, destination: destination, done: make(chan error, 1), remainingBytes: maxPipeBytes}
	s.childFiles = append(s.childFiles, w)
	s.outputs = append(s.outputs, o)
	go o.copyToWriter()
	return w, nil
}

func (o *outputCopier) copyToWriter() {
	defer o.pipe.Close()
	_, err := io.Copy(o.destination, o)
	o.done <- err
	if err == nil {
		// What a background process prints later is dropped, so that SIGPIPE does not kill it.
		_ = o.pipe.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, o.pipe)
	}
}

// Read returns io.EOF when the pipe does, or after the command has exited and one of the output timeouts applies.
func (o *outputCopier) Read(p []byte) (int, error) {
	if o.remainingBytes <= 0 {
		return 0, io.EOF
	}
	o.mu.Lock()
	expired := false
	if !o.deadline.IsZero() {
		expired = time.Now().After(o.deadline)
		_ = o.pipe.SetReadDeadline(time.Now().Add(outputIdleTimeout))
	}
	o.mu.Unlock()
	n, err := o.pipe.Read(p)
	added := p[max(n-maxTailBytes, 0):n]
	o.tail = append(slices.Delete(o.tail, 0, max(len(o.tail)+len(added)-maxTailBytes, 0)), added...)
	if expired {
		o.remainingBytes -= n
		if n < len(p) { // a short read has emptied the pipe
			o.remainingBytes = 0
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

// CloseChildFiles closes this process's copies of the files that Open created. It is called after the start attempt.
func (s *Streams) CloseChildFiles() {
	for _, f := range s.childFiles {
		f.Close()
	}
}

// Wait finishes copying the output, after the command has exited or failed to start.
func (s *Streams) Wait() (err error) {
	s.stdinWriter.Close()
	for _, o := range s.outputs {
		o.mu.Lock()
		o.deadline = time.Now().Add(outputTimeout)
		_ = o.pipe.SetReadDeadline(time.Now().Add(outputIdleTimeout))
		o.mu.Unlock()
	}
	for _, o := range s.outputs {
		err = cmp.Or(err, <-o.done)
	}
	return err
}

// GetOutputTail returns the end of each output that was copied. It must follow [Streams.Wait].
func (s *Streams) GetOutputTail() string {
	text := ""
	for _, o := range s.outputs {
		if len(o.tail) > 0 {
			text += string(o.tail) + "\n"
		}
	}
	return text
}
