package analysis

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

// Reach is where a user may do something: in the namespaces of Allowed, less those of Denied.
type Reach struct {
	Allowed []Foothold `json:"allowed"`
	Denied  []Denial   `json:"denied,omitempty"`
	// Inactive are by a Grant that is not in force.
	Inactive []Foothold `json:"inactive,omitempty"`
	// Partial are for some names only. They are given for a question without a name.
	Partial []Foothold `json:"partial,omitempty"`
	// Incomplete gives the reasons why the list may not be exact.
	Incomplete []string `json:"incomplete,omitempty"`
}

// Foothold is a namespace, written as in a Scope, with what allows the user there.
type Foothold struct {
	Namespace string `json:"namespace"`
	Holder
}

// WhereCan lists the namespaces in which a's user may do what it asks. It ignores a's own namespace.
func (p *Policy) WhereCan(a attributes.Attributes) Reach {
	p = p.on(p.Occasion.orNow())
	reach, user := Reach{Allowed: []Foothold{}, Incomplete: p.caveats("it elsewhere, or deny it here")}, a.User
	a.Namespace = everywhere
	for _, rule := range p.denyRules {
		if p.appliesTo(rule, &user) && rule.Reaches(&a) {
			reach.Denied = append(reach.Denied, p.denialOf(rule))
		}
	}

	hopeful := p.hopeful()
	type place struct {
		namespace string
		source    engines.Source
	}
	listed := map[place]bool{}
	add := func(namespace string, holder Holder) {
		switch key := (place{namespace, holder.Source}); {
		case listed[key] || !hopeful.allow(a, user):
		case holder.inactive:
			listed[key], reach.Inactive = true, append(reach.Inactive, Foothold{namespace, holder})
		default:
			listed[key], reach.Allowed = true, append(reach.Allowed, Foothold{namespace, holder})
		}
	}
	if holder, ok := p.privilegeOf(&user); ok {
		add(everywhere, holder)
	}
	for g := range p.grants(func(s Subject) bool { return s.Includes(&user) }) {
		for _, namespace := range g.namespaces() {
			if a.Namespace = samplePattern(namespace); g.covers(&a) {
				add(namespace, p.holderOf(g))
			} else if holder, ok := p.partialHolder(g, a, hopeful); ok && a.Name == "" {
				reach.Partial = append(reach.Partial, Foothold{namespace, holder})
			}
		}
	}
	for _, namespace := range p.namespacesOfNode(&user) {
		a.Namespace = samplePattern(namespace)
		if decision, _ := p.node.Authorize(context.Background(), &a); decision.Verdict == engines.Allow {
			if add(namespace, nodeHolder(Subject{user.Name, []string{nodesGroup}}, decision)); namespace == everywhere {
				break
			}
		}
	}
	slices.SortStableFunc(reach.Allowed, func(a, b Foothold) int { return compareNamespaces(a.Namespace, b.Namespace) })
	return reach
}

// namespacesOfNode returns those in which the Node engine may allow the user anything, the widest first.
func (p *Policy) namespacesOfNode(user *attributes.User) []string {
	if p.node == nil || !isNode(user) {
		return nil
	}
	namespaces := []string{everywhere, "", corev1.NamespaceNodeLease}
	for relation := range p.node.Relations() {
		if nodePrefix+relation.Node == user.Name {
			namespaces = append(namespaces, relation.Namespace)
		}
	}
	slices.SortFunc(namespaces, compareNamespaces)
	return slices.Compact(namespaces)
}

func nodeHolder(subject Subject, decision engines.Decision) Holder {
	decision.Source.Object = cmp.Or(decision.Source.Object, "the node authorizer's own rules")
	return Holder{Subject: subject, Name: subject.String(), Engine: decision.Engine, Source: decision.Source}
}
