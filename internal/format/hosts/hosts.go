// Package hosts reads host names, and finds them among patterns such as "*.example.com" and "{tenant}.example.com".
package hosts

import (
	"slices"
	"strings"
)

// Normalize drops case, port and trailing dots. It returns false for what a
// proxy or a backend might take for some other host.
func Normalize(host string) (string, bool) {
	if i := strings.LastIndexByte(host, ':'); i >= 0 && strings.Trim(host[i+1:], "0123456789") == "" {
		host = host[:i]
	}
	allowed := "-_."
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		allowed = "[]:."
	}
	sound := len(host) <= 255 && !strings.ContainsFunc(host, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(allowed, r)
	})
	return strings.TrimRight(strings.ToLower(host), "."), sound && !strings.HasPrefix(host, ".")
}

// IsVariable tells whether a label of a pattern stands for any one label.
func IsVariable(label string) bool { return strings.HasPrefix(label, "{") }

// Within tells whether every host that fits the pattern fits one of the others, which have no variables.
func Within(pattern string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool {
		suffix, isWildcard := strings.CutPrefix(other, "*")
		return pattern == other || isWildcard && strings.HasSuffix(pattern, suffix)
	})
}

// Claim is a pattern, and whose it is.
type Claim[T any] struct {
	Pattern string
	Owner   T
}

// Table holds normalized patterns by their labels, last first. Its zero value is empty.
type Table[T any] struct {
	// children has a variable as "{".
	children map[string]*Table[T]
	// here ends at this label, below is a wildcard before it, and some is any claim that has more labels.
	here, below, some *Claim[T]
}

// Add replaces the owner of a pattern that the table already has.
func (t *Table[T]) Add(pattern string, owner T) {
	claim := &Claim[T]{pattern, owner}
	for _, label := range slices.Backward(strings.Split(pattern, ".")) {
		switch t.some = claim; {
		case label == "*":
			t.below = claim
			return
		case IsVariable(label):
			label = "{"
		}
		if t.children == nil {
			t.children = map[string]*Table[T]{}
		}
		if t.children[label] == nil {
			t.children[label] = new(Table[T])
		}
		t = t.children[label]
	}
	t.here = claim
}

// Find takes a host or a pattern, and returns a claim that has a host in common with it, or nil.
func (t *Table[T]) Find(pattern string) *Claim[T] { return t.find(pattern, false) }

// find takes the labels that are left, which are none if done.
func (t *Table[T]) find(name string, done bool) *Claim[T] {
	switch {
	case t == nil:
		return nil
	case done:
		return t.here
	case t.below != nil:
		return t.below
	}
	dot := strings.LastIndexByte(name, '.')
	rest, label := name[:max(dot, 0)], name[dot+1:]
	switch {
	case label == "*":
		return t.some
	case IsVariable(label):
		var least *Claim[T] // So that a message does not change from load to load.
		for _, child := range t.children {
			if found := child.find(rest, dot < 0); found != nil && (least == nil || found.Pattern < least.Pattern) {
				least = found
			}
		}
		return least
	}
	if found := t.children[label].find(rest, dot < 0); found != nil {
		return found
	}
	return t.children["{"].find(rest, dot < 0)
}
