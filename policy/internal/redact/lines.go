package redact

import "strings"

// newLineDocument returns a document that is written with one setting or section header on each line.
func newLineDocument(encode func(string) string) *Document {
	return newDocument(func(root *node) string {
		var text strings.Builder
		writeLines(&text, root, encode)
		return text.String()
	})
}

func writeLines(text *strings.Builder, group *node, encode func(string) string) {
	for _, child := range group.retainedChildren() {
		text.WriteString(child.prefix + child.encodeValue(encode) + "\n")
		writeLines(text, child, encode)
	}
}

func encodeVerbatim(value string) string { return value }

func splitLines(text string) []string { return strings.Split(joinPrivateKeyLines(text), "\n") }

// parseKeyValue reads Go's env file and its like. Go ignores a line without "=".
func parseKeyValue(text string) (*Document, *SyntaxError) {
	document := newLineDocument(encodeVerbatim)
	for _, line := range splitLines(text) {
		key, value, hasValue := strings.Cut(line, "=")
		if !hasValue || strings.HasPrefix(strings.TrimSpace(key), "#") {
			document.comments = append(document.comments, line)
			continue
		}
		setting := document.root.addChild(scalarNode, strings.TrimSpace(key))
		setting.prefix = key + "="
		setting.value = strings.TrimSpace(value)
		setting.literal = value
	}
	return document, nil
}
