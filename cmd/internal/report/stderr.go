package report

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sluice/sluice/policy/textutil"
)

// Stream is a standard error, of this process or of a session's client.
type Stream struct{ Output io.Writer }

// Stderr returns the stream of this process.
func Stderr() Stream { return Stream{os.Stderr} }

// PrintNotice is [Stream.PrintNotice] on standard error.
func PrintNotice(text string) { Stderr().PrintNotice(text) }

// PrintNoticef is like PrintNotice, with a format string.
func PrintNoticef(format string, args ...any) { PrintNotice(fmt.Sprintf(format, args...)) }

// PrintHint is [Stream.PrintHint] on standard error.
func PrintHint(text string) { Stderr().PrintHint(text) }

// PrintError is [Stream.PrintError] on standard error.
func PrintError(err error) { Stderr().PrintError(err) }

// PrintNotice prints text as one line with the program's prefix.
func (s Stream) PrintNotice(text string) { s.printPrefixedLine("sluice: ", text) }

// PrintHint prints a suggested fix.
func (s Stream) PrintHint(text string) { s.printPrefixedLine("hint: ", text) }

// PrintError prints err on one line, followed by its hint if it has one.
func (s Stream) PrintError(err error) {
	lines := strings.FieldsFunc(err.Error(), func(character rune) bool { return character == '\n' || character == '\t' })
	s.PrintNotice(strings.Join(lines, " "))
	hintErr, hasHint := errors.AsType[*textutil.HintError](err)
	if !hasHint {
		return
	}
	prefix := "hint: "
	for line := range strings.SplitSeq(hintErr.Hint, "\n") {
		s.printPrefixedLine(prefix, line)
		prefix = "  "
	}
}

func (s Stream) printPrefixedLine(prefix, text string) {
	fmt.Fprintln(s.Output, Bold.Apply(s.Output, prefix)+textutil.Printable(text))
}
