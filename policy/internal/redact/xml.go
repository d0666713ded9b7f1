package redact

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

func parseXML(text string) (*Document, *SyntaxError) {
	document := newDocument(renderXML)
	text, document.comments = extractXMLComments(decodeLatin1Fallback(text))
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.Entity = xml.HTMLEntity // Maven accepts these
	// The text is UTF-8 by now, whatever its declaration says. The copy has no declaration.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	element := document.root
	for {
		token, err := decoder.RawToken() // Token would replace namespace prefixes with URLs
		if errors.Is(err, io.EOF) && element == document.root && len(element.children) == 1 {
			return document, nil
		}
		if err == nil {
			element = applyXMLToken(document, element, token)
		}
		if err != nil || element == nil || element.depth > maxDepth {
			return nil, newSyntaxErrorAt(text, int(decoder.InputOffset()))
		}
	}
}

// extractXMLComments replaces each comment with its line breaks. The decoder would take 0.15 ms for the comments of
// Maven's system-wide settings.xml. From the first CDATA section on, comments are left to the decoder.
func extractXMLComments(text string) (remainder string, comments []string) {
	var retained strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "<!--")
		comment, after, isClosed := strings.Cut(rest, "-->")
		if !isClosed || strings.Contains(before, "<![CDATA[") {
			return retained.String() + text, comments
		}
		comments = append(comments, comment)
		retained.WriteString(before + strings.Repeat("\n", strings.Count(comment, "\n")))
		text = after
	}
}

// applyXMLToken returns the element that is open after token, or nil if the token is not allowed there.
func applyXMLToken(document *Document, element *node, token xml.Token) *node {
	switch content := token.(type) {
	case xml.StartElement:
		child := element.addChild(scalarNode, content.Name.Local)
		child.prefix = formatXMLName(content.Name)
		for _, attribute := range content.Attr {
			setting := child.addChild(attributeNode, attribute.Name.Local)
			setting.prefix = formatXMLName(attribute.Name)
			setting.value = attribute.Value
			setting.literal = escapeXML(attribute.Value)
		}
		return child
	case xml.EndElement:
		if element.prefix != formatXMLName(content.Name) {
			return nil
		}
		element.value = strings.TrimSpace(element.value)
		element.literal = escapeXML(element.value)
		return element.parent
	case xml.CharData:
		if element.value != "" || strings.TrimSpace(string(content)) != "" {
			element.value += string(content)
		}
	case xml.Comment:
		document.comments = append(document.comments, string(content))
	case xml.Directive:
		document.comments = append(document.comments, string(content))
	}
	return element
}

// decodeLatin1Fallback converts text from ISO 8859-1 if it is not UTF-8.
func decodeLatin1Fallback(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	characters := make([]rune, len(text))
	for index := range len(text) {
		characters[index] = rune(text[index])
	}
	return string(characters)
}

func formatXMLName(name xml.Name) string {
	if name.Space == "" {
		return name.Local
	}
	return name.Space + ":" + name.Local
}

func escapeXML(value string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(value)) // a strings.Builder does not fail
	return escaped.String()
}

func renderXML(root *node) string {
	element := root.children[0]
	if element.isRemoved {
		return "<" + element.prefix + "/>\n"
	}
	var text strings.Builder
	writeXMLElement(&text, element, "")
	return text.String()
}

func writeXMLElement(text *strings.Builder, element *node, indent string) {
	var childElements []*node
	text.WriteString(indent + "<" + element.prefix)
	for _, child := range element.retainedChildren() {
		if child.kind == attributeNode {
			text.WriteString(" " + child.prefix + `="` + child.encodeValue(escapeXML) + `"`)
		} else {
			childElements = append(childElements, child)
		}
	}
	text.WriteString(">" + element.encodeValue(escapeXML))
	if len(childElements) > 0 {
		text.WriteString("\n")
		for _, child := range childElements {
			writeXMLElement(text, child, indent+"  ")
		}
		text.WriteString(indent)
	}
	text.WriteString("</" + element.prefix + ">\n")
}
