package jsonbody

import (
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxItems bounds a list that is read.
const maxItems = 1000

var errType = errors.New("is not a string, a plain integer below 2^53, or a list of one or more of them")

// Value is a body, or one of its wanted fields.
type Value struct {
	// name is as the body spells it, and text is the value's JSON.
	name, text string
	repeated   bool
	fields     map[string]*Value
}

// Field returns the field at a wanted path, or nil if the body has none. Its error follows the field's name.
func (v *Value) Field(path string) (*Value, error) {
	if v.IsList() && strings.Trim(v.text, "[] \t\r\n") != "" {
		return nil, errors.New("could be inside a list, where an object was expected")
	}
	name, rest, nested := strings.Cut(path, ".")
	// Some backends read {"a.b": 1} as {"a": {"b": 1}}.
	for prefix := range prefixes(path) {
		switch field := v.fields[fold(prefix)]; {
		case field == nil:
		case field.repeated:
			return nil, errors.New("is repeated, or lies in a field that is")
		case field.name != name:
			return nil, errors.New("is sent under another spelling")
		}
	}
	if field := v.fields[fold(name)]; field == nil || !nested {
		return field, nil
	}
	return v.fields[fold(name)].Field(rest)
}

// IsObject tells whether the value has fields.
func (v *Value) IsObject() bool { return v.text[0] == '{' }

// IsNothing tells whether a field is absent, null or an empty list. v may be nil.
func (v *Value) IsNothing() bool {
	return v == nil || v.text == "null" || v.IsList() && strings.Trim(v.text, "[] \t\r\n") == ""
}

// IsList tells whether the value is a JSON array.
func (v *Value) IsList() bool { return v.text[0] == '[' }

// Texts returns a string or an integer, or those of a list. Its error follows the field's name.
func (v *Value) Texts() (texts []string, err error) {
	inner := v.text
	if !v.IsList() {
		inner = "[" + inner + "]"
	}
	decoder := jsontext.NewDecoder(strings.NewReader(inner))
	if _, err := decoder.ReadToken(); err != nil {
		return nil, errType
	}
	for len(texts) <= maxItems {
		switch token, err := decoder.ReadToken(); {
		case err != nil:
			// Read has found the rest well formed.
			return nil, errors.New("holds half a surrogate pair, which decoders read differently")
		case token.Kind() == ']' && len(texts) > 0:
			return texts, nil
		case token.Kind() == '"', token.Kind() == '0' && isPlainInteger(token.String()):
			texts = append(texts, token.String())
		default:
			return nil, errType
		}
	}
	return nil, fmt.Errorf("has more than %d values", maxItems)
}

// isPlainInteger leaves out 1.0, 1e0 and -0, and what JavaScript would round to another number.
func isPlainInteger(number string) bool {
	n, err := strconv.ParseInt(number, 10, 64)
	return err == nil && strconv.FormatInt(n, 10) == number && -1<<53 < n && n < 1<<53
}

// prefixes yields "a", "a.b" and "a.b.c" for the last.
func prefixes(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := range len(path) + 1 {
			if (end == len(path) || path[end] == '.') && !yield(path[:end]) {
				return
			}
		}
	}
}
