package redact

import (
	"encoding/json"
	"strings"
)

// parseYarnrc reads Yarn 1's .yarnrc. Like Yarn, it tries the lockfile syntax and then YAML.
func parseYarnrc(text string) (*Document, *SyntaxError) {
	document, err := parseYarnLockSyntax(text)
	if err == nil {
		return document, nil
	}
	document, yamlErr := parseYAML(text)
	if yamlErr != nil {
		return nil, err
	}
	return document, nil
}

// parseYarnLockSyntax reads lines of the form `key value` or `key: value`, and indented ones under `key:`.
func parseYarnLockSyntax(text string) (*Document, *SyntaxError) {
	document := newLineDocument(quoteString)
	group := document.root
	for index, line := range splitLines(text) {
		indent := line[:spanForward(line, 0, isSpace)]
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			document.comments = append(document.comments, line)
			continue
		}
		if indent == "" {
			group = document.root
		}
		key, keyLiteral, rest := cutYarnWord(line, ": \t")
		rest, hasColon := strings.CutPrefix(strings.TrimSpace(rest), ":")
		value, valueLiteral, rest := cutYarnWord(strings.TrimSpace(rest), " \t")
		comment := strings.TrimSpace(rest)
		isGroup := hasColon && valueLiteral == ""
		if key == "" || key == "-" || (valueLiteral == "" && !isGroup) || (comment != "" && comment[0] != '#') {
			return nil, &SyntaxError{Line: index + 1}
		}
		document.comments = append(document.comments, comment)
		setting := group.addChild(scalarNode, splitNpmKey(key)...)
		setting.prefix = indent + keyLiteral
		if hasColon {
			setting.prefix += ":"
		}
		if isGroup {
			setting.kind = sectionNode
			group = setting
		} else {
			setting.prefix += " "
			setting.value = value
			setting.literal = valueLiteral
		}
		if setting.depth > maxDepth {
			return nil, &SyntaxError{Line: index + 1}
		}
	}
	return document, nil
}

// cutYarnWord reads a JSON string or an unquoted word. The literal is "" if text starts with neither.
func cutYarnWord(text, delimiters string) (value, literal, rest string) {
	if text == "" || strings.ContainsRune("#'|>{[&*!", rune(text[0])) {
		return "", "", text
	}
	if text[0] != '"' {
		end := findAny(text, 0, delimiters)
		return text[:end], text[:end], text[end:]
	}
	end := findClosingQuote(text, 0)
	if end < 0 || json.Unmarshal([]byte(text[:end]), &value) != nil {
		return "", "", text
	}
	return value, text[:end], text[end:]
}
