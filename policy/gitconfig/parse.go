package gitconfig

import (
	"bytes"
	"fmt"
	"strings"
)

// implicitValue is the Value of a key without "=".
const implicitValue = "true"

// SyntaxError reports a file that Git rejects too.
type SyntaxError struct {
	// Line is the number of the line with the error, from 1.
	Line int
	// Reason says what was expected. It never quotes the file, which may hold credentials.
	Reason string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("syntax error on line %d: %s", e.Line, e.Reason)
}

// Parse reads the content of a configuration file. Its error is a [*SyntaxError].
func Parse(data []byte) (Config, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	p := parser{text: strings.ReplaceAll(string(data), "\r\n", "\n")}
	var config Config
	keyPrefix := ""
	for p.offset < len(p.text) {
		c := p.readByte()
		switch {
		case isSpace(c):
		case isCommentStart(c):
			p.skipLine()
		case c == '[':
			header, err := p.readHeader()
			if err != nil {
				return nil, err
			}
			keyPrefix = header + "."
		case isLetter(c):
			p.offset--
			entry, err := p.readEntry(keyPrefix)
			if err != nil {
				return nil, err
			}
			config = append(config, entry)
		default:
			return nil, p.newError("expected a section header, a key or a comment")
		}
	}
	return config, nil
}

// Git's character classes are ASCII and independent of the locale. Vertical tab and form feed are not spaces.
func isSpace(c byte) bool        { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }
func isLetter(c byte) bool       { return ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z') }
func isNameByte(c byte) bool     { return isLetter(c) || ('0' <= c && c <= '9') || c == '-' }
func isSectionByte(c byte) bool  { return isNameByte(c) || c == '.' }
func isCommentStart(c byte) bool { return c == '#' || c == ';' }

type parser struct {
	text   string
	offset int // of the next byte; can exceed len(text)
}

// readByte returns the next byte, or a newline at the end of the text.
func (p *parser) readByte() byte {
	p.offset++
	if p.offset > len(p.text) {
		return '\n'
	}
	return p.text[p.offset-1]
}

// readName returns the longest run of bytes that satisfy isValid, in lower case.
func (p *parser) readName(isValid func(byte) bool) string {
	start := p.offset
	for p.offset < len(p.text) && isValid(p.text[p.offset]) {
		p.offset++
	}
	return strings.ToLower(p.text[start:p.offset])
}

func (p *parser) skipLine() {
	for p.readByte() != '\n' {
	}
}

// newError reports an error at the byte that was read last.
func (p *parser) newError(reason string) error {
	before := p.text[:min(p.offset-1, len(p.text))]
	return &SyntaxError{Line: 1 + strings.Count(before, "\n"), Reason: reason}
}

// readHeader reads a section header after its "[", and returns the section and subsection joined by a dot.
func (p *parser) readHeader() (string, error) {
	section := p.readName(isSectionByte)
	c := p.readByte()
	if c == ']' && section != "" {
		return section, nil
	}
	if !isSpace(c) {
		return "", p.newError(`expected a section name of letters, digits, "-" and "."`)
	}
	for isSpace(c) && c != '\n' {
		c = p.readByte()
	}
	if c != '"' {
		return "", p.newError(`expected "]" directly after the section name, or a quoted subsection`)
	}
	subsection, err := p.readSubsection()
	if err != nil {
		return "", err
	}
	if p.readByte() != ']' {
		return "", p.newError(`expected "]" directly after the subsection`)
	}
	return section + "." + subsection, nil
}

// readSubsection reads a subsection after its opening quote.
func (p *parser) readSubsection() (string, error) {
	var subsection []byte
	for {
		c := p.readByte()
		if c == '"' {
			return string(subsection), nil
		}
		if c == '\\' {
			c = p.readByte()
		}
		if c == '\n' {
			return "", p.newError("the subsection has no closing quote")
		}
		subsection = append(subsection, c)
	}
}

func (p *parser) readEntry(keyPrefix string) (Entry, error) {
	entry := splitKey(keyPrefix + p.readName(isNameByte))
	c := p.readByte()
	for c == ' ' || c == '\t' {
		c = p.readByte()
	}
	if c == '\n' {
		entry.Value = implicitValue
		entry.NoValue = true
		return entry, nil
	}
	if c != '=' {
		return Entry{}, p.newError(`expected "=" or the end of the line after the key`)
	}
	value, err := p.readValue()
	entry.Value = truncateAtNUL(value)
	return entry, err
}

// readValue reads a value after its "=", up to the end of its last line.
func (p *parser) readValue() (string, error) {
	var value []byte
	trimmedLength := 0 // of value without its trailing unquoted whitespace
	quoted := false
	for {
		c := p.readByte()
		switch {
		case c == '\n' && quoted:
			return "", p.newError("the value has no closing quote")
		case c == '\n':
			return string(value[:trimmedLength]), nil
		case !quoted && isCommentStart(c):
			p.skipLine()
			return string(value[:trimmedLength]), nil
		case !quoted && isSpace(c):
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\':
			text, ok := decodeEscape(p.readByte())
			if !ok {
				return "", p.newError(`expected n, t, b, a quote, a backslash or a newline after a backslash`)
			}
			value = append(value, text...)
		default:
			value = append(value, c)
		}
		trimmedLength = len(value)
	}
}

// decodeEscape returns the text that a backslash followed by c stands for in a value.
func decodeEscape(c byte) (text string, ok bool) {
	switch c {
	case '\n':
		return "", true
	case 'n':
		return "\n", true
	case 't':
		return "\t", true
	case 'b':
		return "\b", true
	case '\\', '"':
		return string(c), true
	}
	return "", false
}

// truncateAtNUL returns the part of text that Git uses: it passes keys and values on as C strings.
func truncateAtNUL(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return text
}

// splitKey divides a key at its first and last dot, as Git does, wherever the header had its quotes.
// So [a.b "c"] has the subsection "b.c", and every entry under [core "pager<NUL>"] sets core.pager.
func splitKey(key string) Entry {
	section, rest, hasHeader := strings.Cut(truncateAtNUL(key), ".")
	if !hasHeader {
		return Entry{Name: section}
	}
	lastDot := strings.LastIndexByte(rest, '.')
	entry := Entry{
		Section:         section,
		Subsection:      rest[:max(lastDot, 0)],
		EmptySubsection: lastDot == 0,
		Name:            rest[lastDot+1:],
	}
	entry.irregularName = !entry.hasHeader() || !isCanonicalName(entry.Name)
	return entry
}

// isCanonicalName reports whether name is valid on an entry's line, and in lower case.
func isCanonicalName(name string) bool {
	p := parser{text: name}
	return name != "" && isLetter(name[0]) && p.readName(isNameByte) == name
}
