package access

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
)

// The Node engine's rules are code, and differ between releases. So its rows are what it answers to a few questions.

const (
	nodeEngine = "Node"
	nodeField  = "spec.nodeName"
	// nodeResources are those on which a node may do something without being related to the object.
	nodeResources = `services endpoints events nodes nodes/status pods pods/status pods/eviction events.events.k8s.io
		tokenreviews.authentication.k8s.io subjectaccessreviews.authorization.k8s.io localsubjectaccessreviews.authorization.k8s.io
		certificatesigningrequests.certificates.k8s.io clustertrustbundles.certificates.k8s.io podcertificaterequests.certificates.k8s.io
		runtimeclasses.node.k8s.io resourceslices.resource.k8s.io csidrivers.storage.k8s.io csinodes.storage.k8s.io leases.coordination.k8s.io`
)

// Ownership is how a request must name the node that makes it.
type Ownership string

const (
	ownName  Ownership = "for its own name"
	ownField Ownership = "with the field selector " + nodeField + "=ITS-NAME"
)

// ByName tells whether the object's name must be the node's.
func (o Ownership) ByName() bool { return o == ownName }

func (o Ownership) isMetBy(a *attributes.Attributes) bool {
	switch name := strings.TrimPrefix(a.User.Name, nodePrefix); o {
	case ownName:
		return a.Name == name
	case ownField:
		return slices.ContainsFunc(a.FieldSelector, func(s metav1.FieldSelectorRequirement) bool {
			return s.Key == nodeField && s.Operator == metav1.FieldSelectorOpIn && slices.Equal(s.Values, []string{name})
		})
	}
	return true
}

// Meet makes the question name the node that asks it, unless it names another object.
func (o Ownership) Meet(a *attributes.Attributes) {
	switch name := strings.TrimPrefix(a.User.Name, nodePrefix); o {
	case ownName:
		a.Name = cmp.Or(a.Name, name)
	case ownField:
		a.FieldSelector = []metav1.FieldSelectorRequirement{{Key: nodeField, Operator: metav1.FieldSelectorOpIn, Values: []string{name}}}
	}
}

// SubjectsFor returns the row's subjects or, if only the node that the question names can be meant, that one.
func (r *Row) SubjectsFor(a *attributes.Attributes) []Subject {
	if r.Own == ownName && a.Name != "" {
		return []Subject{nodeSubject(a.Name)}
	}
	return r.Subjects
}

// IsNodes tells whether the row is the Node engine's.
func (r *Row) IsNodes() bool { return r.Engine == nodeEngine }

func (b *builder) nodes(z *node.Authorizer) {
	every := nodeSubject(Other)
	for _, own := range []Ownership{"", ownName, ownField} {
		for written := range strings.FieldsSeq(nodeResources) {
			resource, subresource, _ := strings.Cut(written, "/")
			a, _ := ParseQuestion("", resource, subresource, Other) // It is well formed.
			row := &Row{Engine: nodeEngine, Source: engines.Source{Object: "the node authorizer's own rules"}, Subjects: []Subject{every}, Namespaces: []string{Everywhere}, Own: own}
			isLease := a.Resource == "leases"
			if isLease {
				a.Namespace, row.Namespaces = corev1.NamespaceNodeLease, []string{corev1.NamespaceNodeLease}
			}
			a.User = every.Member()
			met := a
			own.Meet(&met)
			if rule, ok := nodeRule(z, met, a, own != ""); ok {
				row.Rules = spelt(isLease, rule) // The engine does not look at a lease's subresource.
				b.rows = append(b.rows, row)
			}
		}
	}
	b.relations(z)
}

func (b *builder) relations(z *node.Authorizer) {
	ofKind := map[string]*Rules{}
	for _, r := range slices.Compact(slices.SortedStableFunc(z.Relations(), func(a, b node.Relation) int { return strings.Compare(a.Node, b.Node) })) {
		subject := nodeSubject(r.Node)
		if ofKind[r.Resource] == nil {
			var rules []rbacv1.PolicyRule
			a := attributes.Attributes{User: subject.Member(), ResourceRequest: true, APIGroup: r.APIGroup, Resource: r.Resource, Namespace: r.Namespace}
			for _, a.Subresource = range []string{"", "status", "token"} {
				related := a
				related.Name = r.Name
				if rule, ok := nodeRule(z, related, a, true); ok {
					rules = append(rules, rule)
				}
			}
			ofKind[r.Resource] = spelt(false, rules...)
		}
		b.rows = append(b.rows, &Row{
			Engine: nodeEngine, Source: r.Via.Source(), Subjects: []Subject{subject}, Namespaces: []string{r.Namespace}, Names: []string{r.Name}, Rules: ofKind[r.Resource],
		})
	}
}

// nodeRule has the verbs with which the engine allows a. With beyondPlain, it leaves out those that it allows for plain too.
func nodeRule(z *node.Authorizer, a, plain attributes.Attributes, beyondPlain bool) (rule rbacv1.PolicyRule, ok bool) {
	allows := func(a attributes.Attributes, verb string) bool {
		a.Verb = verb
		decision, _ := z.Authorize(context.Background(), &a) // It never fails.
		return decision.Verdict == engines.Allow
	}
	rule = rbacv1.PolicyRule{APIGroups: []string{a.APIGroup}, Resources: []string{ResourceName("", a.Resource, a.Subresource)}}
	for _, verb := range ResourceVerbs() {
		if allows(a, verb) && (!beyondPlain || !allows(plain, verb)) {
			rule.Verbs = append(rule.Verbs, verb)
		}
	}
	return rule, len(rule.Verbs) > 0
}
