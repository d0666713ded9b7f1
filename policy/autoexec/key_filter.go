package autoexec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

// KeyFilter tells which changes to a JSON or TOML file start no program. Its patterns are globs over the keys that
// lead to a value, which are URL-escaped and joined by "/".
type KeyFilter struct {
	// Safe, unless it is empty, lists the only keys that may change.
	Safe []string `json:"safe,omitempty"`
	// Unsafe lists keys that may not change.
	Unsafe []string `json:"unsafe,omitempty"`
}

// Accepts reports whether the file at path may change from before to after. Empty content has no keys.
func (f *KeyFilter) Accepts(path string, before, after []byte) bool {
	oldValues, oldErr := flattenDocument(path, before)
	newValues, newErr := flattenDocument(path, after)
	if oldErr != nil || newErr != nil {
		return false
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(oldValues)), slices.Collect(maps.Keys(newValues))) {
		if oldValues[key] != newValues[key] && !f.isSafeKey(key) {
			return false
		}
	}
	return true
}

func (f *KeyFilter) isSafeKey(key string) bool {
	matchesKey := func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, key) }
	return !slices.ContainsFunc(f.Unsafe, matchesKey) && (len(f.Safe) == 0 || slices.ContainsFunc(f.Safe, matchesKey))
}

// flattenDocument returns the JSON text of each scalar in content, by its key.
func flattenDocument(path string, content []byte) (map[string]string, error) {
	values := map[string]string{}
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	if len(bytes.TrimSpace(content)) == 0 {
		return values, nil
	}
	var document map[string]any // the schema is the agent's
	var err error
	if filepath.Ext(path) == ".toml" {
		err = toml.Unmarshal(content, &document)
	} else {
		content, err = hujson.Standardize(bytes.Clone(content))
		err = cmp.Or(err, json.Unmarshal(content, &document))
	}
	for name, member := range document {
		addScalars(values, url.PathEscape(name), member)
	}
	return values, err
}

func addScalars(values map[string]string, key string, node any) {
	switch typed := node.(type) {
	case map[string]any:
		for name, member := range typed {
			addScalars(values, key+"/"+url.PathEscape(name), member)
		}
	case []any:
		for index, item := range typed {
			addScalars(values, key+"/"+strconv.Itoa(index), item)
		}
	default:
		text, _ := json.Marshal(typed) // TOML's nan and inf have no text, and start no program
		values[key] = string(text)
	}
}
