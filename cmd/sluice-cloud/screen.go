package main

import (
	"bytes"
	"io"
)

const (
	enterAlternateScreen = "\x1b[?1049h"
	leaveAlternateScreen = "\x1b[?1049l"
	// resetSequence disables mouse reports, focus reports, bracketed paste and both extended keyboard protocols,
	// shows the cursor, and resets the text attributes.
	resetSequence = "\x1b[?1000;1002;1003;1004;1006;2004l\x1b[<u\x1b[>4m\x1b[?25h\x1b[m"
)

// screenWriter tracks whether a program's output has left the terminal on its alternate screen.
type screenWriter struct {
	output      io.Writer
	isAlternate bool
	// tail is the end of the previous output, in which a sequence may have begun.
	tail []byte
}

func (w *screenWriter) Write(data []byte) (int, error) {
	w.tail = append(w.tail, data...)
	enterIndex := bytes.LastIndex(w.tail, []byte(enterAlternateScreen))
	leaveIndex := bytes.LastIndex(w.tail, []byte(leaveAlternateScreen))
	if enterIndex != leaveIndex {
		w.isAlternate = enterIndex > leaveIndex
	}
	w.tail = append(w.tail[:0], w.tail[max(len(w.tail)-len(enterAlternateScreen), 0):]...)
	return w.output.Write(data)
}

// resetModes undoes the terminal modes of a program that continues without this client.
func (w *screenWriter) resetModes() {
	sequence := resetSequence
	if w.isAlternate { // on the main screen, leaveAlternateScreen would move the cursor
		sequence = leaveAlternateScreen + sequence
	}
	_, _ = io.WriteString(w.output, sequence) // the terminal may be gone
}
