package document

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/kube-extauthz/kube-extauthz/internal/format/instant"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

const (
	stringTag    = "!!str"
	boolTag      = "!!bool"
	intTag       = "!!int"
	floatTag     = "!!float"
	nullTag      = "!!null"
	mergeTag     = "!!merge"
	timestampTag = "!!timestamp"
)

// Value is a place in a document. Reading it as the wrong type reports an
// error and gives the zero value, so a reader can go on and find the rest.
type Value struct {
	// node is the enclosing mapping if the value is absent.
	node   *yaml.Node
	absent bool
	doc    *doc
	// key is the field that the value is in, and about the object, for messages.
	key, about string
}

// About returns the value with a subject, such as "Role dev/reader", that
// starts every message about it and about what is inside it.
func (v Value) About(subject string) Value {
	v.about = subject
	return v
}

// Quietly returns the value with reporting turned off, for a first look.
func (v Value) Quietly() Value {
	v = v.ReportingTo(new(problem.List))
	v.doc.quiet = true
	return v
}

// ReportingTo returns the value with its reports going to another list.
func (v Value) ReportingTo(problems *problem.List) Value {
	v.doc = &doc{Chunk: v.doc.Chunk, problems: problems, parser: v.doc.parser}
	return v
}

// Position is where the value starts, or its mapping if it is absent.
func (v Value) Position() problem.Position { return v.doc.position(v.node.Line, v.node.Column) }

// Errorf reports an error at the value.
func (v Value) Errorf(format string, args ...any) {
	v.doc.problems.Errorf(v.Position(), "%s", v.message(format, args))
}

// Warnf reports a warning at the value.
func (v Value) Warnf(format string, args ...any) {
	v.doc.problems.Warnf(v.Position(), "%s", v.message(format, args))
}

func (v Value) message(format string, args []any) string {
	if v.about == "" {
		return fmt.Sprintf(format, args...)
	}
	return v.about + ": " + fmt.Sprintf(format, args...)
}

// Written tells whether the key is there at all, even with no value.
func (v Value) Written() bool { return !v.absent }

// Present tells whether there is a value other than null.
func (v Value) Present() bool {
	return !v.absent && (v.node.ShortTag() != nullTag || hasAlteringTag(v.node))
}

// IsMapping tells whether the value has fields.
func (v Value) IsMapping() bool { return !v.absent && v.node.Kind == yaml.MappingNode }

// Text reads a string. Null is the empty string, as in Kubernetes.
func (v Value) Text() string {
	switch tag := v.node.ShortTag(); {
	case !v.Present():
	case v.refusesTag():
		// What was meant draws no second error from the reader. A quiet one must not take it for sound.
		if !v.doc.quiet {
			return strings.TrimSpace(v.node.Tag + " " + v.node.Value)
		}
	case v.node.Kind != yaml.ScalarNode:
		v.mismatch("a string", "")
	case tag == stringTag || tag == timestampTag:
		if strings.ContainsFunc(v.node.Value, isInvisible) {
			v.Warnf("%s: %+q has an invisible character, and matches only with it: type it again", v.key, v.node.Value)
		}
		return v.node.Value
	default:
		v.mismatch("a string", fmt.Sprintf(": write %q, in quotes", v.node.Value))
	}
	return ""
}

// FreeText reads what is only shown and never matched, so any scalar will do.
func (v Value) FreeText() string {
	if v.Present() && v.node.Kind == yaml.ScalarNode && !hasAlteringTag(v.node) {
		return v.node.Value
	}
	return v.Text()
}

// RequiredText reads a string that must not be empty.
func (v Value) RequiredText() string {
	if !v.Present() || v.node.Kind == yaml.ScalarNode && v.node.Value == "" && !hasAlteringTag(v.node) {
		v.Errorf("%s is required", v.key)
		return ""
	}
	return v.Text()
}

// Bool reads true or false. An absent value gives otherwise.
func (v Value) Bool(otherwise bool) bool {
	if !v.Present() {
		return otherwise
	}
	if !v.refusesTag() && v.node.ShortTag() != boolTag {
		v.mismatch("true or false", "")
	}
	return strings.EqualFold(v.node.Value, "true")
}

// Time reads a date, a time and a zone. An absent value gives the zero time, which no written one does.
func (v Value) Time() time.Time {
	if !v.Present() || v.refusesTag() {
		return time.Time{}
	}
	when, err := instant.Parse(v.FreeText())
	if err != nil {
		v.Errorf("%s: %v", v.key, err)
	}
	return when
}

// Integer returns a decimal integer, or false for anything else. It reports nothing.
func (v Value) Integer() (int, bool) {
	n, err := strconv.Atoi(v.node.Value)
	return n, v.Present() && err == nil && !hasAlteringTag(v.node)
}

// Items reads a list.
func (v Value) Items() []Value {
	if !v.Present() || v.refusesTag() {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		hint := `: start each item with "- "`
		if v.node.Kind == yaml.ScalarNode {
			hint = ": write [" + strconv.Quote(v.node.Value) + "]"
		}
		v.mismatch("a list", hint)
		return nil
	}
	items := make([]Value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = v.child(v.key, n)
	}
	return items
}

// Item returns one of Items, which must be there.
func (v Value) Item(index int) Value { return v.child(v.key, v.node.Content[index]) }

// Texts reads a list of strings.
func (v Value) Texts() []string {
	items := v.Items()
	if len(items) == 0 {
		return nil
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.Text()
	}
	return texts
}

// Empty tells whether the value is absent, null or a list without items.
func (v Value) Empty() bool {
	return !v.Present() || v.node.Kind == yaml.SequenceNode && len(v.node.Content) == 0 && !hasAlteringTag(v.node)
}

func (v Value) child(key string, n *yaml.Node) Value {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	return Value{node: n, doc: v.doc, key: key, about: v.about}
}

func (v Value) mismatch(want, hint string) {
	// "{{ x }}" is valid YAML: a mapping whose key is a mapping.
	if v.IsMapping() && len(v.node.Content) > 0 && v.node.Content[0].Kind == yaml.MappingNode {
		hint = templateHint
	}
	if v.key == "" {
		v.Errorf("the document must be %s%s", want, hint)
	} else {
		v.Errorf("%s: expected %s%s", v.key, want, hint)
	}
}
