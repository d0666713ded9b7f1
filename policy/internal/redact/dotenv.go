package redact

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// Dotenv is a parsed dotenv file. The dotenv libraries return only a map of expanded values, whereas a masked copy
// must keep the order, the quotes and the references, which each dialect interprets in its own way.
type Dotenv struct {
	statements []dotenvStatement
}

// dotenvStatement is an assignment, or the zero value for an empty line or a comment.
type dotenvStatement struct {
	// prefix is the text before the value and its opening quote, as in "export NAME = ".
	prefix string
	name   string
	// quote is "" for an unquoted value.
	quote string
	// value is the text between the quotes, with its escape sequences.
	value string
}

// ParseDotenv parses the syntax that is common to the dotenv libraries of Node, Python and Ruby, and Docker Compose.
// An error contains no text from the file.
func ParseDotenv(text string) (*Dotenv, error) {
	if strings.Contains(text, "\x00") {
		return nil, errors.New("it is UTF-16 or binary; expected UTF-8")
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
	var file Dotenv
	for offset := 0; offset < len(text); {
		statement, length, err := parseDotenvStatement(text[offset:])
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", strings.Count(text[:offset], "\n")+1, err)
		}
		file.statements = append(file.statements, statement)
		offset += length + len("\n")
	}
	return &file, nil
}

// parseDotenvStatement parses the statement at the start of text. length excludes its last line break.
func parseDotenvStatement(text string) (statement dotenvStatement, length int, err error) {
	line := text[:findAny(text, 0, "\n")]
	if isBlankOrComment(line) {
		return statement, len(line), nil
	}
	separator := findAny(line, 0, "=:")
	name := strings.TrimSpace(line[:separator])
	if words := strings.Fields(name); len(words) == 2 && words[0] == "export" {
		name = words[1]
	}
	isAssignment := strings.HasPrefix(line[separator:], "=") || strings.HasPrefix(line[separator:], ": ")
	// A line of base64 that ends in "=" would otherwise appear as a name.
	if !isAssignment || name == "" || spanForward(name, 0, isNameByte) < len(name) || isEncodedName(name) {
		return statement, 0, errors.New("expected NAME=VALUE or a # comment")
	}
	valueStart := len(line) - len(strings.TrimLeftFunc(line[separator+1:], unicode.IsSpace))
	statement = dotenvStatement{prefix: line[:valueStart], name: name}
	if strings.IndexAny(line[valueStart:], "\"'`") == 0 {
		if end := findDotenvQuoteEnd(text, valueStart); end >= 0 {
			statement.quote = text[valueStart : valueStart+1]
			statement.value = text[valueStart+1 : end-1]
			return statement, findAny(text, end, "\n"), nil
		}
		if !strings.Contains(line[valueStart+1:], line[valueStart:valueStart+1]) {
			return statement, 0, errors.New("the value has no closing quote")
		}
	}
	statement.value = strings.TrimSpace(cutDotenvComment(line[separator+1:]))
	return statement, len(line), nil
}

// findDotenvQuoteEnd returns the offset after the quoted value at text[start], or -1 if no closing quote ends a line.
// The dialects disagree on whether a backslash escapes a quote, so both interpretations are tried.
func findDotenvQuoteEnd(text string, start int) int {
	literalEnd := findAny(text, start+1, text[start:start+1]) + 1
	for _, end := range []int{findClosingQuote(text, start), literalEnd} {
		if end >= 0 && end <= len(text) && isBlankOrComment(text[end:findAny(text, end, "\n")]) {
			return end
		}
	}
	return -1
}

// cutDotenvComment removes the comment from an unquoted value. Outside Node, only a "#" after white space starts one.
func cutDotenvComment(value string) string {
	value, _, _ = strings.Cut(value, " #")
	value, _, _ = strings.Cut(value, "\t#")
	return value
}

func isBlankOrComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// isEncodedName reports whether name is probably encoded data.
func isEncodedName(name string) bool {
	return containsToken(name) || (!strings.Contains(name, "_") && containsRandomText(name))
}
