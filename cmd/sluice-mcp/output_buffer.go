package main

import (
	"fmt"
	"strings"
	"sync"
)

// maxOutput is the size limit of a result's output, in bytes.
const maxOutput = 64 << 10

// nulSymbol replaces a NUL byte, at which some clients would truncate the text.
const nulSymbol = "␀"

// outputBuffer retains the first and the last maxOutput/2 bytes that are written to it.
type outputBuffer struct {
	mu         sync.Mutex
	head       []byte
	tail       []byte
	totalBytes int64
}

func (b *outputBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.totalBytes += int64(len(p))
	headCount := min(len(p), maxOutput/2-len(b.head))
	b.head = append(b.head, p[:headCount]...)
	b.tail = append(b.tail, p[headCount:]...)
	if excessCount := len(b.tail) - maxOutput/2; excessCount > 0 {
		b.tail = b.tail[:copy(b.tail, b.tail[excessCount:])]
	}
	return len(p), nil
}

// drain returns the retained output and empties the buffer.
func (b *outputBuffer) drain() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	omissionNote := ""
	if omittedCount := b.totalBytes - int64(len(b.head)+len(b.tail)); omittedCount > 0 {
		omissionNote = fmt.Sprintf("\n[%d bytes left out]\n", omittedCount)
	}
	text := string(b.head) + omissionNote + string(b.tail)
	b.head = nil
	b.tail = nil
	b.totalBytes = 0
	return strings.ReplaceAll(text, "\x00", nulSymbol)
}
