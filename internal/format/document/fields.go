package document

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// Field is one entry of a mapping.
type Field struct {
	Name string
	// Key is the name's own place, for messages about the name.
	Key   Value
	Value Value
}

// Fields is a mapping, with "<<" merges applied.
type Fields struct {
	All   []Field
	owner Value
}

// Fields reads a mapping that may have any keys, none of them twice.
func (v Value) Fields() Fields {
	f := Fields{owner: v}
	if !v.Present() {
		return f
	}
	v.refusesTag()
	if !v.IsMapping() || len(v.node.Content) > 0 && v.node.Content[0].Kind == yaml.MappingNode {
		v.mismatch("a mapping of keys to values", "")
		f.owner = v.Quietly() // That its fields are missing would be noise.
		return f
	}

	f.All = v.doc.parser.newFields(len(v.node.Content) / 2)
	seen := make(map[string]int, len(v.node.Content)/2)
	var merged []Value
	for i := 0; i < len(v.node.Content); i += 2 {
		key := v.child(v.key, v.node.Content[i])
		key.refusesTag()
		name := key.node.Value
		value := v.child(name, v.node.Content[i+1])
		if key.node.ShortTag() == mergeTag {
			merged = append(merged, value.mergeSources()...)
		} else if first, twice := seen[name]; twice {
			key.repeated(name, f.All[first].Key)
		} else {
			seen[name] = len(f.All)
			f.All = append(f.All, Field{name, key, value})
		}
	}
	for _, source := range merged {
		for _, field := range source.Fields().All {
			if _, overridden := seen[field.Name]; !overridden {
				seen[field.Name] = len(f.All)
				f.All = append(f.All, field)
			}
		}
	}
	return f
}

// newFields returns an empty list with room for count fields, from a block that each chunk uses again.
func (p *Parser) newFields(count int) []Field {
	if cap(p.fields)-len(p.fields) < count {
		p.fields = make([]Field, 0, max(count, min(2*cap(p.fields)+8, 1024)))
	}
	start := len(p.fields)
	p.fields = p.fields[:start+count]
	return p.fields[start:start:len(p.fields)]
}

func (v Value) mergeSources() []Value {
	if v.node.Kind == yaml.SequenceNode {
		return v.Items()
	}
	return []Value{v}
}

func (v Value) repeated(name string, first Value) {
	hint := ""
	if v.key == "" && (name == "apiVersion" || name == "kind") {
		hint = `; put a "---" line between documents`
	}
	v.Errorf("key %q is repeated (first on line %d)%s", name, first.Position().Line, hint)
}

// Struct reads a mapping that may have only the known keys.
func (v Value) Struct(known ...string) Fields {
	return v.Tolerating(func(Field) bool { return false }, known...)
}

// Tolerating is Struct for a mapping that may also have fields that are harmless to ignore.
func (v Value) Tolerating(harmless func(Field) bool, known ...string) Fields {
	f := v.Fields()
	for _, field := range f.All {
		if !slices.Contains(known, field.Name) && !harmless(field) {
			field.Key.Errorf("unknown field %q%s", field.Name, problem.Suggest(field.Name, known))
		}
	}
	return f
}

// Own is Struct for our own formats, where a key without a value is an error
// too. An unset template variable leaves one, and its default may be the lax choice.
func (v Value) Own(known ...string) Fields {
	f := v.Struct(known...)
	for _, field := range f.All {
		if !field.Value.Present() && slices.Contains(known, field.Name) {
			field.Key.Errorf("%s has no value: give it one, or remove the key", field.Name)
		}
	}
	return f
}

// Get returns a field's value, which may be absent.
func (f Fields) Get(name string) Value {
	for i := range f.All {
		if f.All[i].Name == name {
			return f.All[i].Value
		}
	}
	absent := f.owner
	absent.key, absent.absent = name, true
	return absent
}

// TextMap reads a mapping of strings to strings.
func (v Value) TextMap() map[string]string {
	fields := v.Fields().All
	if len(fields) == 0 {
		return nil
	}
	texts := make(map[string]string, len(fields))
	for _, field := range fields {
		texts[field.Name] = field.Value.Text()
	}
	return texts
}
