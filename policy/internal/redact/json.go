package redact

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

func parseJSON(text string) (*Document, *SyntaxError) {
	document := newDocument(renderJSON)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	isValid := readJSONValue(decoder, document.root.addChild(scalarNode))
	offset := int(decoder.InputOffset())
	if !isValid || strings.TrimSpace(text[offset:]) != "" {
		return nil, newSyntaxErrorAt(text, offset)
	}
	return document, nil
}

// readJSONValue reads tokens into target, so that the order of keys and duplicate keys are preserved.
func readJSONValue(decoder *json.Decoder, target *node) (isValid bool) {
	token, err := decoder.Token()
	if err != nil || target.depth > maxDepth {
		return false
	}
	switch value := token.(type) {
	case json.Delim:
		return readJSONMembers(decoder, target, value)
	case string:
		target.value = value
		target.literal = quoteString(value)
	case json.Number:
		target.value = value.String()
		target.literal = target.value
	case bool:
		target.value = strconv.FormatBool(value)
		target.literal = target.value
	default:
		target.literal = "null"
	}
	return true
}

func readJSONMembers(decoder *json.Decoder, target *node, opening json.Delim) (isValid bool) {
	target.kind = listNode
	if opening == '{' {
		target.kind = mappingNode
	}
	for decoder.More() {
		var keys []string
		var prefix string
		if target.kind == mappingNode {
			token, err := decoder.Token()
			key, isString := token.(string)
			if err != nil || !isString {
				return false
			}
			keys = []string{key}
			prefix = quoteString(key) + ": "
		}
		child := target.addChild(scalarNode, keys...)
		child.prefix = prefix
		if !readJSONValue(decoder, child) {
			return false
		}
	}
	_, err := decoder.Token()
	return err == nil
}

func renderJSON(root *node) string {
	value := root.children[0]
	if value.isRemoved {
		return "{}\n"
	}
	return renderInline(value) + "\n"
}

// renderInline writes a JSON value or a TOML inline value. They differ only in the prefix of a member.
func renderInline(value *node) string {
	if value.hasValue() {
		return value.prefix + value.encodeValue(quoteString)
	}
	var members []string
	for _, child := range value.retainedChildren() {
		members = append(members, renderInline(child))
	}
	if value.kind == listNode {
		return value.prefix + "[" + strings.Join(members, ", ") + "]"
	}
	return value.prefix + "{" + strings.Join(members, ", ") + "}"
}

// quoteString returns a string literal that is valid in JSON, TOML and YAML. json.Marshal leaves U+007F unescaped.
func quoteString(value string) string {
	var quoted strings.Builder
	quoted.WriteByte('"')
	for _, character := range value {
		switch {
		case character == '"' || character == '\\':
			quoted.WriteString(`\` + string(character))
		case character == '\n':
			quoted.WriteString(`\n`)
		case character < ' ' || (0x7f <= character && character <= 0x9f):
			fmt.Fprintf(&quoted, `\u%04x`, character)
		default:
			quoted.WriteRune(character)
		}
	}
	quoted.WriteByte('"')
	return quoted.String()
}
