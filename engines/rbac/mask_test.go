package rbac

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAggregatingRolesShareTheirMembersRules(t *testing.T) {
	label := map[string]string{"to": "all"}
	selectors := []metav1.LabelSelector{{MatchLabels: label}}
	masked, err := resolveRoles([]*Role{
		{Cluster: true, Name: "x", Labels: label, Rules: make([]Rule, 3)}, {Cluster: true, Name: "y", Labels: label, Rules: make([]Rule, 2)},
		{Cluster: true, Name: "a", Aggregates: selectors}, {Cluster: true, Name: "b", Aggregates: selectors},
	})
	a, b := masked[roleKey{name: "a"}], masked[roleKey{name: "b"}]
	if err != nil || len(a.rules) > 0 || a.members[0] != b.members[0] || len(a.members[0].rules) != 3 {
		t.Errorf("got %+v and %+v, %v", a, b, err)
	}
}
