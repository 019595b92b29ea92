//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	rbacVersion  = "rbac.authorization.k8s.io/v1"
	clusterRoles = 24
	// depth is how far aggregation nests. A role selects only lower levels:
	// in a cycle, what the controller ends up with depends on its history.
	depth = 3
)

func (d dice) rbac() []object {
	objects := times(clusterRoles, d.clusterRole)
	objects = append(objects, times(14, func(i int) object {
		return &rbacv1.ClusterRoleBinding{
			TypeMeta: typed(rbacVersion, "ClusterRoleBinding"), ObjectMeta: named("", fmt.Sprint("everywhere-", i)),
			RoleRef: roleRef("ClusterRole", d.clusterRoleName("view")), Subjects: d.subjects(namespaces),
		}
	})...)
	for namespace := range strings.FieldsSeq(namespaces) {
		for i := range 4 {
			objects = append(objects, &rbacv1.Role{
				TypeMeta: typed(rbacVersion, "Role"), ObjectMeta: named(namespace, fmt.Sprint("role-", i)), Rules: d.rules(false),
			})
		}
		for i := range 9 {
			ref := roleRef("Role", fmt.Sprint("role-", d.IntN(5)))
			if d.chance(60) {
				ref = roleRef("ClusterRole", d.clusterRoleName("view edit admin cluster-admin"))
			}
			objects = append(objects, &rbacv1.RoleBinding{
				TypeMeta: typed(rbacVersion, "RoleBinding"), ObjectMeta: named(namespace, fmt.Sprint("here-", i)),
				RoleRef: ref, Subjects: d.subjects(namespaces + " - -"),
			})
		}
	}
	return objects
}

func roleRef(kind, name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
}

// clusterRoleName is now and then that of a role which does not exist.
func (d dice) clusterRoleName(builtin string) string {
	if d.chance(12) {
		return d.word(builtin)
	}
	return fmt.Sprint("role-", d.IntN(clusterRoles+2))
}

func (d dice) clusterRole(i int) object {
	role := &rbacv1.ClusterRole{TypeMeta: typed(rbacVersion, "ClusterRole"), ObjectMeta: named("", fmt.Sprint("role-", i)), Rules: d.rules(true)}
	level := 0
	if i%3 == 0 {
		level = 1 + d.IntN(depth)
		role.AggregationRule = &rbacv1.AggregationRule{
			ClusterRoleSelectors: times(1+d.IntN(2), func(int) metav1.LabelSelector { return d.selector(level) }),
		}
	}
	role.Labels["level"] = strconv.Itoa(level)
	if d.chance(80) {
		role.Labels["team"] = d.word(teams)
	}
	if d.chance(12) {
		role.Labels["rbac.authorization.k8s.io/aggregate-to-"+d.word("view edit admin")] = "true"
	}
	return role
}

func (d dice) selector(level int) metav1.LabelSelector {
	selector := metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "level", Operator: metav1.LabelSelectorOpIn, Values: times(level, strconv.Itoa)},
	}}
	team := metav1.LabelSelectorRequirement{Key: "team", Operator: metav1.LabelSelectorOperator(d.word("In NotIn DoesNotExist - -"))}
	switch team.Operator {
	case "":
		selector.MatchLabels = map[string]string{"team": d.word(teams)}
		return selector
	case metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn:
		team.Values = d.words(teams, 2)
	}
	selector.MatchExpressions = append(selector.MatchExpressions, team)
	return selector
}

func (d dice) rules(clusterWide bool) []rbacv1.PolicyRule {
	return times(1+d.IntN(3), func(int) (rule rbacv1.PolicyRule) {
		switch {
		case clusterWide && d.chance(20):
			return rbacv1.PolicyRule{Verbs: d.words("get post *", 2), NonResourceURLs: d.words("/logs /logs/* /logs* /a/*/c /a/b /a/** / *", 2)}
		case d.chance(25):
			rule = rbacv1.PolicyRule{Verbs: []string{"impersonate"}, APIGroups: []string{"", "authentication.k8s.io"},
				Resources: d.words("users users groups serviceaccounts uids userextras/scope userextras/example.com/key */scope", 4)}
			if d.chance(40) {
				rule.ResourceNames = d.words(people+" "+teams+" "+names, 6)
			}
			return rule
		}
		rule.Verbs = d.words(verbs+" * * GET", 4)
		for range 1 + d.IntN(3) {
			group, resource, subresource := d.resource(resources + " *:pods apps:* :* *:*/scale :pods/* :*/log :Pods")
			rule.APIGroups = append(rule.APIGroups, group)
			rule.Resources = append(rule.Resources, strings.TrimSuffix(resource+"/"+subresource, "/"))
		}
		if d.chance(25) {
			rule.ResourceNames = d.words(names+" * -", 2)
		}
		return rule
	})
}

func (d dice) subjects(accountNamespaces string) []rbacv1.Subject {
	return times(d.IntN(4), func(int) rbacv1.Subject {
		switch d.word("user user user group group account account rare") {
		case "user":
			return rbacv1.Subject{Kind: rbacv1.UserKind, Name: d.word(people)}
		case "group":
			return rbacv1.Subject{Kind: rbacv1.GroupKind, Name: d.word(teams)}
		case "account":
			return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: d.word(accountNamespaces), Name: d.word("a b")}
		}
		kind, name, _ := strings.Cut(d.word("User=* Group=* User=dev Group=ann User=system:anonymous User=system:node:n1 "+
			"User=system:serviceaccount:red:a Group=system:serviceaccounts:green Group=system:unauthenticated"), "=")
		return rbacv1.Subject{Kind: kind, Name: name}
	})
}

// abac has lines of both formats.
func (d dice) abac() string {
	type fields struct {
		User            string `json:"user,omitempty"`
		Group           string `json:"group,omitempty"`
		Readonly        bool   `json:"readonly,omitempty"`
		APIGroup        string `json:"apiGroup,omitempty"`
		Resource        string `json:"resource,omitempty"`
		Namespace       string `json:"namespace,omitempty"`
		NonResourcePath string `json:"nonResourcePath,omitempty"`
	}
	return strings.Join(times(30, func(i int) string {
		line := fields{User: d.word(people + " - - -"), Group: d.word(teams + " - - - -"), Readonly: d.chance(60)}
		line.Namespace, line.Resource = d.word(namespaces+" "+namespaces+" * -"), d.word("pods secrets deployments jobs orders nodes")
		if i%10 == 0 {
			return string(testkit.Must(json.Marshal(line)))
		}
		line.APIGroup = d.word("- - apps batch *")
		switch {
		case d.chance(10):
			line.User = "*"
		case d.chance(20):
			line.Resource = d.word("* -")
		}
		if d.chance(25) {
			line.NonResourcePath = d.word("/logs /logs/* /a* /a/b")
		}
		return fmt.Sprintf(`{"apiVersion": "abac.authorization.kubernetes.io/v1beta1", "kind": "Policy", "spec": %s}`, testkit.Must(json.Marshal(line)))
	}), "\n") + "\n"
}
