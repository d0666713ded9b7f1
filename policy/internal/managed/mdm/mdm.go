// Package mdm converts macOS managed preferences to a settings file.
package mdm

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"howett.net/plist"
)

// Domain is sluice's preference domain.
const Domain = "com.github.sluice.sluice"

// object is a dictionary of a property list, whose values the settings parser checks.
type object = map[string]any

// ToJSON converts a property list with dotted keys, such as sandbox.enabled, into nested JSON.
func ToJSON(data []byte) ([]byte, error) {
	var flat object
	if _, err := plist.Unmarshal(data, &flat); err != nil {
		return nil, err
	}
	root := object{}
	for _, key := range slices.Sorted(maps.Keys(flat)) {
		node := root
		parts := strings.Split(key, ".")
		for _, part := range parts[:len(parts)-1] {
			if node[part] == nil {
				node[part] = object{}
			}
			node, _ = node[part].(object)
			if node == nil {
				return nil, fmt.Errorf("%s is nested under a key that is not a dictionary", key)
			}
		}
		last := parts[len(parts)-1]
		if node[last] != nil {
			return nil, fmt.Errorf("%s appears twice", key)
		}
		node[last] = flat[key]
	}
	return json.Marshal(root)
}
