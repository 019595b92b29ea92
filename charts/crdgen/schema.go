package main

import "encoding/json"

// shared are the keywords that mean the same in a JSON Schema and in a CRD.
type shared struct {
	Description   string            `json:"description,omitempty"`
	Enum          []json.RawMessage `json:"enum,omitempty"`
	Pattern       string            `json:"pattern,omitempty"`
	MinLength     int               `json:"minLength,omitempty"`
	MaxLength     int               `json:"maxLength,omitempty"`
	MinItems      int               `json:"minItems,omitempty"`
	MaxItems      int               `json:"maxItems,omitempty"`
	MinProperties int               `json:"minProperties,omitempty"`
	Required      []string          `json:"required,omitempty"`
}

// jsonSchema has the keywords that docs/schemas uses.
type jsonSchema struct {
	shared
	Type        string
	Ref         string `json:"$ref"`
	Definitions map[string]*jsonSchema
	Properties  map[string]*jsonSchema
	// AdditionalProperties is false, or the schema of a map's values.
	AdditionalProperties json.RawMessage
	Items                *jsonSchema
	AllOf, OneOf         []*jsonSchema

	// These stay out of a CRD. A default would be stored, the If reads metadata.namespace, which a CRD cannot,
	// and an addition says what the AnyOf does with a better message.
	Dialect                         json.RawMessage `json:"$schema"`
	Title, Default, If, Else, AnyOf json.RawMessage
}

// structural is a schema in a CRD.
type structural struct {
	shared
	Type                 string                 `json:"type"`
	Nullable             bool                   `json:"nullable,omitempty"`
	Properties           map[string]*structural `json:"properties,omitempty"`
	AdditionalProperties *structural            `json:"additionalProperties,omitempty"`
	Items                *structural            `json:"items,omitempty"`
	PreserveUnknown      bool                   `json:"x-kubernetes-preserve-unknown-fields,omitempty"`
	Rules                []rule                 `json:"x-kubernetes-validations,omitempty"`
}

// rule is in CEL.
type rule struct {
	Rule    string `json:"rule"`
	Message string `json:"message"`
}
