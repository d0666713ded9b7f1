package report

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Style is an ANSI SGR parameter.
type Style string

// The styles.
const (
	Bold  Style = "1"
	Red   Style = "31"
	Green Style = "32"
)

// Apply returns text in the style if output is a terminal and colour is not disabled (no-color.org).
func (s Style) Apply(output io.Writer, text string) string {
	if os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" || !IsTerminal(output) {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// IsTerminal reports whether stream is a [Pager], or a file that refers to a terminal.
func IsTerminal(stream io.Writer) bool {
	if _, isPager := stream.(*Pager); isPager {
		return true
	}
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
