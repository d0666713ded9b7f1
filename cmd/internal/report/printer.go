// Package report formats what sluice and sluice-mcp tell the user: tables, diagnostics, the effective policy, the
// denials of a run and log lines. It escapes control characters, because a sandboxed command chooses much of the text.
package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// Printer writes a report as aligned text or as JSON. The zero value writes text to standard output.
type Printer struct {
	// JSON selects JSON output.
	JSON bool
	// Output replaces standard output if it is not nil.
	Output io.Writer

	table     *tabwriter.Writer
	hasOutput bool
}

func (p *Printer) selectWriter() io.Writer {
	if p.Output == nil {
		return os.Stdout
	}
	return p.Output
}

// Print encodes data if p.JSON is set, and otherwise calls printText. Only printText may call the other methods.
func (p *Printer) Print(data any, printText func()) error {
	if p.JSON {
		encoder := json.NewEncoder(p.selectWriter())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(data)
	}
	p.table = tabwriter.NewWriter(p.selectWriter(), 0, 0, 2, ' ', 0)
	printText()
	return p.table.Flush()
}

// PrintHeading prints text in bold, after an empty line unless it is the first line.
func (p *Printer) PrintHeading(text string) {
	if p.hasOutput {
		fmt.Fprintln(p.table)
	}
	p.PrintStyled(Bold, text)
}

// PrintStyled prints one line in style.
func (p *Printer) PrintStyled(style Style, text string) {
	p.hasOutput = true
	fmt.Fprintln(p.table, style.Apply(p.selectWriter(), textutil.Printable(text)))
}

// PrintLine prints one line.
func (p *Printer) PrintLine(text string) {
	p.hasOutput = true
	fmt.Fprintln(p.table, textutil.Printable(text))
}

// PrintRow prints an indented row whose cells align with those of the adjacent rows.
func (p *Printer) PrintRow(cells ...string) {
	fmt.Fprintln(p.table, "  "+strings.TrimRight(joinEscaped(cells), "\t"))
}

func joinEscaped(cells []string) string {
	escaped := make([]string, len(cells))
	for index, cell := range cells {
		escaped[index] = textutil.Printable(cell)
	}
	return strings.Join(escaped, "\t")
}

// PrintEntries prints the key, value and source of each entry.
func (p *Printer) PrintEntries(entries []settings.Entry) {
	for _, entry := range entries {
		p.PrintRow(entry.Key.ShortName(), FormatValue(entry), entry.Source.Label())
	}
}

// PrintNotes prints a section with notes, unless there are none.
func (p *Printer) PrintNotes(notes []string) {
	if len(notes) > 0 {
		p.PrintHeading("Notes")
	}
	for _, note := range notes {
		p.PrintRow(note)
	}
}

// PrintDiff prints a unified diff: escaped and coloured on a terminal, and otherwise verbatim, for `git apply`.
func (p *Printer) PrintDiff(diff string) {
	p.table.Flush()
	output := p.selectWriter()
	if !IsTerminal(output) {
		fmt.Fprint(output, diff)
		return
	}
	for line := range strings.Lines(diff) {
		text := joinEscaped(strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
		switch {
		case strings.HasPrefix(line, "+"):
			text = Green.Apply(output, text)
		case strings.HasPrefix(line, "-"):
			text = Red.Apply(output, text)
		}
		fmt.Fprintln(output, text)
	}
}

// FormatValue returns the value of entry as reports show it.
func FormatValue(entry settings.Entry) string {
	info, _ := entry.Key.Info()
	if info.Type == settings.TypeBool {
		return strconv.FormatBool(entry.On)
	}
	return cmp.Or(entry.Text, "nothing")
}
