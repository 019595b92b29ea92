package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// AccessChange is something that a subject gains or loses. "*" stands for all,
// less any part that was allowed or refused before and after.
type AccessChange struct {
	Subject string   `json:"subject"`
	Gained  bool     `json:"gained"`
	Verbs   []string `json:"verbs"`
	// Resource is spelt as by kubectl, deployments.apps/scale. A change has it or a Path.
	Resource string `json:"resource,omitempty"`
	// Name is empty for every name, and Namespace for the cluster scope alone.
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Path      string `json:"path,omitempty"`
	// Conditional tells that it changes only where a deny rule's condition holds.
	Conditional bool `json:"conditional,omitempty"`
	// Terms are those of the Grant that makes the change, if it has any.
	Terms string `json:"terms,omitempty"`
}

// Object puts in words what the verbs are on.
func (c *AccessChange) Object() string {
	text := c.Path + c.Resource
	if c.Name != "" {
		text += fmt.Sprintf(" %q", c.Name)
	}
	switch {
	case c.Resource == "":
	case c.Namespace == everywhere:
		text += " in all namespaces"
	case c.Namespace == "":
		text += " at the cluster scope"
	default:
		text += " in namespace " + c.Namespace
	}
	if c.Terms != "" {
		text += ", " + c.Terms
	}
	if c.Conditional {
		text += ", where a deny rule's condition holds"
	}
	return text
}

// accessKey is one question of one subject.
type accessKey struct {
	subject, verb, group, resource, subresource, namespace, name, path, terms string
	gained, conditional                                                       bool
}

func keyOf(subject Subject, a *attributes.Attributes) accessKey {
	return accessKey{
		subject: subject.String(), verb: a.Verb, group: a.APIGroup, resource: a.Resource, subresource: a.Subresource,
		namespace: a.Namespace, name: a.Name, path: a.Path,
	}
}

// implied tells whether a wider change that was found too says the same.
func (k accessKey) implied(found map[accessKey]Subject) bool {
	widen := func(change func(*accessKey)) bool {
		wider := k
		change(&wider)
		_, ok := found[wider]
		return ok && wider != k
	}
	byPattern := func(field func(*accessKey) *string) bool {
		value := *field(&k)
		for i := range len(value) + 1 {
			if widen(func(w *accessKey) { *field(w) = value[:i] + other }) {
				return true
			}
		}
		return false
	}
	if widen(func(w *accessKey) { w.terms = "" }) {
		return true
	}
	if k.path != "" {
		return byPattern(func(w *accessKey) *string { return &w.path }) || widen(func(w *accessKey) { w.verb = other })
	}
	return widen(func(w *accessKey) { w.verb = other }) || widen(func(w *accessKey) { w.group = other }) ||
		widen(func(w *accessKey) { w.resource = other }) || byPattern(func(w *accessKey) *string { return &w.namespace }) ||
		byPattern(func(w *accessKey) *string { return &w.name }) ||
		k.subresource != "" && widen(func(w *accessKey) { w.subresource = other }) ||
		k.subresource != "" && k.resource == other && widen(func(w *accessKey) { w.subresource = "" })
}

// summarize joins the verbs of each subject and object.
func summarize(found map[accessKey]Subject) []AccessChange {
	verbs := map[accessKey][]string{}
	for key := range found {
		if !key.implied(found) {
			verb := key.verb
			key.verb = ""
			verbs[key] = append(verbs[key], verb)
		}
	}
	show := func(value string) string { return strings.ReplaceAll(value, other, "*") }
	changes := []AccessChange{}
	for key := range maps.Keys(verbs) {
		change := AccessChange{
			Subject: key.subject, Gained: key.gained, Conditional: key.conditional, Path: show(key.path), Namespace: show(key.namespace),
			Resource: show(ResourceName(key.group, key.resource, key.subresource)), Terms: key.terms,
		}
		if key.name != other {
			change.Name = show(key.name)
		}
		for _, verb := range verbs[key] {
			change.Verbs = append(change.Verbs, show(verb))
		}
		slices.Sort(change.Verbs)
		changes = append(changes, change)
	}
	slices.SortFunc(changes, func(a, b AccessChange) int {
		return cmp.Or(strings.Compare(a.Subject, b.Subject), strings.Compare(a.Namespace, b.Namespace),
			strings.Compare(a.Object(), b.Object()), slices.Compare(a.Verbs, b.Verbs))
	})
	return changes
}
