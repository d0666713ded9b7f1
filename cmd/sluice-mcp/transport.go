package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxMessageBytes = 32 << 20

type lockedWriter struct {
	mu sync.Mutex
	io.WriteCloser
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.WriteCloser.Write(p)
}

// newTransport returns a transport that replies to a malformed line with an error, where the SDK would close
// the session. It calls onEOF at the end of input.
func newTransport(in io.Reader, out io.WriteCloser, onEOF func()) mcp.Transport {
	writer := &lockedWriter{WriteCloser: out}
	validReader, validWriter := io.Pipe()
	go func() {
		defer onEOF()
		defer validWriter.Close()
		lines := bufio.NewReaderSize(in, 64<<10)
		for {
			line, err := readLine(lines)
			if err != nil {
				return
			}
			if len(line) == 0 {
				continue
			}
			if code, invalidErr := validateMessage(line); invalidErr != nil {
				message, _ := json.Marshal(fmt.Sprintf("%.200s", invalidErr))
				fmt.Fprintf(writer, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%s}}`+"\n", code, message)
			} else if _, err := validWriter.Write(append(line, '\n')); err != nil {
				return
			}
		}
	}()
	return &mcp.IOTransport{Reader: validReader, Writer: writer, MaxLineLength: -1}
}

// readLine returns the next line, truncated once it exceeds maxMessageBytes.
func readLine(r *bufio.Reader) (line []byte, err error) {
	for more := true; more; {
		var part []byte
		part, more, err = r.ReadLine()
		if err != nil {
			return nil, err
		}
		if len(line) <= maxMessageBytes {
			line = append(line, part...)
		}
	}
	return bytes.TrimSpace(line), nil
}

func validateMessage(line []byte) (code int, err error) {
	switch {
	case len(line) > maxMessageBytes:
		return jsonrpc.CodeInvalidRequest, errors.New("the message is larger than the limit of 32 MiB")
	case !json.Valid(line):
		return jsonrpc.CodeParseError, errors.New("the line is not JSON")
	case line[0] == '[':
		return jsonrpc.CodeInvalidRequest, errors.New("the protocol version has no batches")
	}
	_, err = jsonrpc.DecodeMessage(line)
	return jsonrpc.CodeInvalidRequest, err
}
