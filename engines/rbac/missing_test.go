package rbac_test

import (
	"fmt"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
)

func mustNew(t testing.TB, policy rbac.Policy) *rbac.Authorizer {
	t.Helper()
	authorizer, err := rbac.New(policy)
	if err != nil {
		t.Fatal(err)
	}
	return authorizer
}

// dangling binds the user "u" twice to each of that many roles, none of which exists.
func dangling(roles int) (policy rbac.Policy) {
	for i := range 2 * roles {
		policy.Bindings = append(policy.Bindings, &rbac.Binding{
			Cluster: true, Name: fmt.Sprint(i), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: fmt.Sprint("é\"", i%roles)}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "u"}},
		})
	}
	return policy
}

func TestAReasonNamesUpToAHundredMissingRolesAsKubernetesDoes(t *testing.T) {
	a := &attributes.Attributes{User: attributes.User{Name: "u"}, Verb: "get", Path: "/"}
	for _, roles := range []int{1, 2, 100, 101, 1000} {
		var errs []error
		for i := range min(roles, 100) {
			errs = append(errs, fmt.Errorf("clusterrole.rbac.authorization.k8s.io %q not found", fmt.Sprint("é\"", i)))
		}
		if roles > 100 {
			errs = append(errs, fmt.Errorf("and more"))
		}
		want, authorizer := utilerrors.NewAggregate(errs).Error(), mustNew(t, dangling(roles))
		if got, err := authorizer.Authorize(t.Context(), a); got.Reason != "RBAC: "+want || err != nil {
			t.Errorf("%d roles: got %s, %v", roles, got.Reason, err)
		}
		if _, err := authorizer.RulesFor(t.Context(), a.User, ""); err == nil || err.Error() != want {
			t.Errorf("%d roles: the list's error is %v", roles, err)
		}
	}
}

func BenchmarkMissingRoles(b *testing.B) {
	for _, bindings := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(bindings), func(b *testing.B) {
			authorizer, a := mustNew(b, dangling(bindings/2)), &attributes.Attributes{User: attributes.User{Name: "u"}, Verb: "get", Path: "/"}
			for b.Loop() {
				if decision, err := authorizer.Authorize(b.Context(), a); decision.Reason == "" || err != nil {
					b.Fatal(decision, err)
				}
			}
		})
	}
}
