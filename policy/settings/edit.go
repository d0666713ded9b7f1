package settings

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/sluice/sluice/policy/textutil"
)

// Op is the operation of an edit.
type Op string

// The operations.
const (
	OpSet    Op = "set"
	OpAdd    Op = "add"
	OpRemove Op = "remove" // an item of a list, or with no value the whole setting
)

// Edit is one change to a settings file.
type Edit struct {
	Op    Op
	Key   Key
	Value string
}

// patchOperation is an operation of a JSON Patch (RFC 6902).
type patchOperation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Apply returns the document with edit applied, if validate accepts it. d must not be used afterwards.
func (d *Document) Apply(edit Edit, validate func(Edit) error) (*Document, error) {
	info, _ := edit.Key.Info()
	isList := info.Type == TypeList
	if (edit.Op == OpSet && isList) || (edit.Op == OpAdd && !isList) {
		return nil, fmt.Errorf("%s: use set for a single value, and add or remove for a list", edit.Key.ShortName())
	}
	if err := validate(edit); err != nil {
		return nil, err
	}
	pointer := "/" + RootKey + "/" + strings.ReplaceAll(string(edit.Key), ".", "/")
	items := d.List(edit.Key)
	storedText := edit.Value
	if name, host, hasHost := strings.Cut(edit.Value, "="); hasHost && edit.Key == Secrets {
		pointer += "/" + name + "/" + injectHosts
		storedText = host
		items = slices.DeleteFunc(items, func(item Entry) bool { return item.VariableName() != name })
	}
	index := slices.IndexFunc(items, func(item Entry) bool { return item.Text == edit.Value })
	var patch []patchOperation
	switch {
	case edit.Op == OpAdd && index >= 0:
	case edit.Op == OpRemove:
		if d.root.Find(pointer) == nil || (edit.Value != "" && index < 0) {
			return nil, fmt.Errorf("%s is not in %s", strings.TrimSpace(edit.Key.ShortName()+" "+edit.Value), d.Source.Name)
		}
		removal := patchOperation{Op: "remove", Path: pointer}
		if edit.Value != "" {
			removal.Path += "/" + strconv.Itoa(index)
		}
		patch = append(patch, removal)
	default:
		value, err := encodeValue(info, storedText)
		if err != nil {
			return nil, err
		}
		if existing := d.root.Find(pointer); existing != nil && edit.Op == OpSet {
			existing.Value = hujson.Literal(value) // a patch would remove the member's comments
		} else {
			patch = d.buildInsertionPatch(pointer, edit.Op, value)
		}
	}
	if err := d.applyPatch(patch, pointer); err != nil {
		return nil, err
	}
	return Parse(d.root.Pack(), d.Source)
}

// buildInsertionPatch returns the operations that create the missing parents of pointer and insert value.
func (d *Document) buildInsertionPatch(pointer string, op Op, value []byte) []patchOperation {
	var patch []patchOperation
	for i, character := range pointer {
		if character == '/' && i > 0 && d.root.Find(pointer[:i]) == nil {
			patch = append(patch, patchOperation{Op: "add", Path: pointer[:i], Value: []byte("{}")})
		}
	}
	if op == OpSet {
		return append(patch, patchOperation{Op: "add", Path: pointer, Value: value})
	}
	if d.root.Find(pointer) == nil {
		patch = append(patch, patchOperation{Op: "add", Path: pointer, Value: []byte("[]")})
	}
	return append(patch, patchOperation{Op: "add", Path: pointer + "/-", Value: value})
}

// applyPatch applies patch, and makes each object that encloses pointer span several lines.
func (d *Document) applyPatch(patch []patchOperation, pointer string) error {
	if len(patch) == 0 {
		return nil
	}
	encoded, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	if err := d.root.Patch(encoded); err != nil {
		return err
	}
	for i, character := range pointer {
		parent := d.root.Find(pointer[:i])
		if character != '/' || parent == nil {
			continue
		}
		if object, ok := parent.Value.(*hujson.Object); ok && !bytes.Contains(object.AfterExtra, []byte("\n")) {
			object.AfterExtra = append(slices.Clone(object.AfterExtra), '\n')
		}
	}
	return nil
}

func encodeValue(info KeyInfo, text string) ([]byte, error) {
	if info.Type == TypeBool {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return nil, fmt.Errorf("%s: expected true or false, not %q", info.Key.ShortName(), text)
		}
		return hujson.Bool(on), nil
	}
	if port, err := textutil.ParsePort(text); info.Syntax == SyntaxPort && err == nil {
		return hujson.Uint(uint64(port)), nil
	}
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("%s: a settings file cannot hold %q, which is not UTF-8", info.Key.ShortName(), text)
	}
	return hujson.String(text), nil
}

// Format returns the document's text in the standard layout, with its comments.
func (d *Document) Format() []byte {
	d.root.Format()
	return d.root.Pack()
}

// EscapePath escapes path so that a setting or a flag expands back to it.
func EscapePath(path string) string { return strings.ReplaceAll(path, "$", "$$") }
