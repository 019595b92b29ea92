package snapshot_test

import (
	"net/http"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
)

func clusterBuilder(t *testing.T, api *fakeapi.Server, manifests string) *snapshot.Builder {
	return testkit.Must(snapshot.NewBuilder(snapshot.Options{
		Strict:  true,
		Policy:  snapshot.PolicyOptions{Modes: []string{"Node", "RBAC"}, Paths: []string{testkit.File(t, "policy.yaml", manifests)}},
		Cluster: cluster.Options{Kubeconfig: api.Kubeconfig},
	}))
}

func TestPrecedenceAndAggregationAcrossSources(t *testing.T) {
	part, filled := fakeapi.Reader("part", "services"), fakeapi.Reader("filled", "pods")
	part.Labels = map[string]string{"team": "shop"}
	filled.AggregationRule = &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: part.Labels}}}
	api := fakeapi.Start(t, part, filled, fakeapi.Reader("both", "secrets"),
		fakeapi.Bind("ann", "filled"), fakeapi.Bind("bob", "both"), fakeapi.Bind("cy", "view"), fakeapi.Bind("dee", "part"))
	const get = `{apiGroups: [""], verbs: [get], resources: [%]}`
	s := testkit.Must(clusterBuilder(t, api, testkit.ClusterRole("both", strings.Replace(get, "%", "configmaps", 1))+
		testkit.Bind("eve", "gathered", "")+`---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gathered}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {team: shop}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: dee-part}
roleRef: {kind: ClusterRole, name: part}
---
apiVersion: kube-extauthz/v1
kind: Grant
metadata: {name: granted}
spec: {subjects: [{kind: User, name: granted}], roleRef: {kind: ClusterRole, name: filled}, namespaces: ["*"]}
`).Load(t.Context()))

	for _, c := range []struct {
		user, resource string
		allowed        bool
		because        string
	}{
		{"ann", "pods", true, "a cluster's aggregated role has the rules that it came with"},
		{"ann", "services", false, "a cluster's aggregated role is not filled again"},
		{"bob", "configmaps", true, "a file's role wins"},
		{"bob", "secrets", false, "a file's role hides the cluster's"},
		{"cy", "pods", false, "no built-in role stands in for one that the cluster lacks"},
		{"dee", "services", false, "a file's binding hides the cluster's"},
		{"granted", "pods", true, "a Grant may refer to a cluster's role"},
		{"eve", "services", true, "a file's aggregated role selects the cluster's roles"},
	} {
		a := attributes.Attributes{User: attributes.User{Name: c.user}, Verb: "get", ResourceRequest: true, Resource: c.resource}
		if decision := testkit.Must(s.Authorizer.Authorize(t.Context(), &a)); (decision.Verdict == engines.Allow) != c.allowed {
			t.Errorf("%s on %s gets %+v, but %s", c.user, c.resource, decision, c.because)
		}
	}
	if s.Err() != nil || len(s.Problems) != 2 || strings.Count(s.Problems.Error(), "hides the cluster's") != 2 {
		t.Errorf("want two warnings of hidden objects, got:\n%v", s.Problems)
	}

	api.Behave(fakeapi.Behaviour{Refuse: map[string]int{"pods": http.StatusForbidden}})
	if _, err := clusterBuilder(t, api, testkit.Bind("ann", "part", "")).Load(t.Context()); err == nil || !strings.Contains(err.Error(), "pods") {
		t.Errorf("without leave to list pods: %v", err)
	}
}

func TestAPodChangeKeepsRBACAndEarlierSnapshots(t *testing.T) {
	var m snapshot.Merger
	m.SetFiles(clusterBuilder(t, fakeapi.Start(t), testkit.Bind("ann", "view", "")).Build(files.NewReader()))
	before := testkit.Must(m.Merged())
	m.Apply(cluster.Update{Added: []*node.Object{node.FromPod(fakeapi.Pod("web", "n1", "db"))}})
	after := testkit.Must(m.Merged())

	if last := len(after.Engines) - 1; before.Engines[last].(*rbac.Authorizer) != after.Engines[last].(*rbac.Authorizer) {
		t.Error("RBAC was built again")
	}
	a := attributes.Attributes{
		User: attributes.User{Name: "system:node:n1", Groups: []string{"system:nodes"}},
		Verb: "get", ResourceRequest: true, Namespace: "dev", Resource: "secrets", Name: "db",
	}
	was, is := testkit.Must(before.Authorizer.Authorize(t.Context(), &a)), testkit.Must(after.Authorizer.Authorize(t.Context(), &a))
	if was.Verdict == engines.Allow || is.Verdict != engines.Allow {
		t.Errorf("the earlier snapshot says %s, and the later %s", was.Verdict, is.Verdict)
	}
}
