package main

import (
	"slices"
	"strings"
	"testing"
)

func TestResetModesLeavesOnlyAnActiveAlternateScreen(t *testing.T) {
	for text, expected := range map[string]string{
		"text":                        resetSequence,
		enterAlternateScreen + "text": leaveAlternateScreen + resetSequence,
		enterAlternateScreen + leaveAlternateScreen: resetSequence,
	} {
		for chunkSize := 1; chunkSize <= len(text); chunkSize++ {
			var output strings.Builder
			screen := screenWriter{output: &output}
			for chunk := range slices.Chunk([]byte(text), chunkSize) {
				_, _ = screen.Write(chunk)
			}
			screen.resetModes()
			if output.String() != text+expected {
				t.Errorf("chunk size %d: output is %q, expected %q", chunkSize, output.String(), text+expected)
			}
		}
	}
}

func TestDetachKeyPatternMatchesEachEncoding(t *testing.T) {
	for input, expected := range map[string]bool{
		"\x1d": true, "\x1b[93;5u": true, "\x1b[93;133:1u": true, "\x1b[27;5;93~": true,
		"]": false, "\x1b[93u": false, "\x1b[93;5:3u": false, "\x1b[99;5u": false,
	} {
		if isMatch := detachKeyPattern().MatchString(input); isMatch != expected {
			t.Errorf("match of %q is %t, expected %t", input, isMatch, expected)
		}
	}
}
