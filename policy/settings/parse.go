package settings

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tailscale/hujson"

	"github.com/sluice/sluice/policy/textutil"
)

// Limits on a settings file, far above real use.
const (
	MaxFileBytes = 4 << 20
	maxDepth     = 64
	maxEntries   = 100_000
)

// RootKey is the name of the top-level object that contains the settings.
const RootKey = "sandbox"

// Document is a parsed settings file.
type Document struct {
	Source  Source
	Text    []byte
	Entries []Entry
	// Notes describe the keys that were ignored.
	Notes []string

	root    hujson.Value
	present map[Key]bool // the keys in the file, even as empty lists; "" for the root

	offset, line int // the position of the last call of locate
}

// Parse parses a settings file in JSON with comments and trailing commas. Every error is or wraps an [Error].
func Parse(data []byte, source Source) (*Document, error) {
	d := &Document{Source: source, Text: textutil.DecodeText(data), line: 1, present: map[Key]bool{}}
	if measureDepth(d.Text) > maxDepth {
		return nil, source.Errorf("nested deeper than the limit of %d levels", maxDepth)
	}
	// hujson requires a newline after a final line comment, and a value in a file that has only comments.
	d.Text = append(d.Text, '\n')
	var err error
	d.root, err = hujson.Parse(d.Text)
	if err != nil {
		empty, emptyErr := hujson.Parse(slices.Concat(d.Text, []byte("{}\n")))
		if emptyErr != nil {
			if formatErr := checkTextFormat(d.Text, source); formatErr != nil {
				return nil, formatErr
			}
			return nil, newSyntaxError(source, err)
		}
		d.root = empty
	}
	if err := d.checkFormat(); err != nil {
		return nil, err
	}
	if err := d.walkRoot(); err != nil {
		return nil, err
	}
	if len(d.Entries) > maxEntries {
		return nil, source.Errorf("more than the limit of %d rules", maxEntries)
	}
	return d, nil
}

// newSyntaxError moves the position from a hujson error into source. hujson has no typed error, so the position
// comes from the message; it only affects the wording.
func newSyntaxError(source Source, err error) error {
	var column int
	if _, scanErr := fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &source.Line, &column); scanErr != nil {
		return source.Errorf("not JSON: %w", err)
	}
	return source.Errorf("not JSON at column %d: %w", column, errors.Unwrap(err))
}

// measureDepth returns the maximum nesting depth of text. It runs before hujson, whose parser recurses without a bound.
func measureDepth(text []byte) (maximum int) {
	skipTo := func(i int, end string) int {
		if n := bytes.Index(text[i:], []byte(end)); n >= 0 {
			return i + n + len(end) - 1
		}
		return len(text)
	}
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '[' || c == '{':
			depth++
			maximum = max(maximum, depth)
		case c == ']' || c == '}':
			depth--
		case c == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case bytes.HasPrefix(text[i:], []byte("//")):
			i = skipTo(i, "\n")
		case bytes.HasPrefix(text[i:], []byte("/*")):
			i = skipTo(i+2, "*/")
		}
	}
	return maximum
}

// locate returns the source with the line number of v. Calls must be in file order.
func (d *Document) locate(v *hujson.Value) Source {
	end := min(v.StartOffset, len(d.Text))
	if end > d.offset {
		d.line += bytes.Count(d.Text[d.offset:end], []byte("\n"))
		d.offset = end
	}
	source := d.Source
	source.Line = d.line
	return source
}

// List returns the entries of keys, in file order.
func (d *Document) List(keys ...Key) []Entry {
	return slices.DeleteFunc(slices.Clone(d.Entries), func(e Entry) bool { return !slices.Contains(keys, e.Key) })
}

// Has reports whether the document contains key, even as an empty list.
func (d *Document) Has(key Key) bool { return d.present[key] }

// HasRoot reports whether the document contains the [RootKey] object.
func (d *Document) HasRoot() bool { return d.present[""] }
