package textutil

import (
	"errors"
	"io/fs"
	"slices"
	"testing"
)

func TestStringConversions(t *testing.T) {
	for _, c := range []struct{ name, actual, expected string }{
		{"QuoteWords", QuoteWords("a", "b c", "", "\x00"), `a 'b c' '' "\x00"`},
		{"Printable", Printable("é\x1b[0m\xff\u202e"), `é\x1b[0m\xff\u202e`},
		{"DecodeText UTF-8", string(DecodeText([]byte("\ufeffa"))), "a"},
		{"DecodeText UTF-16", string(DecodeText([]byte("\xff\xfea\x00"))), "a"},
		{"DecodeText without a BOM", string(DecodeText([]byte("\xe9"))), "\xe9"},
		{"Digest", Digest([]byte("abc")), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
		{"TrimInvisible", TrimInvisible("\u200b a b\r"), "a b"},
		{"NormalizeWhitespace", NormalizeWhitespace(" a / b\u00a0c\u200bd\xe9"), "a/b cd\xe9"},
		{"LazyRegexp", LazyRegexp(`b+`)().FindString("abbc"), "bb"},
	} {
		if c.actual != c.expected {
			t.Errorf("%s = %q, expected %q", c.name, c.actual, c.expected)
		}
	}
}

func TestListWhitespaceVariants(t *testing.T) {
	for text, expected := range map[string][]string{"a": {"a"}, " a /b": {" a /b", "a /b", "a/b"}} {
		if actual := ListWhitespaceVariants(text); !slices.Equal(actual, expected) {
			t.Errorf("variants of %q = %q, expected %q", text, actual, expected)
		}
	}
}

func TestParsePort(t *testing.T) {
	for text, expected := range map[string]uint16{"1": 1, "65535": 65535, "0": 0, "65536": 0, "-1": 0, "http": 0} {
		if port, err := ParsePort(text); port != expected || (err != nil) != (expected == 0) {
			t.Errorf("ParsePort(%q) = %d, %v; expected %d", text, port, err, expected)
		}
	}
}

func TestHintErrorWrapsCause(t *testing.T) {
	err := &HintError{Err: fs.ErrNotExist, Hint: "create it"}
	if !errors.Is(err, fs.ErrNotExist) || err.Error() != fs.ErrNotExist.Error() {
		t.Errorf("error = %v, expected fs.ErrNotExist without the hint", err)
	}
}
