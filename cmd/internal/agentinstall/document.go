package agentinstall

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

const (
	byteOrderMark = "\ufeff"
	// appendToken ends a JSON pointer to the end of a list.
	appendToken   = "-"
	defaultIndent = "  "
)

// document is a JSON file with its comments and layout. Its edits change only the lines that they must.
type document struct {
	root            hujson.Value
	prefix          string
	newline, indent string
}

func parseDocument(data []byte) (*document, error) {
	d := &document{newline: "\n", indent: defaultIndent}
	data, hasMark := bytes.CutPrefix(bytes.Clone(data), []byte(byteOrderMark))
	if hasMark {
		d.prefix = byteOrderMark
	}
	if bytes.Contains(data, []byte("\r\n")) {
		d.newline = "\r\n"
	}
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{}" + d.newline)
	}
	var err error
	d.root, err = hujson.Parse(data)
	if err != nil {
		return nil, err
	}
	object, isObject := d.root.Value.(*hujson.Object)
	if !isObject {
		return nil, fmt.Errorf("expected a JSON object")
	}
	if len(object.Members) > 0 {
		extra := string(object.Members[0].Name.BeforeExtra)
		if start := strings.LastIndexByte(extra, '\n'); start >= 0 && strings.TrimSpace(extra[start:]) == "" {
			d.indent = extra[start+1:]
		}
	}
	return d, nil
}

func (d *document) format() []byte { return append([]byte(d.prefix), d.root.Pack()...) }

// splitPointer takes a pointer whose keys need no escapes.
func splitPointer(pointer string) (parent, key string) {
	index := strings.LastIndexByte(pointer, '/')
	return pointer[:max(index, 0)], pointer[index+1:]
}

// getValue returns the standard JSON at pointer, or nil.
func (d *document) getValue(pointer string) json.RawMessage {
	found := d.root.Find(pointer)
	if found == nil {
		return nil
	}
	value := found.Clone()
	value.Minimize()
	return value.Pack()
}

func isSameJSON(first, second json.RawMessage) bool {
	var firstValue, secondValue any // any JSON value
	return json.Unmarshal(first, &firstValue) == nil && json.Unmarshal(second, &secondValue) == nil &&
		reflect.DeepEqual(firstValue, secondValue)
}

// findValue returns where the document has value: at pointer or, if that ends a list, in the list. It may return "".
func (d *document) findValue(pointer string, value json.RawMessage) string {
	parent, key := splitPointer(pointer)
	if key != appendToken {
		if isSameJSON(d.getValue(pointer), value) {
			return pointer
		}
		return ""
	}
	for index := 0; ; index++ {
		itemPointer := parent + "/" + strconv.Itoa(index)
		item := d.getValue(itemPointer)
		if item == nil {
			return ""
		}
		if isSameJSON(item, value) {
			return itemPointer
		}
	}
}

// setValue also creates the missing parents of pointer.
func (d *document) setValue(pointer string, value json.RawMessage) error {
	parentPointer, key := splitPointer(pointer)
	parent := d.root.Find(parentPointer)
	if parent == nil && key == appendToken {
		return d.setValue(parentPointer, fmt.Appendf(nil, "[%s]", value))
	}
	if parent == nil {
		return d.setValue(parentPointer, fmt.Appendf(nil, "{%q: %s}", key, value))
	}
	lineStart := d.newline + strings.Repeat(d.indent, strings.Count(parentPointer, "/"))
	var indented bytes.Buffer
	if err := json.Indent(&indented, value, "", d.indent); err != nil {
		return err
	}
	parsed, err := hujson.Parse(bytes.ReplaceAll(indented.Bytes(), []byte("\n"), []byte(lineStart+d.indent)))
	if err != nil {
		return err
	}
	if existing := d.root.Find(pointer); existing != nil && key != appendToken {
		existing.Value = parsed.Value
		return nil
	}
	object, isObject := parent.Value.(*hujson.Object)
	list, isList := parent.Value.(*hujson.Array)
	switch {
	case isObject && key != appendToken:
		if len(object.Members) == 0 && len(object.AfterExtra) == 0 {
			object.AfterExtra = hujson.Extra(lineStart)
		}
		parsed.BeforeExtra = hujson.Extra(" ")
		name := hujson.Value{BeforeExtra: hujson.Extra(lineStart + d.indent), Value: hujson.String(key)}
		// At the start, it comes between no member and its comment.
		object.Members = slices.Insert(object.Members, 0, hujson.ObjectMember{Name: name, Value: parsed})
	case isList && key == appendToken:
		parsed.BeforeExtra = hujson.Extra(lineStart + d.indent)
		list.Elements = append(list.Elements, parsed)
	default:
		return fmt.Errorf("%s has a value of an unexpected type", parentPointer)
	}
	return nil
}

// removeValue also removes the parents that become empty, unless original has them.
func (d *document) removeValue(pointer string, original *document) error {
	if err := d.root.Patch(fmt.Appendf(nil, `[{"op": "remove", "path": %q}]`, pointer)); err != nil {
		return err
	}
	parent, _ := splitPointer(pointer)
	isEmpty := slices.Contains([]string{"{}", "[]"}, string(d.getValue(parent)))
	if parent != "" && isEmpty && original.getValue(parent) == nil {
		return d.removeValue(parent, original)
	}
	return nil
}
