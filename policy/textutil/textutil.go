// Package textutil quotes, escapes, decodes and parses short strings, and defines the error type that carries a hint.
// It is not a supported API.
package textutil

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"mvdan.cc/sh/v3/syntax"
)

// HintError is an error together with the action that resolves it.
type HintError struct {
	Err  error
	Hint string
}

func (e *HintError) Error() string { return e.Err.Error() }
func (e *HintError) Unwrap() error { return e.Err }

// QuoteWords joins words so that a shell parses them back unchanged and a terminal displays them as text.
func QuoteWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		var err error
		quoted[i], err = syntax.Quote(word, syntax.LangBash)
		if err != nil {
			quoted[i] = strconv.Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

// Printable escapes the non-printable characters and invalid UTF-8 in text, for a terminal, a log or a header.
func Printable(text string) string {
	var escaped strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		if unicode.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			escaped.WriteString(character)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteToASCII(character), `"`))
		}
		text = text[size:]
	}
	return escaped.String()
}

// DecodeText converts data to UTF-8 if it starts with a UTF-8 or UTF-16 byte order mark, and removes the mark.
func DecodeText(data []byte) []byte {
	text, _, _ := transform.Bytes(textunicode.BOMOverride(transform.Nop), data) // the decoders replace invalid input
	return text
}

// LazyRegexp defers compiling pattern until its first use, which keeps it out of process start-up.
func LazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// ParsePort parses a decimal port number from 1 to 65535.
func ParsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("expected a port from 1 to 65535, not %q", text)
	}
	return uint16(port), nil
}

// Digest returns the SHA-256 digest of data in hexadecimal.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
