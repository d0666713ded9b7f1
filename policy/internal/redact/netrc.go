package redact

import (
	"strconv"
	"strings"
)

// parseNetrc retains the login and the password of each named machine. The default entry applies to every host,
// so its password cannot be bound.
func parseNetrc(text string) (*Document, *SyntaxError) {
	document := newDocument(renderNetrc)
	var machine *node
	for offset := spanForward(text, 0, isSpace); offset < len(text); offset = spanForward(text, offset, isSpace) {
		start := offset
		offset = spanForward(text, start, isNotSpace)
		keyword := strings.ToLower(text[start:offset])
		switch keyword {
		case "machine", "login", "password", "account":
		case "default":
			machine = nil
			continue
		default:
			offset = findNetrcIgnoredEnd(text, start, keyword)
			document.comments = append(document.comments, text[start:offset])
			continue
		}
		valueStart := spanForward(text, offset, isSpace)
		offset = spanForward(text, valueStart, isNotSpace)
		if strings.HasPrefix(text[valueStart:], `"`) {
			offset = findClosingQuote(text, valueStart)
		}
		if offset <= valueStart {
			return nil, newSyntaxErrorAt(text, start)
		}
		literal := text[valueStart:offset]
		switch {
		case keyword == "machine":
			machine = document.root.addChild(sectionNode, decodeNetrcValue(literal))
			machine.prefix = "machine " + literal
		case machine == nil || keyword == "account":
			document.comments = append(document.comments, "password="+literal)
		default:
			setting := machine.addChild(scalarNode, keyword)
			setting.value = decodeNetrcValue(literal)
			setting.literal = literal
		}
	}
	return document, nil
}

// findNetrcIgnoredEnd returns the end of the comment, macro definition or unknown word at start.
func findNetrcIgnoredEnd(text string, start int, word string) int {
	if strings.HasPrefix(word, "#") {
		return findAny(text, start, "\n")
	}
	if word == "macdef" {
		macro, _, _ := strings.Cut(text[start:], "\n\n")
		return start + len(macro)
	}
	return spanForward(text, start, isNotSpace)
}

func decodeNetrcValue(literal string) string {
	if literal[0] != '"' {
		return literal
	}
	value, err := strconv.Unquote(literal)
	if err != nil {
		return literal[1 : len(literal)-1]
	}
	return value
}

func renderNetrc(root *node) string {
	var text strings.Builder
	for _, machine := range root.retainedChildren() {
		text.WriteString(machine.prefix)
		for _, setting := range machine.retainedChildren() {
			text.WriteString(" " + setting.key(0) + " " + setting.encodeValue(encodeVerbatim))
		}
		text.WriteString("\n")
	}
	return text.String()
}
