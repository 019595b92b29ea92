package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

type converter struct {
	definitions map[string]*jsonSchema
	// additions has those that are not used yet.
	additions map[string]addition
	errs      []error
}

func convert(source *jsonSchema, additions map[string]addition) (*structural, error) {
	c := &converter{definitions: source.Definitions, additions: maps.Clone(additions)}
	root := c.value(source, "")
	// The API server owns these three, and a CRD may say no more than what a name must be.
	root.Properties["apiVersion"], root.Properties["kind"] = &structural{Type: "string"}, &structural{Type: "string"}
	metadata := &structural{Type: "object"}
	if name := source.Properties["metadata"].Properties["name"]; name.Pattern != "" {
		metadata.Properties = map[string]*structural{"name": {Type: "string", shared: shared{Pattern: name.Pattern, MaxLength: name.MaxLength}}}
	}
	root.Properties["metadata"] = metadata
	for path := range c.additions {
		c.errs = append(c.errs, fmt.Errorf("the schema has no %s", path))
	}
	return root, errors.Join(c.errs...)
}

// value takes a path such as ".spec.rules[].verbs".
func (c *converter) value(source *jsonSchema, path string) *structural {
	added := c.additions[path]
	delete(c.additions, path)
	source = c.resolve(source)
	s := &structural{shared: source.shared, Type: source.Type}
	switch {
	case source.Items != nil:
		s.Items = c.value(source.Items, path+"[]")
	case source.Properties != nil:
		s = c.object(source, path, added.takesNull)
	case source.OneOf != nil:
		s = c.either(c.resolve(source.OneOf[0]), c.resolve(source.OneOf[1]), path)
	case source.AdditionalProperties != nil:
		values := new(jsonSchema)
		c.errs = append(c.errs, json.Unmarshal(source.AdditionalProperties, values))
		s.AdditionalProperties = c.value(values, path+".*")
		s.AdditionalProperties.Nullable = true
	}
	if added.firstItemsOnly {
		s.Rules, s.Items.Rules = forFirstItems(s.Items.Rules), nil
	}
	s.MaxItems, s.MaxLength = cmp.Or(s.MaxItems, added.maxItems), cmp.Or(s.MaxLength, added.maxLength)
	s.Rules, s.Nullable = append(s.Rules, added.rules...), added.keepsNull
	return s
}

func (c *converter) resolve(source *jsonSchema) *jsonSchema {
	if source.AllOf != nil {
		described := *c.resolve(source.AllOf[0])
		described.Description = source.Description
		return &described
	}
	return cmp.Or(c.definitions[strings.TrimPrefix(source.Ref, "#/definitions/")], source)
}

// object has the API server keep unknown keys and nulls. It would otherwise drop them, and a
// Grant with "expirse", or with "expires" from an unset variable, would last for ever.
func (c *converter) object(source *jsonSchema, path string, takesNull bool) *structural {
	s := &structural{shared: source.shared, Type: "object", PreserveUnknown: true, Properties: map[string]*structural{}}
	for key, property := range source.Properties {
		converted := c.value(property, path+"."+key)
		converted.Nullable = converted.Nullable || !takesNull
		s.Properties[key] = converted
	}
	s.Rules = []rule{onlyKeys(slices.Sorted(maps.Keys(s.Properties)))}
	var choices []string
	for _, choice := range source.OneOf {
		choices = append(choices, choice.Required...)
	}
	if choices != nil {
		s.Rules = append(s.Rules, exactlyOne(choices))
	}
	return s
}

// either joins two kinds of object, as a CRD has one schema for a list's items. The other's first required key tells them apart.
func (c *converter) either(usual, other *jsonSchema, path string) *structural {
	s, second := c.object(usual, path, false), c.object(other, path, false)
	isOther := has(other.Required[0])
	s.Rules = slices.Concat(unless(isOther, append(s.Rules, allOf(s.Required))), unless("!"+isOther, second.Rules))
	s.Description, s.Required = s.Description+" With "+other.Required[0]+": "+second.Description, nil
	for key, property := range second.Properties {
		if first := s.Properties[key]; first == nil {
			s.Properties[key] = property
		} else if first.Pattern != property.Pattern {
			first.Pattern = ""
		}
	}
	return s
}
