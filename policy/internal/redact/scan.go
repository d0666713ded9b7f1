package redact

import "strings"

func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return isUpper(c) || isLower(c) }
func isSpace(c byte) bool  { return c == ' ' || ('\t' <= c && c <= '\r') }
func isQuote(c byte) bool  { return c == '"' || c == '\'' }

func isNotSpace(c byte) bool         { return !isSpace(c) }
func isAlphanumeric(c byte) bool     { return isLetter(c) || isDigit(c) }
func isVariableNameByte(c byte) bool { return isAlphanumeric(c) || c == '_' || c == '.' }
func isNameByte(c byte) bool         { return isVariableNameByte(c) || c == '-' }

// spanForward returns the offset of the first byte at or after start that does not match.
func spanForward(text string, start int, matches func(byte) bool) int {
	for start < len(text) && matches(text[start]) {
		start++
	}
	return start
}

// spanBackward returns the start of the run of matching bytes that precedes end.
func spanBackward(text string, end int, matches func(byte) bool) int {
	for end > 0 && matches(text[end-1]) {
		end--
	}
	return end
}

// findAny returns the offset of the first of delimiters at or after start, or len(text).
func findAny(text string, start int, delimiters string) int {
	offset := strings.IndexAny(text[start:], delimiters)
	if offset < 0 {
		return len(text)
	}
	return start + offset
}

// findClosingQuote returns the offset after the string that starts at text[start], or -1 if it is not terminated.
func findClosingQuote(text string, start int) int {
	for offset := start + 1; offset < len(text); offset++ {
		if text[offset] == text[start] {
			return offset + 1
		}
		if text[offset] == '\\' {
			offset++
		}
	}
	return -1
}

func isNumber(text string) bool { return text != "" && spanForward(text, 0, isDigit) == len(text) }
