package redact

import (
	"encoding/json"
	"strings"
)

// parseNpmrc follows npm's "ini" package, which differs from INI libraries in its keys (they contain ":"),
// its quoting (JSON) and its arrays (key[]=). No input is a syntax error for it.
func parseNpmrc(text string) (*Document, *SyntaxError) {
	document := newLineDocument(encodeNpmrcValue)
	section := document.root
	for _, line := range splitLines(text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") && strings.Index(line, "]") == len(line)-1 {
			section = document.root.addChild(sectionNode, line[1:len(line)-1])
			section.prefix = line
			continue
		}
		keyText, valueText, hasValue := strings.Cut(line, "=")
		key, keyLiteral, keyComment := decodeNpmrcField(keyText)
		// No setting has such a key, which can be "_authToken VALUE" or "_authToken:VALUE".
		if key == "" || keyComment != "" || strings.ContainsAny(key, " \t") || (!hasValue && strings.Contains(key, ":")) {
			document.comments = append(document.comments, line)
			continue
		}
		setting := section.addChild(scalarNode, splitNpmKey(strings.TrimSuffix(key, "[]"))...)
		setting.prefix = keyLiteral
		if hasValue {
			var comment string
			setting.prefix += "="
			setting.value, setting.literal, comment = decodeNpmrcField(valueText)
			document.comments = append(document.comments, comment)
		}
	}
	return document, nil
}

// splitNpmKey separates the registry or the scope from the name, as in //host/:_authToken and @scope:registry.
func splitNpmKey(key string) []string {
	colon := strings.LastIndexByte(key, ':')
	if colon < 0 {
		return []string{key}
	}
	return []string{key[:colon], key[colon+1:]}
}

// decodeNpmrcField splits a key or a value into its literal and the comment after it, and decodes the literal.
func decodeNpmrcField(field string) (value, literal, comment string) {
	field = strings.TrimSpace(field)
	if len(field) > 1 && isQuote(field[0]) && field[len(field)-1] == field[0] {
		value = field
		if field[0] == '\'' {
			value = field[1 : len(field)-1]
		}
		_ = json.Unmarshal([]byte(value), &value) // npm uses the text itself if it is not JSON
		return value, field, ""
	}
	var decoded strings.Builder
	offset := 0
	for ; offset < len(field) && field[offset] != ';' && field[offset] != '#'; offset++ {
		if field[offset] == '\\' && offset+1 < len(field) && strings.ContainsRune(`\;#`, rune(field[offset+1])) {
			offset++
		}
		decoded.WriteByte(field[offset])
	}
	return strings.TrimSpace(decoded.String()), strings.TrimSpace(field[:offset]), field[offset:]
}

func encodeNpmrcValue(value string) string {
	if strings.ContainsAny(value, ";#\\\"'\n") {
		return quoteString(value)
	}
	return value
}
