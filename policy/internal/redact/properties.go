package redact

import (
	"fmt"
	"strings"
	"unicode/utf16"

	"github.com/magiconair/properties"
)

// parseProperties decodes each logical line separately, so that duplicate keys are all
// examined and an unchanged line is written back byte for byte, in whichever encoding it has.
func parseProperties(text string) (*Document, *SyntaxError) {
	document := newLineDocument(encodePropertiesText)
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	lines := splitLines(text)
	for index := 0; index < len(lines); index++ {
		line := strings.TrimLeft(lines[index], " \t\f")
		if line == "" || line[0] == '#' || line[0] == '!' {
			document.comments = append(document.comments, line)
			continue
		}
		for hasLineContinuation(line) {
			line = line[:len(line)-1]
			if index+1 < len(lines) {
				index++
				line += strings.TrimLeft(lines[index], " \t\f")
			}
		}
		parsed, err := loader.LoadBytes([]byte(decodeLatin1Fallback(line)))
		if err != nil {
			return nil, &SyntaxError{Line: index + 1}
		}
		for key, value := range parsed.Map() {
			keyEnd := findPropertiesKeyEnd(line)
			setting := document.root.addChild(scalarNode, key)
			setting.value = strings.TrimSpace(value)
			setting.prefix = line[:keyEnd] + "="
			setting.literal = trimPropertiesSeparator(line[keyEnd:])
		}
	}
	return document, nil
}

func hasLineContinuation(line string) bool {
	backslashCount := len(line) - len(strings.TrimRight(line, `\`))
	return backslashCount%2 == 1
}

func findPropertiesKeyEnd(line string) int {
	for offset := 0; offset < len(line); offset++ {
		switch line[offset] {
		case '\\':
			offset++
		case '=', ':', ' ', '\t', '\f':
			return offset
		}
	}
	return len(line)
}

func trimPropertiesSeparator(text string) string {
	text = strings.TrimLeft(text, " \t\f")
	if strings.HasPrefix(text, "=") || strings.HasPrefix(text, ":") {
		return strings.TrimLeft(text[1:], " \t\f")
	}
	return text
}

func encodePropertiesText(value string) string {
	var encoded strings.Builder
	for _, unit := range utf16.Encode([]rune(value)) {
		if unit < ' ' || unit > '~' || unit == '\\' {
			fmt.Fprintf(&encoded, `\u%04x`, unit)
		} else {
			encoded.WriteByte(byte(unit))
		}
	}
	return encoded.String()
}
