package textutil

import (
	"slices"
	"strings"
	"unicode"
)

// isZeroWidth reports whether r is a control or format character, such as CR, a zero-width space or a BOM.
func isZeroWidth(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Cf, r) }

// TrimInvisible removes whitespace and zero-width characters from both ends of text.
func TrimInvisible(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || isZeroWidth(r) })
}

// NormalizeWhitespace trims each component of path, removes zero-width characters inside it,
// and replaces other kinds of space, such as NBSP, with U+0020. Bytes that are not UTF-8 are kept.
func NormalizeWhitespace(path string) string {
	components := strings.Split(path, "/")
	for i, component := range components {
		components[i] = TrimInvisible(component)
	}
	path = strings.Join(components, "/")
	var normalized strings.Builder
	for _, character := range strings.Split(path, "") {
		switch {
		case strings.ContainsFunc(character, isZeroWidth):
		case strings.ContainsFunc(character, unicode.IsSpace):
			normalized.WriteByte(' ')
		default:
			normalized.WriteString(character)
		}
	}
	return normalized.String()
}

// ListWhitespaceVariants returns text and, where they differ, its trimmed and its normalized form.
func ListWhitespaceVariants(text string) []string {
	return slices.Compact([]string{text, TrimInvisible(text), NormalizeWhitespace(text)})
}
