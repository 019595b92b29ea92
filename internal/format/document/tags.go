package document

import (
	"regexp"

	"go.yaml.in/yaml/v4"
)

// hasAlteringTag tells whether a node has a tag that is more than a statement of
// its type. YAML takes whatever starts with "!" for a tag, and leaves it out of the value.
func hasAlteringTag(n *yaml.Node) bool {
	if n.Style&yaml.TaggedStyle == 0 {
		return n.Tag == "!"
	}
	switch n.Kind {
	case yaml.MappingNode:
		return n.Tag != "!!map"
	case yaml.SequenceNode:
		return n.Tag != "!!seq"
	}
	return n.Tag != stringTag && !typedScalar.MatchString(n.Tag+" "+n.Value)
}

// typedScalar matches a tag with a value that is of its type anyway, as some libraries write each one.
var typedScalar = regexp.MustCompile(`^!!(null (~|(?i:null))?|bool (?i:true|false)|merge <<|(int|float|timestamp) [-+.]?\d.*)$`)

// refusesTag reports such a tag. Every way of reading a value asks it first, so a
// document that is only skipped may have any tags.
func (v Value) refusesTag() bool {
	if v.absent || !hasAlteringTag(v.node) {
		return false
	}
	key := ""
	if v.key != "" {
		key = v.key + ": "
	}
	if v.node.Tag == "!" {
		v.Errorf(`%sYAML drops a "!" that starts a value, which can turn it into its opposite: put the whole value in single quotes`, key)
	} else {
		v.Errorf("%sYAML takes what starts with \"!\" for a tag: remove the tag %s, or put the whole value in single quotes", key, v.node.Tag)
	}
	return true
}

// refusesTagWithin is refusesTag for the value and all that it holds.
func (v Value) refusesTagWithin() bool {
	refused := v.refusesTag()
	for _, n := range v.node.Content {
		refused = v.child(v.key, n).refusesTagWithin() || refused
	}
	return refused
}
