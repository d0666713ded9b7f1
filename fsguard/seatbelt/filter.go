package seatbelt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxStringBytes is the length to which a regular expression is limited, after quoting.
// sandbox-exec rejects a string of more than 1,025 bytes. A plain path fits, because PATH_MAX is 1,024.
const maxStringBytes = 1000

// quoteString returns text as a string literal of the profile's Scheme dialect.
func quoteString(text string) string { return `"` + escapeString(text) + `"` }

func escapeString(text string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		switch {
		case c == '"' || c == '\\':
			escaped.WriteString(`\` + string(rune(c)))
		case c < ' ' || c == 0x7f:
			fmt.Fprintf(&escaped, `\x%02x`, c)
		default:
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

func matchLiteral(path string) string { return "(literal " + quoteString(path) + ")" }
func matchSubpath(path string) string { return "(subpath " + quoteString(path) + ")" }

// matchCaseInsensitive matches path in any case and either normal form, followed by suffixPattern.
// A volume would open a file named .ENV, if a command created one, for the name .env.
//
// An expression that exceeds maxStringBytes is divided into parts that must all match. That also matches a path
// with other text between the parts, so the result is for deny rules only.
func matchCaseInsensitive(path, suffixPattern string) string {
	atoms := []string{"^"}
	for _, r := range norm.NFC.String(path) {
		atoms = append(atoms, escapeString(buildRunePattern(r)))
	}
	atoms = append(atoms, escapeString(suffixPattern))
	var filters []string
	for start := 0; start < len(atoms); {
		end := start + countFittingAtoms(atoms[start:])
		if end == len(atoms) {
			// The last part overlaps the previous one, because a short part would match unrelated paths.
			reversed := slices.Clone(atoms)
			slices.Reverse(reversed)
			start = end - countFittingAtoms(reversed)
		}
		filters = append(filters, `(regex "`+strings.Join(atoms[start:end], "")+`")`)
		start = end
	}
	if len(filters) == 1 {
		return filters[0]
	}
	return "(require-all " + strings.Join(filters, " ") + ")"
}

// countFittingAtoms returns how many of the first atoms fit in maxStringBytes.
func countFittingAtoms(atoms []string) int {
	byteCount := 0
	for index, atom := range atoms {
		byteCount += len(atom)
		if byteCount > maxStringBytes {
			return index
		}
	}
	return len(atoms)
}

// buildRunePattern returns a regular expression for r in any case and either normal form.
func buildRunePattern(r rune) string {
	var forms []string
	for _, cased := range []rune{r, unicode.ToLower(r), unicode.ToUpper(r)} {
		forms = append(forms, regexp.QuoteMeta(string(cased)), regexp.QuoteMeta(norm.NFD.String(string(cased))))
	}
	slices.Sort(forms)
	forms = slices.Compact(forms)
	switch {
	case len(forms) == 1:
		return forms[0]
	case r < unicode.MaxASCII:
		return "[" + strings.Join(forms, "") + "]"
	default:
		return "(" + strings.Join(forms, "|") + ")"
	}
}
