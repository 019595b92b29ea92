package world

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

// WithNodes adds pods on the nodes a and b, and perhaps a deny rule for nodes.
func (d Dice) WithNodes(p Policy) Policy {
	p.Manifests = slices.Clone(p.Manifests)
	for _, name := range []string{"x", "z"} {
		p.Manifests = append(p.Manifests, d.Pod(name))
	}
	if d.IntN(2) == 0 {
		p.Manifests = append(p.Manifests, fmt.Sprintf("apiVersion: kube-extauthz.github.io/v1\nkind: DenyRule\nmetadata: {name: nodes}\n"+
			"spec: {subjects: [%s], rules: [{verbs: [get], apiGroups: [''], resources: [%s], resourceNames: [%s]}]}",
			[]string{"{kind: Group, name: 'system:nodes'}", "{kind: User, name: 'system:node:a'}"}[d.IntN(2)], d.One("secrets pods nodes"), d.One("- x a")))
	}
	return p
}

// Pod makes one that uses a secret, a claim and a ServiceAccount.
func (d Dice) Pod(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s, namespace: %s}\nspec: {nodeName: %s, serviceAccountName: %s, containers: [{name: c, image: i}],"+
		" volumes: [{name: s, secret: {secretName: %s}}, {name: c, persistentVolumeClaim: {claimName: x}}]}", name, d.One("n1 n2"), d.One("a b"), d.One("x z"), d.One("x z"))
}

// Nodes returns the users of two nodes.
func Nodes() []attributes.User {
	node := func(name string) attributes.User {
		return builtin.Authenticated(attributes.User{Name: "system:node:" + name, Groups: []string{"system:nodes"}})
	}
	return []attributes.User{node("a"), node("b")}
}

// NodeQuestions returns every question that the Node engine can tell from the others.
func NodeQuestions() (all []attributes.Attributes) {
	a := attributes.Attributes{ResourceRequest: true, APIVersion: "v1"}
	onA := []metav1.FieldSelectorRequirement{{Key: "spec.nodeName", Operator: metav1.FieldSelectorOpIn, Values: []string{"a"}}}
	for _, kind := range [][2]string{
		{"", "secrets"}, {"", "pods"}, {"", "nodes"}, {"", "services"}, {"", "endpoints"}, {"", "events"}, {"", "serviceaccounts"}, {"", "persistentvolumeclaims"},
		{"coordination.k8s.io", "leases"}, {"storage.k8s.io", "csinodes"}, {"storage.k8s.io", "csidrivers"}, {"resource.k8s.io", "resourceslices"},
		{"events.k8s.io", "events"}, {"certificates.k8s.io", "podcertificaterequests"}, {"certificates.k8s.io", "clustertrustbundles"},
		{"certificates.k8s.io", "certificatesigningrequests"}, {"node.k8s.io", "runtimeclasses"}, {"authentication.k8s.io", "tokenreviews"},
		{"authorization.k8s.io", "subjectaccessreviews"}, {"authorization.k8s.io", "localsubjectaccessreviews"},
	} {
		a.APIGroup, a.Resource = kind[0], kind[1]
		for _, a.Verb = range []string{"get", "list", "create", "patch", "delete", "deletecollection"} {
			for _, a.Namespace = range []string{"", "n1", "n2", "kube-node-lease"} {
				for _, a.Subresource = range []string{"", "status", "token", "eviction"} {
					for _, a.Name = range []string{"", "x", "a"} {
						for _, a.FieldSelector = range [][]metav1.FieldSelectorRequirement{nil, onA} {
							all = append(all, a)
						}
					}
				}
			}
		}
	}
	return all
}
