package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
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
	// Team is the one that owns the Namespace, whoever made the change.
	Team string `json:"team,omitempty"`
	// WithoutName tells that it is for requests that name no object, such as a list: beside Name, or else for those alone.
	WithoutName bool `json:"withoutName,omitempty"`
	// Conditional tells that it changes only where a deny rule's condition holds.
	Conditional bool `json:"conditional,omitempty"`
	// Terms are those of the Grant that makes the change, if it has any.
	Terms string `json:"terms,omitempty"`
}

// Object puts in words what the verbs are on.
func (c *AccessChange) Object() string {
	text := c.Path + c.Resource
	switch {
	case c.Name != "" && c.WithoutName:
		text += fmt.Sprintf(" %q or without a name", c.Name)
	case c.Name != "":
		text += fmt.Sprintf(" %q", c.Name)
	case c.WithoutName:
		text += " without a name"
	}
	switch {
	case c.Resource == "":
	case c.Namespace == access.Everywhere:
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

// changeKey is one question of one subject.
type changeKey struct {
	subject, verb, group, resource, subresource, namespace, name, path, terms string
	gained, conditional                                                       bool
}

func keyOf(subject access.Subject, a *attributes.Attributes, terms string, gained bool) changeKey {
	return changeKey{
		subject: subject.String(), verb: a.Verb, group: a.APIGroup, resource: a.Resource, subresource: a.Subresource,
		namespace: a.Namespace, name: a.Name, path: a.Path, terms: terms, gained: gained,
	}
}

// implied tells whether a wider change that was found too says the same. starts are the lengths of their patterns' starts.
func (k changeKey) implied(found map[changeKey]bool, starts map[int]bool) bool {
	widen := func(change func(*changeKey)) bool {
		wider := k
		change(&wider)
		return wider != k && found[wider]
	}
	byPattern := func(field func(*changeKey) *string) bool {
		value := *field(&k)
		for i := range len(value) + 1 {
			if starts[i] && widen(func(w *changeKey) { *field(w) = value[:i] + other }) {
				return true
			}
		}
		return false
	}
	if widen(func(w *changeKey) { w.terms = "" }) || widen(func(w *changeKey) { w.terms = strings.TrimSuffix(w.terms, ", "+beyondTeams) }) {
		return true
	}
	if k.path != "" {
		return byPattern(func(w *changeKey) *string { return &w.path }) || widen(func(w *changeKey) { w.verb = other })
	}
	return widen(func(w *changeKey) { w.verb = other }) || widen(func(w *changeKey) { w.group = other }) ||
		widen(func(w *changeKey) { w.resource = other }) || byPattern(func(w *changeKey) *string { return &w.namespace }) ||
		byPattern(func(w *changeKey) *string { return &w.name }) ||
		k.subresource != "" && widen(func(w *changeKey) { w.subresource = other }) ||
		k.subresource != "" && k.resource == other && widen(func(w *changeKey) { w.subresource = "" })
}

// summarize joins the verbs of each subject and object.
func summarize(found map[changeKey]bool) []AccessChange {
	verbs := map[changeKey][]string{}
	starts := map[int]bool{}
	for key := range found {
		for _, value := range []string{key.namespace, key.name, key.path} {
			if start, isPattern := strings.CutSuffix(value, other); isPattern {
				starts[len(start)] = true
			}
		}
	}
	for key := range found {
		if !key.implied(found, starts) {
			verb := key.verb
			key.verb = ""
			verbs[key] = append(verbs[key], verb)
		}
	}
	for _, list := range verbs {
		slices.Sort(list)
	}
	show := func(value string) string { return strings.ReplaceAll(value, other, "*") }
	changes, toldBeside := []AccessChange{}, map[changeKey]bool{}
	// Those with a name come first, since each takes in the same change for requests without one.
	for _, key := range slices.SortedFunc(maps.Keys(verbs), func(a, b changeKey) int { return min(len(b.name), 1) - min(len(a.name), 1) }) {
		nameless := key
		nameless.name = ""
		if toldBeside[key] {
			continue
		}
		change := AccessChange{
			Subject: key.subject, Gained: key.gained, Conditional: key.conditional, Path: show(key.path), Namespace: show(key.namespace),
			Resource: show(access.ResourceName(key.group, key.resource, key.subresource)), Terms: key.terms,
		}
		if key.name != other {
			change.Name = show(key.name)
			change.WithoutName = key.resource != "" && slices.Equal(verbs[key], verbs[nameless]) && !access.Ownership(key.terms).ByName()
		}
		toldBeside[nameless] = toldBeside[nameless] || change.WithoutName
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
