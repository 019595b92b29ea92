//go:build e2e

package e2e_test

import (
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type question = authorizationv1.SubjectAccessReviewSpec

func (d dice) question() question {
	if d.chance(45) {
		return d.nodeQuestion()
	}
	q := question{User: d.word(people + " " + people + " dee nobody * system:anonymous"), Groups: d.words(teams+" other other other", 2)}
	if d.chance(25) {
		namespace := d.word(namespaces)
		q.User, q.Groups = "system:serviceaccount:"+namespace+":"+d.word("a b"), []string{"system:serviceaccounts:" + namespace}
	}
	if d.chance(85) {
		q.Groups = append(q.Groups, "system:authenticated")
	} else {
		q.Groups = append(q.Groups, d.word("system:unauthenticated system:masters other * ann"))
	}
	if d.chance(15) {
		q.NonResourceAttributes = &authorizationv1.NonResourceAttributes{
			Verb: d.word("get get post head *"), Path: d.word("/ /logs /logs/ /logs/x /logsx /a /a/b /a/b/c /a/*/c /api/v9 /healthz /metrics * -"),
		}
		return q
	}
	r := &authorizationv1.ResourceAttributes{
		Verb: d.word(verbs + " get list * GET"), Namespace: d.word(namespaces + " " + namespaces + " - other"), Name: d.word(names + " - - *"),
	}
	r.Group, r.Resource, r.Subresource = d.resource(resources + " " + resources + " :* *:* apps:pods :pods/* :Pods")
	q.ResourceAttributes = r
	return q
}

func (d dice) nodeQuestion() question {
	q := question{User: "system:node:" + d.word(strings.Repeat(nodes+" ", 8)+"n9 -"), Groups: []string{"system:authenticated"}}
	if d.chance(96) {
		q.Groups = append(q.Groups, "system:nodes")
	}
	r := &authorizationv1.ResourceAttributes{
		Verb: d.word(strings.Repeat("get ", 10) + verbs), Namespace: d.word(strings.Repeat(namespaces+" ", 4) + "-"), Name: d.word(names + " " + names + " a-v0 -"),
	}
	r.Group, r.Resource, r.Subresource = d.resource(nodeResources)
	switch r.Resource {
	case "leases":
		r.Namespace, r.Name = d.word("kube-node-lease kube-node-lease red"), d.word(nodes+" -")
	case "nodes", "csinodes":
		r.Namespace, r.Name = "", d.word(nodes+" -")
	case "persistentvolumes", "volumeattachments", "resourceslices":
		r.Namespace = d.word("- - - - - - red")
	}
	switch node := d.word(nodes); d.IntN(8) {
	case 0, 1:
		r.FieldSelector = &authorizationv1.FieldSelectorAttributes{RawSelector: d.word("spec.nodeName= spec.nodeName== spec.nodeName!= a=b,spec.nodeName= metadata.name= !") + node}
	case 2:
		r.FieldSelector = &authorizationv1.FieldSelectorAttributes{Requirements: []metav1.FieldSelectorRequirement{
			{Key: "spec.nodeName", Operator: metav1.FieldSelectorOperator(d.word("In In NotIn")), Values: d.words(nodes, 2)},
		}}
	}
	q.ResourceAttributes = r
	return q
}

// impersonation is header lines.
func (d dice) impersonation() []string {
	lines := []string{"Impersonate-User: " + d.word(people+" system:anonymous system:serviceaccount:red:a system:serviceaccount:green:b system:serviceaccount:red")}
	add := func(percent int, header, values string, most int) {
		if d.chance(percent) {
			for _, value := range d.words(values, most) {
				lines = append(lines, "Impersonate-"+header+": "+value)
			}
		}
	}
	add(40, "Group", teams+" system:authenticated system:unauthenticated", 2)
	add(20, "Uid", names, 1)
	// One key only: kube-apiserver checks several in any order, and names the first that fails.
	add(25, "Extra-"+d.word("scope example.com%2Fkey"), names, 2)
	return lines
}
