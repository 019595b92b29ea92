package hint_test

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/hint"
)

func TestASubjectThatIsNearlyNamedDrawsAHint(t *testing.T) {
	policy := tables.Of(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b}, roleRef: {kind: ClusterRole, name: view},
  subjects: [{kind: ServiceAccount, namespace: ci, name: deployer}, {kind: User, name: ann}, {kind: User, name: "bob "}, {kind: User, name: a/b}, {kind: Group, name: staff}]}`)
	for want, users := range map[string][]string{
		"":                                      {"ann", "bob ", "a/b", "anne", "system:serviceaccount:ci:deployer", "system:serviceaccount:cd:deployer", "system:anonymous"},
		`"system:serviceaccount:ci:deployer"?)`: {"ci/deployer", "ci:deployer", "deployer", "ServiceAccount ci/deployer", "serviceaccount:ci:deployer", "system:serviceaccount:ci/deployer"},
		`"system:serviceaccount:ci:other"?)`:    {"ci/other"},
		`mean "ann"?)`:                          {"ann ", " ann", "Ann", "User ann"},
		`mean "bob "?)`:                         {"bob"},
		`mean the group "staff"?)`:              {"staff", "Group staff"},
	} {
		for _, user := range users {
			if got := strings.Join(hint.Subject(policy, access.Subject{User: user}), "; "); !strings.HasSuffix(got, want) || want == "" && got != "" {
				t.Errorf("%q: got %q, want %q", user, got, want)
			}
		}
	}
	got := hint.Subject(policy, access.Subject{Groups: []string{"staff", "others", "Staff ", "ann"}})
	if len(got) != 2 || !strings.HasSuffix(got[0], `mean "staff"?)`) || !strings.HasSuffix(got[1], `mean the user "ann"?)`) {
		t.Errorf("for the groups: %q", got)
	}
}
