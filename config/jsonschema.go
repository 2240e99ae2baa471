package config

import (
	"encoding/json"
	"fmt"
)

// jsonSchema is the part of JSON Schema that the settings need.
type jsonSchema struct {
	Dialect     string          `json:"$schema,omitempty"`
	Title       string          `json:"title,omitempty"`
	Description string          `json:"description,omitempty"`
	Type        string          `json:"type,omitempty"`
	Default     json.RawMessage `json:"default,omitempty"`
	Enum        []string        `json:"enum,omitempty"`
	Minimum     *int            `json:"minimum,omitempty"`
	Maximum     *int            `json:"maximum,omitempty"`
	Pattern     string          `json:"pattern,omitempty"`
	AnyOf       []jsonSchema    `json:"anyOf,omitempty"`
	Items       *jsonSchema     `json:"items,omitempty"`
	Required    []string        `json:"required,omitempty"`

	Properties           map[string]*jsonSchema `json:"properties,omitempty"`
	PatternProperties    map[string]*jsonSchema `json:"patternProperties,omitempty"`
	AdditionalProperties *bool                  `json:"additionalProperties,omitempty"`
}

func tableSchema() *jsonSchema {
	return &jsonSchema{
		Type: "object", AdditionalProperties: new(false),
		Properties: map[string]*jsonSchema{}, PatternProperties: map[string]*jsonSchema{},
	}
}

// JSONSchema describes rd.toml for editors, in the spelling that the manual uses.
// It is in draft 7, the newest that the common TOML plug-ins all read.
func JSONSchema() (json.RawMessage, error) {
	root := tableSchema()
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "rd.toml"
	for _, k := range Schema {
		node := root
		for _, part := range k.pattern {
			members := node.Properties
			if p, open := placeholders[part]; open {
				members, part = node.PatternProperties, p.pattern.String()
			}
			if members[part] == nil {
				members[part] = tableSchema()
			}
			node = members[part]
		}
		*node = k.schema
		node.Description = fmt.Sprintf("%s. Allowed: %s. Default: %s. A change %s.", k.Help, k.Allowed, k.Default(), k.Cost)
		if k.hostDefault == "" {
			node.Default = k.defaultValue().JSON
		}
	}
	return json.Marshal(root)
}
