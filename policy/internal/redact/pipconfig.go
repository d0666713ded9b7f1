package redact

import "strings"

// parsePipConfig follows Python's configparser: a value continues on lines that are indented further than its key,
// quotes have no meaning, and only whole lines are comments.
func parsePipConfig(text string) (*Document, *SyntaxError) {
	document := newLineDocument(encodePipValue)
	var section, setting *node
	keyIndent := 0
	for index, line := range splitLines(text) {
		indent := spanForward(line, 0, isSpace)
		line = strings.TrimSpace(line)
		headerEnd := strings.LastIndexByte(line, ']')
		delimiter := strings.IndexAny(line, "=:")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
			document.comments = append(document.comments, line)
		case setting != nil && indent > keyIndent:
			setting.value += "\n" + line
		case line[0] == '[' && headerEnd > 1:
			section = document.root.addChild(sectionNode, line[1:headerEnd])
			section.prefix = line[:headerEnd+1]
			document.comments = append(document.comments, line[headerEnd+1:])
			setting = nil
		case section == nil || delimiter <= 0:
			return nil, &SyntaxError{Line: index + 1}
		default:
			key := strings.TrimSpace(line[:delimiter])
			setting = section.addChild(scalarNode, key)
			setting.prefix = key + " = "
			setting.value = strings.TrimSpace(line[delimiter+1:])
			keyIndent = indent
		}
	}
	for parsed := range document.root.descendants() {
		parsed.literal = encodePipValue(parsed.value)
	}
	return document, nil
}

func encodePipValue(value string) string { return strings.ReplaceAll(value, "\n", "\n    ") }
