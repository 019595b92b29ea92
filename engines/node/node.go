// Package node is the node authorizer of Kubernetes, with its default feature gates.
// It answers as 1.34 does, or as the release given to Emulating.
//
// A node is the user "system:node:NAME" in the group "system:nodes". It may
// read the objects that its own pods use, and has some fixed permissions.
// kube-apiserver narrows a node's writes to its own objects afterwards, in the
// NodeRestriction admission plugin; nothing here does. The engine never
// denies: where it does not allow, it has no opinion.
package node

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

const engineName = "Node"

// Authorizer decides by an immutable graph of objects.
type Authorizer struct {
	graph   graph
	version engines.KubernetesVersion
}

// New builds the graph. It needs no Node objects: as in Kubernetes, a node
// exists as soon as something names it.
func New(objects []*Object) *Authorizer {
	return new(Authorizer).With(nil, objects)
}

// With returns an authorizer without the removed objects, which are known by
// their pointers, and with the added ones. It rebuilds only the nodes that
// they touch, and leaves z as it was.
func (z *Authorizer) With(removed, added []*Object) *Authorizer {
	return &Authorizer{z.graph.with(removed, added), z.version}
}

// EngineName is "Node".
func (*Authorizer) EngineName() string { return engineName }

// Authorize decides a node's request. The decision's source is the object that
// relates the node to what it asks for, if the access depends on one.
func (z *Authorizer) Authorize(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
	name, isNode := nodeName(&a.User)
	if !isNode {
		return noOpinion(""), nil
	}
	if name == "" {
		return noOpinion(fmt.Sprintf("unknown node for user %q", a.User.Name)), nil
	}
	r := request{a, name, z.graph}
	if decision, differs := r.decideSince(z.version); differs {
		return decision, nil
	}
	return r.decide(), nil
}

// RulesFor lists nothing. For a node it says that the list is incomplete.
func (z *Authorizer) RulesFor(_ context.Context, user attributes.User, _ string) (engines.Rules, error) {
	if _, isNode := nodeName(&user); isNode {
		return engines.Rules{Incomplete: true}, errors.New("node authorizer does not support user rule resolution")
	}
	return engines.Rules{}, nil
}

// Relation says that a node is related to an object.
type Relation struct {
	Node                                string
	APIGroup, Resource, Namespace, Name string
	// Via is the object that relates them.
	Via *Object
}

// Relations yields the whole graph, in no order. A relation may come more than once.
func (z *Authorizer) Relations() iter.Seq[Relation] {
	return func(yield func(Relation) bool) {
		for node, edges := range z.graph.edges {
			for _, e := range edges {
				relate := func(r ref, via *Object) bool {
					group, resource := r.kind.resource()
					return yield(Relation{node, group, resource, r.namespace, r.name, via})
				}
				if !relate(*e.target, e.via) {
					return
				}
				for _, volume := range z.graph.volumes[*e.target] {
					for _, r := range volume.refs {
						if !relate(r, volume) {
							return
						}
					}
				}
			}
		}
	}
}

func nodeName(user *attributes.User) (name string, isNode bool) {
	name, ok := strings.CutPrefix(user.Name, "system:node:")
	return name, ok && slices.Contains(user.Groups, "system:nodes")
}

func noOpinion(reason string) engines.Decision {
	return engines.Decision{Verdict: engines.NoOpinion, Reason: reason}
}

func allowIf(ok bool, otherwise string) engines.Decision {
	if !ok {
		return noOpinion(otherwise)
	}
	return engines.Decision{Verdict: engines.Allow, Engine: engineName}
}
