package redact

import (
	"iter"
	"slices"
)

// maxDepth bounds the nesting of a document.
const maxDepth = 64

// Document is a parsed configuration file.
type Document struct {
	root        *node
	comments    []string
	render      func(root *node) string
	findBinding bindingRule
}

type nodeKind int

const (
	scalarNode nodeKind = iota
	mappingNode
	listNode
	sectionNode   // a TOML table or an INI section
	attributeNode // of an XML element
)

// node is a setting or a group of settings, in any format.
type node struct {
	kind     nodeKind
	parent   *node
	children []*node
	depth    int
	// path is the decoded keys from the root. A list item has the path of its list.
	path  []string
	value string // decoded

	// prefix is the syntax that precedes the value, such as the key, and literal is the encoded value.
	prefix, literal string
	// anchor is the node of which a YAML alias made this copy.
	anchor *node

	isRemoved   bool
	isReplaced  bool
	replacement string
}

func newDocument(render func(root *node) string) *Document {
	return &Document{root: &node{kind: sectionNode}, render: render}
}

// Lookup returns the last value whose innermost key is name, or "".
func (d *Document) Lookup(name string) string {
	var value string
	for setting := range d.root.descendants() {
		if setting.hasValue() && setting.key(0) == name {
			value = setting.value
		}
	}
	return value
}

func (n *node) addChild(kind nodeKind, keys ...string) *node {
	child := &node{kind: kind, parent: n, depth: n.depth + 1, path: slices.Concat(n.path, keys)}
	n.children = append(n.children, child)
	return child
}

// ownKeys returns the keys that n adds to the path of its parent.
func (n *node) ownKeys() []string { return n.path[len(n.parent.path):] }

// key returns the key at the given distance from the end of the path, or "".
func (n *node) key(distance int) string {
	if distance >= len(n.path) {
		return ""
	}
	return n.path[len(n.path)-1-distance]
}

func (n *node) hasValue() bool { return n.kind == scalarNode || n.kind == attributeNode }

func (n *node) isChanged() bool { return n.isRemoved || n.isReplaced }

func (n *node) replaceValue(value string) {
	n.isReplaced = true
	n.replacement = value
}

// encodeValue returns the literal as it was parsed, or the result of encode for a replaced value.
func (n *node) encodeValue(encode func(string) string) string {
	if n.isReplaced {
		return encode(n.replacement)
	}
	return n.literal
}

// siblingValue returns the value of the key name in the group that contains n, or "".
func (n *node) siblingValue(name string) string {
	var value string
	for _, sibling := range n.parent.children {
		if sibling.key(0) != name || len(sibling.path) != len(n.path) {
			continue
		}
		if slices.Equal(sibling.path[:len(n.path)-1], n.path[:len(n.path)-1]) {
			value = sibling.value
		}
	}
	return value
}

func (n *node) retainedChildren() []*node {
	return slices.DeleteFunc(slices.Clone(n.children), func(child *node) bool { return child.isRemoved })
}

// descendants yields the nodes under n in document order.
func (n *node) descendants() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.visitDescendants(yield) }
}

func (n *node) visitDescendants(yield func(*node) bool) bool {
	for _, child := range n.children {
		if !yield(child) || !child.visitDescendants(yield) {
			return false
		}
	}
	return true
}
