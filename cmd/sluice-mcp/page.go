package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

var errBinaryFile = errors.New("the file is binary")

// position is a location in a text. Both fields start at 1, and column counts characters.
type position struct{ line, column int }

// describeContinuation tells the client how to read from p.
func (p position) describeContinuation() string {
	if p.column == 1 {
		return fmt.Sprintf("\n[more follows, from line %d]", p.line)
	}
	return fmt.Sprintf("\n[more follows, from line %d, column %d]", p.line, p.column)
}

// readPage returns at most lineLimit lines and maxOutput bytes of content from start, and where the rest begins.
// It divides a line only if that is the first. next is the zero value at the end of content.
func readPage(
	ctx context.Context,
	content io.Reader,
	start position,
	lineLimit int,
) (_ string, next position, _ error) {
	var text []byte
	lineOffset := 0 // in text, of the current line
	reader := bufio.NewReader(content)
	current := position{line: 1, column: 1}
	for {
		character, _, err := reader.ReadRune()
		switch {
		case errors.Is(err, io.EOF):
			return string(text), position{}, nil
		case err != nil:
			return "", position{}, err
		case character == 0:
			return "", position{}, errBinaryFile
		case current.line-start.line >= lineLimit:
			return string(text), current, nil
		case len(text)+utf8.RuneLen(character) > maxOutput && lineOffset == 0:
			return string(text), current, nil
		case len(text)+utf8.RuneLen(character) > maxOutput:
			return string(text[:lineOffset]), position{line: current.line, column: 1}, nil
		case current.line > start.line || (current.line == start.line && current.column >= start.column):
			text = utf8.AppendRune(text, character)
		}
		current.column++
		if character == '\n' {
			current = position{line: current.line + 1, column: 1}
			lineOffset = len(text)
		}
		if reader.Buffered() == 0 && ctx.Err() != nil {
			return "", position{}, ctx.Err()
		}
	}
}
