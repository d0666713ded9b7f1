package textfile

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestReplaceKeepsFormat(t *testing.T) {
	tests := []struct {
		name, data, oldText, newText, expected string
		expectedErr                            error
	}{
		{"UTF-8 mark", "\uFEFFa\n", "a", "é", "\uFEFFé\n", nil},
		{"UTF-16LE", "\xff\xfea\x00\r\x00\n\x00", "a\n", "é\n", "\xff\xfe\xe9\x00\r\x00\n\x00", nil},
		{"UTF-16BE", "\xfe\xff\x00a", "a", "😀", "\xfe\xff\xd8\x3d\xde\x00", nil},
		{"Latin-1", "caf\xe9 = 1\n", "1", "2", "caf\xe9 = 2\n", nil},
		{"CRLF", "a\r\nb\r\n", "a", "a\nc", "a\r\nc\r\nb\r\n", nil},
		{"CRLF in the old text only", "a\r\nb\r\n", "a\r\nb", "c\nd", "c\r\nd\r\n", nil},
		{"CR", "a\rb\r", "a\nb", "a\nc\nb", "a\rc\rb\r", nil},
		{"lone CR in a line", "a\rb\n", "a\rb", "a\rc", "a\rc\n", nil},
		{"mixed", "a\r\nb\nc\r\n", "a\nb\nc\n", "x\na\nb\nd\n", "x\r\na\r\nb\nd\r\n", nil},
		{"no final newline", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc", nil},
		{"non-ASCII into Latin-1", "caf\xe9 1", "1", "é", "", errNotASCII},
		{"Shift JIS trail byte", "\x95\\n", `\n`, "x", "", errInsideCharacter},
		{"UTF-16 without a mark", "a\x00b\x00", "a", "cd", "", errBinary},
		{"UTF-32", "\xff\xfe\x00\x00a\x00\x00\x00", "a", "cd", "", errBinary},
		{"unpaired surrogate", "\xff\xfea\x00\x00\xd8", "a", "b", "", errMalformed},
		{"odd length", "\xff\xfea\x00b", "a", "b", "", errMalformed},
		{"line end conversion", "a\r\n", "\r\n", "\n", "", errOnlyLineEnds},
		{"empty old text", "a", "", "b", "", errNotFound},
	}
	for _, test := range tests {
		actual, _, err := Replace([]byte(test.data), test.oldText, test.newText, false)
		if string(actual) != test.expected || !errors.Is(err, test.expectedErr) {
			t.Errorf("%s: got %q, %v; expected %q, %v", test.name, actual, err, test.expected, test.expectedErr)
		}
	}
}

func TestReplaceRequiresOneMatchUnlessAllIsSet(t *testing.T) {
	_, _, err := Replace([]byte("a\r\na\n"), "a\n", "b\n", false)
	if err == nil {
		t.Error("two matches were accepted")
	}
	actual, count, err := Replace([]byte("a\r\na\n"), "a\n", "b\n", true)
	if string(actual) != "b\r\nb\n" || count != 2 || err != nil {
		t.Errorf("got %q, %d, %v", actual, count, err)
	}
}

func TestRewriteKeepsFormat(t *testing.T) {
	tests := []struct {
		data, content, expected string
		expectedErr             error
	}{
		{"", "a\n", "a\n", nil},
		{"\uFEFFa\r\n", "b\nc\n", "\uFEFFb\r\nc\r\n", nil},
		{"\uFEFFa", "\uFEFFb", "\uFEFFb", nil},
		{"\xfe\xff\x00a", "b", "\xfe\xff\x00b", nil},
		{"a\n", "a\r\n", "a\r\n", nil},
		{"\x00\xff\r\n", "é\n", "é\n", nil},
		{"caf\xe9", "caf\uFFFD", "", errNotASCII},
	}
	for _, test := range tests {
		actual, err := Rewrite([]byte(test.data), test.content)
		if string(actual) != test.expected || !errors.Is(err, test.expectedErr) {
			t.Errorf("Rewrite(%q, %q) = %q, %v; expected %q", test.data, test.content, actual, err, test.expected)
		}
	}
}

// Replacing a word by a multi-line match must equal replacing only the word's bytes.
func TestReplaceChangesNoOtherByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	fragments := []string{"a", "b", " ", "é", "\n", "\r\n"}
	generateText := func() string {
		var text strings.Builder
		for range random.IntN(8) {
			text.WriteString(fragments[random.IntN(len(fragments))])
		}
		return text.String()
	}
	for range 5000 {
		match := generateText() + "OLD" + generateText()
		data := generateText() + match + generateText()
		oldText := strings.ReplaceAll(match, "\r", "")
		actual, _, err := Replace([]byte(data), oldText, strings.Replace(oldText, "OLD", "NEW", 1), false)
		expected := strings.Replace(data, "OLD", "NEW", 1)
		if err != nil || string(actual) != expected {
			t.Fatalf("got %q, %v; expected %q", actual, err, expected)
		}
	}
}
