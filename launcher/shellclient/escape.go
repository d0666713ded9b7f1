package shellclient

import "strings"

// EscapedOption precedes shell text that [Escape] has encoded.
const EscapedOption = "--escaped"

// Escape encodes the characters that some shell treats specially between single quotes.
func Escape(text string) string {
	return strings.NewReplacer("%", "%25", "'", "%27", `\`, "%5C").Replace(text)
}

// Unescape is the inverse of Escape.
func Unescape(text string) string {
	return strings.NewReplacer("%25", "%", "%27", "'", "%5C", `\`).Replace(text)
}
