// Package configui is the terminal editor of `sluice config`.
package configui

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/cmd/internal/suggest"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// editorRow is a setting, or one item of a list.
type editorRow struct {
	info   settings.KeyInfo
	value  string
	isItem bool
	isOn   bool
}

// editor is the tabbed editor of one settings file. Each change is saved immediately.
type editor struct {
	policy   *policy.Policy
	scope    policy.Scope
	input    *bufio.Reader
	output   io.Writer
	tabIndex int
	rowIndex int
	rows     []editorRow
	message  string
}

const (
	// reservedLineCount is the height of the header and the footer.
	reservedLineCount  = 9
	minVisibleRowCount = 3
)

const (
	enterAlternateScreen = "\x1b[?1049h"
	leaveAlternateScreen = "\x1b[?1049l"
	clearScreen          = "\x1b[H\x1b[2J"
)

// RunEditor edits the settings file of scope until the user quits. input and output must be a terminal.
func RunEditor(input, output *os.File, scope policy.Scope) error {
	p, err := policy.Locate(policy.Options{})
	if err != nil {
		return err
	}
	initialState, err := term.MakeRaw(int(input.Fd()))
	if err != nil {
		return err
	}
	fmt.Fprint(output, enterAlternateScreen)
	defer func() {
		fmt.Fprint(output, leaveAlternateScreen)
		_ = term.Restore(int(input.Fd()), initialState)
	}()
	e := &editor{policy: p, scope: scope, input: bufio.NewReader(input), output: output}
	return e.runEventLoop()
}

func (e *editor) runEventLoop() error {
	for {
		if err := e.loadRows(); err != nil {
			return err
		}
		e.drawScreen()
		if !e.handleKey(e.readKey()) {
			return nil
		}
	}
}

func (e *editor) loadRows() error {
	stored, err := e.policy.ReadStored(e.scope)
	forced := policy.ForcedSettings(e.policy.Host)
	e.rows = nil
	for _, info := range settings.Keys {
		switch {
		case info.Section != settings.Sections[e.tabIndex] || info.Key == settings.ManagedURL:
		case forced[info.Key].Key != "":
			entry := forced[info.Key]
			value := report.FormatValue(entry) + " " + entry.Source.Label()
			e.rows = append(e.rows, editorRow{info: info, value: value, isOn: entry.On})
		case info.Type != settings.TypeList:
			entry := stored.Value(info.Key)
			e.rows = append(e.rows, editorRow{info: info, value: report.FormatValue(entry), isOn: entry.On})
		default:
			e.rows = append(e.rows, editorRow{info: info, value: "(Enter adds)"})
			for _, item := range stored.List(info.Key) {
				e.rows = append(e.rows, editorRow{info: info, value: item.Text, isItem: true})
			}
		}
	}
	e.rowIndex = max(min(e.rowIndex, len(e.rows)-1), 0)
	return err
}

func (e *editor) drawScreen() {
	var screen strings.Builder
	writeLine := func(text string) { screen.WriteString(textutil.Printable(text) + "\r\n") }
	screen.WriteString(clearScreen)
	for i, section := range settings.Sections {
		name := string(section)
		if i == e.tabIndex {
			screen.WriteString(report.Bold.Apply(e.output, "["+name+"]") + " ")
		} else {
			screen.WriteString(" " + name + "  ")
		}
	}
	writeLine("")
	writeLine(e.policy.Source(e.scope).Name)
	writeLine("")
	height := max(e.readTerminalHeight()-reservedLineCount, minVisibleRowCount)
	firstIndex := max(e.rowIndex-height+1, 0)
	for i, row := range e.rows[firstIndex:min(firstIndex+height, len(e.rows))] {
		cursor := " "
		name := row.info.Key.ShortName()
		if firstIndex+i == e.rowIndex {
			cursor = ">"
		}
		if row.isItem {
			name = ""
		}
		writeLine(fmt.Sprintf("%s %-28s %s", cursor, name, row.value))
	}
	writeLine("")
	writeLine(e.rows[e.rowIndex].info.Doc)
	writeLine("arrows, Tab: move   Enter: change   d: delete   q: quit")
	writeLine(e.message)
	fmt.Fprint(e.output, screen.String())
}

// readTerminalHeight returns 0 if the height is unknown.
func (e *editor) readTerminalHeight() int {
	file, isFile := e.output.(*os.File)
	if !isFile {
		return 0
	}
	_, height, _ := term.GetSize(int(file.Fd()))
	return height
}

// readKey returns the next key. It translates an arrow key, or Shift-Tab, to the equivalent vi key.
func (e *editor) readKey() byte {
	key, err := e.input.ReadByte()
	if err != nil {
		return 'q'
	}
	if key != '\x1b' || e.input.Buffered() < 2 {
		return key
	}
	_, _ = e.input.Discard(1)
	key, _ = e.input.ReadByte()
	switch key {
	case 'A':
		return 'k'
	case 'B':
		return 'j'
	case 'C':
		return 'l'
	case 'D', 'Z':
		return 'h'
	default:
		return 0
	}
}

func (e *editor) handleKey(key byte) (keepRunning bool) {
	row := e.rows[e.rowIndex]
	e.message = ""
	switch key {
	case 'q', '\x1b', '\x03', '\x04':
		return false
	case 'l', '\t':
		e.tabIndex = (e.tabIndex + 1) % len(settings.Sections)
		e.rowIndex = 0
	case 'h':
		e.tabIndex = (e.tabIndex + len(settings.Sections) - 1) % len(settings.Sections)
		e.rowIndex = 0
	case 'j':
		e.rowIndex++
	case 'k':
		e.rowIndex--
	case 'd':
		if row.isItem {
			e.saveEdit(settings.OpRemove, row.info.Key, row.value)
		} else if row.info.Type != settings.TypeList {
			e.saveEdit(settings.OpRemove, row.info.Key)
		}
	case '\r', '\n', ' ':
		e.editRow(row)
	}
	return true
}

func (e *editor) editRow(row editorRow) {
	info := row.info
	switch {
	case info.Type == settings.TypeBool:
		e.saveEdit(settings.OpSet, info.Key, strconv.FormatBool(!row.isOn))
	case info.Choices != nil:
		e.saveEdit(settings.OpSet, info.Key, info.Choices[(slices.Index(info.Choices, row.value)+1)%len(info.Choices)])
	default:
		lineEditor := term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{byteReader{e.input}, e.output}, info.Key.ShortName()+": ")
		if info.Key.IsPaths() {
			lineEditor.AutoCompleteCallback = e.completePath
		}
		op := settings.OpSet
		if info.Type == settings.TypeList {
			op = settings.OpAdd
		}
		if text, err := lineEditor.ReadLine(); err == nil && text != "" {
			e.saveEdit(op, info.Key, text)
		}
	}
}

func (e *editor) saveEdit(op settings.Op, key settings.Key, values ...string) {
	edits, err := suggest.ExpandEdit(e.policy, e.scope, settings.Edit{Op: op, Key: key}, values)
	if err == nil {
		err = e.policy.Edit(e.scope, edits...)
	}
	e.message = "Saved."
	if err != nil {
		e.message = err.Error()
	}
}

// completePath extends line, on Tab, to the longest common prefix of the matching file names.
func (e *editor) completePath(line string, _ int, key rune) (string, int, bool) {
	if key != '\t' {
		return "", 0, false
	}
	nameOffset := strings.LastIndexByte(line, '/') + 1
	entries, _ := os.ReadDir(e.policy.Host.Abs(line[:nameOffset], e.policy.Host.Dir))
	var commonPrefix []rune
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, line[nameOffset:]) || textutil.Printable(name) != name {
			continue
		}
		if entry.IsDir() {
			name += "/"
		}
		if commonPrefix == nil {
			commonPrefix = []rune(name)
		}
		for !strings.HasPrefix(name, string(commonPrefix)) {
			commonPrefix = commonPrefix[:len(commonPrefix)-1]
		}
	}
	if commonPrefix != nil {
		line = line[:nameOffset] + string(commonPrefix)
	}
	return line, len(line), true
}

// byteReader returns one byte per call, so that the line editor does not buffer the keys that follow the line.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:1]) }
