package redact

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	// maxYAMLNodes bounds the expansion of aliases.
	maxYAMLNodes = 100_000
	// maxYAMLColumn bounds the nesting of block sequences on one line.
	maxYAMLColumn = 4096
)

// yamlReader converts a syntax tree. It expands aliases, since redaction can remove an anchor.
type yamlReader struct {
	anchors   map[string]*node
	nodeCount int
}

// positionedError is the part of the YAML parser's errors that gives the line.
type positionedError interface {
	error
	GetToken() *token.Token
}

func parseYAML(text string) (*Document, *SyntaxError) {
	document := newDocument(renderYAML)
	tokens := lexer.Tokenize(text)
	flowDepth := 0
	for _, current := range tokens {
		switch current.Type {
		case token.CommentType:
			document.comments = append(document.comments, current.Value)
		case token.SequenceStartType, token.MappingStartType:
			flowDepth++
		case token.SequenceEndType, token.MappingEndType:
			flowDepth--
		}
		// The parser's memory use is quadratic in the depth.
		if flowDepth > maxDepth || (current.Type == token.SequenceEntryType && current.Position.Column > maxYAMLColumn) {
			return nil, newYAMLSyntaxError(current)
		}
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		positioned, hasPosition := errors.AsType[positionedError](err)
		if !hasPosition {
			return nil, &SyntaxError{}
		}
		return nil, newYAMLSyntaxError(positioned.GetToken())
	}
	reader := yamlReader{anchors: map[string]*node{}}
	for _, part := range file.Docs {
		if part.Body == nil || part.Body.Type() == ast.DirectiveType || part.Body.Type() == ast.NullType {
			continue
		}
		body := document.root.addChild(scalarNode)
		syntaxErr := reader.readValue(body, part.Body)
		if syntaxErr != nil {
			return nil, syntaxErr
		}
		// Text in another syntax often parses as one scalar, whose keys would not be examined.
		if body.kind != mappingNode {
			return nil, newYAMLSyntaxError(part.Body.GetToken())
		}
	}
	return document, nil
}

func newYAMLSyntaxError(position *token.Token) *SyntaxError {
	if position == nil || position.Position == nil {
		return &SyntaxError{}
	}
	return &SyntaxError{Line: position.Position.Line}
}

func (r *yamlReader) readValue(target *node, source ast.Node) *SyntaxError {
	if source == nil {
		return nil
	}
	if target.depth > maxDepth {
		return newYAMLSyntaxError(source.GetToken())
	}
	switch value := source.(type) {
	case *ast.MappingNode:
		return r.readMapping(target, value.Values)
	case *ast.MappingValueNode:
		return r.readMapping(target, []*ast.MappingValueNode{value})
	case *ast.SequenceNode:
		return r.readSequence(target, value.Values)
	case *ast.AnchorNode:
		err := r.readValue(target, value.Value)
		r.anchors[value.Name.GetToken().Value] = target
		return err
	case *ast.AliasNode:
		anchor := r.anchors[value.Value.GetToken().Value]
		if anchor == nil || !r.copyAnchor(target, anchor) {
			return newYAMLSyntaxError(source.GetToken())
		}
	case *ast.TagNode:
		target.prefix += " " + value.Start.Value
		return r.readValue(target, value.Value)
	case *ast.LiteralNode:
		target.value = value.Value.Value
		target.literal = quoteString(target.value)
	case *ast.NullNode:
		if value.Token.Type != token.ImplicitNullType {
			target.literal = value.Token.Value
		}
	case ast.ScalarNode:
		target.value = value.GetToken().Value
		target.literal = encodeYAMLScalar(value.GetToken())
	default:
		return newYAMLSyntaxError(source.GetToken())
	}
	return nil
}

// encodeYAMLScalar leaves a plain scalar unquoted: quotes would change its type, and Bundler reads no quoted keys.
func encodeYAMLScalar(scalar *token.Token) string {
	isQuoted := scalar.Type == token.SingleQuoteType || scalar.Type == token.DoubleQuoteType
	if isQuoted || strings.Contains(scalar.Value, "\n") {
		return quoteString(scalar.Value)
	}
	return scalar.Value
}

func (r *yamlReader) readMapping(target *node, members []*ast.MappingValueNode) *SyntaxError {
	target.kind = mappingNode
	for _, member := range members {
		switch member.Key.(type) {
		case *ast.MappingKeyNode, *ast.AnchorNode, *ast.AliasNode, *ast.TagNode, *ast.LiteralNode:
			return newYAMLSyntaxError(member.Key.GetToken())
		}
		key := member.Key.GetToken()
		var keys []string
		if !member.Key.IsMergeKey() {
			keys = []string{key.Value}
		}
		child := target.addChild(scalarNode, keys...)
		child.prefix = encodeYAMLScalar(key) + ":"
		err := r.readValue(child, member.Value)
		if err != nil {
			return err
		}
		// In "password:abc" and "{password abc}", the key includes what was meant to be its value.
		if child.hasValue() && child.literal == "" && strings.ContainsAny(key.Value, " :=") && IsSecretName(key.Value) {
			return newYAMLSyntaxError(key)
		}
	}
	return nil
}

func (r *yamlReader) readSequence(target *node, items []ast.Node) *SyntaxError {
	target.kind = listNode
	for _, item := range items {
		child := target.addChild(scalarNode)
		child.prefix = "-"
		err := r.readValue(child, item)
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *yamlReader) copyAnchor(target, anchor *node) (isWithinLimits bool) {
	r.nodeCount++
	if r.nodeCount > maxYAMLNodes || target.depth > maxDepth {
		return false
	}
	target.kind = anchor.kind
	target.value = anchor.value
	target.literal = anchor.literal
	target.anchor = anchor
	for _, member := range anchor.children {
		child := target.addChild(scalarNode, member.ownKeys()...)
		child.prefix = member.prefix
		if !r.copyAnchor(child, member) {
			return false
		}
	}
	return true
}

func renderYAML(root *node) string {
	var text strings.Builder
	for _, body := range root.retainedChildren() {
		if len(body.children) > 0 {
			text.WriteString("---\n")
			writeYAMLBlock(&text, body, "")
		}
	}
	if text.Len() == 0 {
		return "{}\n" // some tools reject an empty document
	}
	return text.String()
}

func writeYAMLBlock(text *strings.Builder, group *node, indent string) {
	for _, child := range group.retainedChildren() {
		text.WriteString(indent + child.prefix)
		switch {
		case child.hasValue():
			text.WriteString(" " + child.encodeValue(quoteString) + "\n")
		case len(child.children) > 0:
			text.WriteString("\n")
			writeYAMLBlock(text, child, indent+"  ")
		case child.kind == listNode:
			text.WriteString(" []\n")
		default:
			text.WriteString(" {}\n")
		}
	}
}
