package rbac

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

func TestANameWithAnothersHashGetsNothing(t *testing.T) {
	all := []string{"*"}
	z, err := New(Policy{
		Roles: []*Role{{Cluster: true, Name: "all", Rules: []Rule{{PolicyRule: rbacv1.PolicyRule{Verbs: all, NonResourceURLs: all}}}}},
		Bindings: []*Binding{{
			Cluster: true, Name: "all", RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "all"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "admin"}},
		}},
	})
	if err != nil {
		t.Fatal(err)
	}
	x := &z.subjects
	forged := *x.find(x.hash(policyrule.Subject{Name: "admin"}))
	forged.hash = x.hash(policyrule.Subject{Name: "guest"})
	*x.find(forged.hash) = forged
	for name, want := range map[string]bool{"admin": true, "guest": false} {
		user := attributes.User{Name: name}
		decision, err := z.Authorize(t.Context(), &attributes.Attributes{User: user, Verb: "get", Path: "/"})
		if err != nil {
			t.Fatal(err)
		}
		rules, err := z.RulesFor(t.Context(), user, "")
		if err != nil {
			t.Fatal(err)
		}
		if (decision.Verdict == engines.Allow) != want || (len(rules.NonResource) > 0) != want {
			t.Errorf("%s got %+v and %+v", name, decision, rules)
		}
	}
}
