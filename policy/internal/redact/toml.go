package redact

import (
	"errors"
	"strings"

	toml "github.com/pelletier/go-toml/v2/unstable"
)

// tomlReader uses the syntax tree, not toml.Unmarshal, because the order of mise's [env] and [tools] is significant.
type tomlReader struct {
	parser   toml.Parser
	document *Document
}

func parseTOML(text string) (*Document, *SyntaxError) {
	reader := tomlReader{parser: toml.Parser{KeepComments: true}, document: newDocument(renderTOML)}
	data := []byte(text)
	reader.parser.Reset(data)
	table := reader.document.root
	for reader.parser.NextExpression() {
		for expression := reader.parser.Expression(); expression != nil; expression = expression.Next() {
			switch expression.Kind {
			case toml.Table:
				table = reader.addTable(expression, "[", "]")
			case toml.ArrayTable:
				table = reader.addTable(expression, "[[", "]]")
			default:
				if !reader.addMember(table, expression) {
					return nil, newSyntaxErrorAt(text, int(expression.Raw.Offset))
				}
			}
		}
	}
	err := reader.parser.Error()
	if err == nil {
		return reader.document, nil
	}
	parserErr, hasPosition := errors.AsType[*toml.ParserError](err)
	if !hasPosition || parserErr.Highlight == nil {
		return nil, &SyntaxError{}
	}
	return nil, newSyntaxErrorAt(text, max(cap(data)-cap(parserErr.Highlight), 0)) // Highlight is a subslice of data
}

func (r *tomlReader) readKey(expression *toml.Node) (keys []string, literal string) {
	var literals []string
	for iterator := expression.Key(); iterator.Next(); {
		keys = append(keys, string(iterator.Node().Data))
		literals = append(literals, string(r.parser.Raw(iterator.Node().Raw)))
	}
	return keys, strings.Join(literals, ".")
}

func (r *tomlReader) addTable(header *toml.Node, opening, closing string) *node {
	keys, literal := r.readKey(header)
	table := r.document.root.addChild(sectionNode, keys...)
	table.prefix = opening + literal + closing
	return table
}

// addMember adds a key-value pair, an array item or a comment to group.
func (r *tomlReader) addMember(group *node, member *toml.Node) (isValid bool) {
	if member.Kind == toml.Comment {
		r.document.comments = append(r.document.comments, string(member.Data))
		for iterator := member.Children(); iterator.Next(); { // consecutive comments in an array
			r.document.comments = append(r.document.comments, string(iterator.Node().Data))
		}
		return true
	}
	if member.Kind != toml.KeyValue {
		return r.readValue(group.addChild(scalarNode), member)
	}
	keys, literal := r.readKey(member)
	target := group.addChild(scalarNode, keys...)
	target.prefix = literal + " = "
	return r.readValue(target, member.Value())
}

func (r *tomlReader) readValue(target *node, value *toml.Node) (isValid bool) {
	switch value.Kind {
	case toml.Array:
		target.kind = listNode
	case toml.InlineTable:
		target.kind = mappingNode
	case toml.String:
		target.value = string(value.Data)
		target.literal = string(r.parser.Raw(value.Raw))
	default:
		target.value = string(value.Data)
		target.literal = target.value
	}
	for iterator := value.Children(); iterator.Next(); {
		if target.depth > maxDepth || !r.addMember(target, iterator.Node()) {
			return false
		}
	}
	return true
}

func renderTOML(group *node) string {
	var text strings.Builder
	for _, child := range group.retainedChildren() {
		if child.kind == sectionNode {
			text.WriteString(child.prefix + "\n" + renderTOML(child))
		} else {
			text.WriteString(renderInline(child) + "\n")
		}
	}
	return text.String()
}
