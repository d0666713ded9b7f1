// Package prompt asks the user a question on a terminal that a sandboxed command has used.
package prompt

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/sluice/sluice/policy/textutil"
)

const maxAnswerBytes = 64

// Terminal is the user's terminal. A nil *Terminal means that there is none.
type Terminal struct {
	input        *os.File
	output       *os.File
	initialState *term.State
	isForeground func(fd int) bool
}

// OpenTerminal saves the terminal's modes, so call it before any command runs. It returns nil unless both input and
// output are terminals.
func OpenTerminal(input, output *os.File) *Terminal {
	state, err := term.GetState(int(input.Fd()))
	if err != nil || !term.IsTerminal(int(output.Fd())) {
		return nil
	}
	return &Terminal{input: input, output: output, initialState: state, isForeground: isForegroundProcessGroup}
}

// Ask prints question and returns the answer in lower case, or "" immediately if the user cannot answer. No sandboxed
// process may be running. Pending input is discarded, because a command can make the terminal generate it.
func (t *Terminal) Ask(question string) string {
	if t == nil {
		return ""
	}
	fd := int(t.input.Fd())
	if !t.isForeground(fd) {
		return ""
	}
	if err := term.Restore(fd, t.initialState); err != nil {
		return ""
	}
	if err := discardInput(fd); err != nil {
		return ""
	}
	fmt.Fprint(t.output, textutil.Printable(question))
	return strings.ToLower(strings.TrimSpace(readLine(t.input)))
}

// Confirm asks question and reports whether the answer is yes.
func (t *Terminal) Confirm(question string) bool {
	answer := t.Ask(question + " [y/N] ")
	return answer == "y" || answer == "yes"
}

// readLine reads one byte at a time, to leave the input after the line for the next command.
func readLine(input io.Reader) string {
	var line []byte
	buffer := make([]byte, 1)
	for len(line) < maxAnswerBytes {
		byteCount, _ := input.Read(buffer)
		if byteCount == 0 || buffer[0] == '\n' || buffer[0] == '\r' {
			break
		}
		line = append(line, buffer[0])
	}
	return string(line)
}
