// Package textfile applies UTF-8 text to a file's bytes, and keeps the file's encoding, byte order mark and line ends.
// Where it cannot do that, it returns an error.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\uFEFF"

var (
	errBinary = errors.New("the file is binary, or its encoding is neither ASCII-compatible nor UTF-16 " +
		"with a byte order mark")
	errMalformed = errors.New("the file starts with a UTF-16 byte order mark, but is not valid UTF-16")
	errNotASCII  = errors.New("the file is not UTF-8 and does not declare its encoding, so the text must be ASCII; " +
		"convert the file with iconv first")
	errInsideCharacter = errors.New("the file is not UTF-8, and the old text may start inside a multibyte " +
		"character; start it at a space, a digit or the start of a line")
	errNotFound     = errors.New("the old text is not in the file")
	errOnlyLineEnds = errors.New("the old and the new text differ only in their line ends, which the file keeps; " +
		"convert them with a shell command")
)

// markedEncodings are the encodings that a byte order mark identifies.
var markedEncodings = []struct {
	mark     string
	encoding encoding.Encoding
}{
	{byteOrderMark, encoding.Nop},
	{"\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{"\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
}

// document is a decoded file.
type document struct {
	mark     string
	encoding encoding.Encoding
	// text has "\n" for each line end. In a file of unknown encoding it is the file's bytes.
	text     string
	lineEnds []string
}

func decode(data []byte) (*document, error) {
	decoded := &document{encoding: encoding.Nop}
	for _, candidate := range markedEncodings {
		if bytes.HasPrefix(data, []byte(candidate.mark)) {
			decoded.mark = candidate.mark
			decoded.encoding = candidate.encoding
		}
	}
	body := string(data[len(decoded.mark):])
	text, err := decoded.encoding.NewDecoder().String(body)
	if err != nil {
		return nil, errMalformed
	}
	if strings.Contains(text, "\x00") {
		return nil, errBinary
	}
	// The decoder substitutes U+FFFD for an unpaired surrogate or an odd last byte.
	encoded, err := decoded.encoding.NewEncoder().String(text)
	if err != nil || encoded != body {
		return nil, errMalformed
	}
	decoded.text, decoded.lineEnds = splitLineEnds(text)
	return decoded, nil
}

func (d *document) encode(text string) ([]byte, error) {
	body, err := d.encoding.NewEncoder().String(text)
	return []byte(d.mark + body), err
}

// checkEncodable fails if the bytes that text has in the document's encoding are not known.
func (d *document) checkEncodable(text string) error {
	isASCII := !strings.ContainsFunc(text, func(character rune) bool { return character >= utf8.RuneSelf })
	if !isASCII && !utf8.ValidString(d.text) {
		return errNotASCII
	}
	return nil
}

// mayBeTrailByte reports whether the byte at offset could continue a character in Shift JIS, GBK or Big5.
func (d *document) mayBeTrailByte(offset int) bool {
	return offset > 0 && d.text[offset-1] >= utf8.RuneSelf && d.text[offset] >= '@'
}

// Replace replaces oldText in data with newText, and returns the result and the number of replacements.
// oldText must occur once unless replaceAll is set. A line end in oldText matches any line end.
func Replace(data []byte, oldText, newText string, replaceAll bool) ([]byte, int, error) {
	file, err := decode(data)
	if err != nil {
		return nil, 0, err
	}
	err = file.checkEncodable(oldText + newText)
	if err != nil {
		return nil, 0, err
	}
	pattern := file.normalize(oldText)
	replacement := file.normalize(newText)
	matchCount := strings.Count(file.text, pattern)
	switch {
	case pattern == "" || matchCount == 0:
		return nil, 0, errNotFound
	case pattern == replacement && oldText != newText:
		return nil, 0, errOnlyLineEnds
	case matchCount > 1 && !replaceAll:
		return nil, 0, fmt.Errorf("the old text occurs %d times; give more of it, or set all", matchCount)
	}
	isUTF8 := utf8.ValidString(file.text)
	output := lineWriter{lineEnds: file.lineEnds}
	offset := 0
	for range matchCount {
		start := offset + strings.Index(file.text[offset:], pattern)
		if !isUTF8 && file.mayBeTrailByte(start) {
			return nil, 0, errInsideCharacter
		}
		output.writeUnchanged(file.text[offset:start])
		output.writeReplacement(pattern, replacement)
		offset = start + len(pattern)
	}
	output.writeUnchanged(file.text[offset:])
	edited, err := file.encode(output.String())
	return edited, matchCount, err
}

// Rewrite returns content in the format of the file that has data. If data is not text, it returns content as it is.
// It converts line ends only if content has no CR, so a caller can still choose CRLF.
func Rewrite(data []byte, content string) ([]byte, error) {
	file, err := decode(data)
	if err != nil {
		return []byte(content), nil
	}
	err = file.checkEncodable(content)
	if err != nil {
		return nil, err
	}
	if file.mark != "" {
		content = strings.TrimPrefix(content, byteOrderMark)
	}
	if strings.Contains(content, "\r") {
		return file.encode(content)
	}
	output := lineWriter{lineEnds: file.lineEnds}
	output.writeReplacement(file.text, content)
	return file.encode(output.String())
}
