package settings

import (
	"encoding/json"
	"strings"
)

// schemaNode is a node of a JSON Schema.
type schemaNode struct {
	Dialect     string                 `json:"$schema,omitempty"`
	Description string                 `json:"description,omitempty"`
	Type        string                 `json:"type,omitempty"`
	Default     json.RawMessage        `json:"default,omitempty"`
	Enum        []string               `json:"enum,omitempty"`
	AnyOf       []schemaNode           `json:"anyOf,omitempty"`
	Items       *schemaNode            `json:"items,omitempty"`
	Properties  map[string]*schemaNode `json:"properties,omitempty"`
	Additional  json.RawMessage        `json:"additionalProperties,omitempty"`
}

// Schema returns a JSON Schema of the settings file, for editors.
func Schema() []byte {
	newGroup := func() *schemaNode {
		return &schemaNode{Type: "object", Properties: map[string]*schemaNode{}, Additional: []byte("false")}
	}
	root := newGroup()
	for _, info := range Keys {
		node := root
		parts := strings.Split(string(info.Key), ".")
		for _, part := range parts[:len(parts)-1] {
			if node.Properties[part] == nil {
				node.Properties[part] = newGroup()
			}
			node = node.Properties[part]
		}
		property := &schemaNode{Description: info.Doc, Type: "string", Enum: info.Choices}
		switch {
		case info.Type == TypeBool:
			property.Type = "boolean"
			property.Default, _ = json.Marshal(info.Default)
		case info.Syntax == SyntaxSecret:
			variable := newGroup()
			variable.Properties[injectHosts] = &schemaNode{Type: "array", Items: &schemaNode{Type: "string"}}
			property.Type = "object"
			property.Additional, _ = json.Marshal(variable)
		case info.Syntax == SyntaxPort:
			property.Type = "array"
			property.Items = &schemaNode{AnyOf: []schemaNode{{Type: "integer"}, {Type: "string"}}}
		case info.Syntax.IsLimit():
			property.Type = ""
			property.AnyOf = []schemaNode{{Type: "integer"}, {Type: "string"}}
		case info.Type == TypeList:
			property.Type = "array"
			property.Items = &schemaNode{Type: "string"}
		}
		node.Properties[info.Key.lastComponent()] = property
	}
	for _, name := range ignoredKeys {
		group := root
		if name == enumeratePaths {
			group = root.Properties["userPolicy"].Properties["filesystem"]
		}
		group.Properties[name] = &schemaNode{Description: "A key of GitHub Copilot CLI that has no meaning in sluice."}
	}
	text, _ := json.MarshalIndent(schemaNode{ // nothing in it can fail to encode
		Dialect: "https://json-schema.org/draft/2020-12/schema", Description: "Settings of sluice.",
		Type: "object", Properties: map[string]*schemaNode{RootKey: root},
	}, "", "  ")
	return append(text, '\n')
}
