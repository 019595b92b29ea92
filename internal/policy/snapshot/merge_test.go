package snapshot_test

import (
	"crypto/sha256"
	"fmt"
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

func grantOf(role string) string {
	return "---\n{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: granted}, " +
		"spec: {subjects: [{kind: User, name: granted}], roleRef: {kind: ClusterRole, name: " + role + "}, namespaces: ['*']}}\n"
}

// rbacOf takes a snapshot with Grants, which come last.
func rbacOf(s *snapshot.Built) *rbac.Authorizer {
	return s.Engines[len(s.Engines)-2].(*rbac.Authorizer)
}

func TestPrecedenceAndAggregationAcrossSources(t *testing.T) {
	part, filled := fakeapi.Reader("part", "services"), fakeapi.Reader("filled", "pods")
	part.Labels = map[string]string{"team": "shop"}
	filled.AggregationRule = &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: part.Labels}}}
	api := fakeapi.Start(t, part, filled, fakeapi.Reader("both", "secrets"),
		fakeapi.Bind("ann", "filled"), fakeapi.Bind("bob", "both"), fakeapi.Bind("cy", "view"), fakeapi.Bind("dee", "part"))
	const get = `{apiGroups: [""], verbs: [get], resources: [%]}`
	s := testkit.Must(clusterBuilder(t, api, testkit.ClusterRole("both", strings.Replace(get, "%", "configmaps", 1))+
		testkit.Bind("eve", "gathered", "")+grantOf("filled")+`---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gathered}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {team: shop}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: dee-part}
roleRef: {kind: ClusterRole, name: part}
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
	read := clusterBuilder(t, fakeapi.Start(t), testkit.Bind("ann", "view", "")+grantOf("view")).Read(files.NewReader())
	before := read.Compile(snapshot.Cluster{})
	after := read.Compile(snapshot.Cluster{}.With(cluster.Update{
		Added: []*node.Object{node.FromPod(fakeapi.Pod("web", "n1", "db"))}, Digest: [sha256.Size]byte{1},
	}), before)

	if rbacOf(before) != rbacOf(after) || before.Granter() != after.Granter() {
		t.Error("RBAC or the Grants were built again")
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

func TestRBACIsBuiltAgainOnlyIfItsObjectsChange(t *testing.T) {
	builder := clusterBuilder(t, fakeapi.Start(t), grantOf("reader"))
	first := builder.Read(files.NewReader()).Compile(snapshot.Cluster{})
	second := builder.Read(files.NewReader()).Compile(snapshot.Cluster{}, first)
	if rbacOf(first) != rbacOf(second) {
		t.Error("unchanged files built RBAC again")
	}

	reader := &rbac.Role{Cluster: true, Name: "reader", Rules: []rbac.Rule{{PolicyRule: fakeapi.Reader("reader", "pods").Rules[0]}}}
	third := second.Files.Compile(snapshot.Cluster{}.With(cluster.Update{RBAC: &rbac.Policy{Roles: []*rbac.Role{reader}}}), second)
	fourth := third.Files.Compile(snapshot.Cluster{}, third)
	a := attributes.Attributes{User: attributes.User{Name: "granted"}, Verb: "get", ResourceRequest: true, Resource: "pods"}
	for s, hasRole := range map[*snapshot.Built]bool{second: false, third: true, fourth: false} {
		decision := testkit.Must(s.Authorizer.Authorize(t.Context(), &a))
		if (decision.Verdict == engines.Allow) != hasRole || (len(s.ClusterWarnings) == 0) != hasRole || s.Err() != nil {
			t.Errorf("with the role %t: got %s, %v and %v", hasRole, decision.Verdict, s.ClusterWarnings, s.Err())
		}
	}
}

// gatherers are roles that each try a selector of their own on every ClusterRole.
func gatherers(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: g%d}, "+
			"aggregationRule: {clusterRoleSelectors: [{matchExpressions: [{key: k%[1]d, operator: DoesNotExist}]}]}}\n", i)
	}
	return text.String()
}

func TestAFailedMergeIsTheFilesErrorOnlyIfTheyFailAlone(t *testing.T) {
	var many rbac.Policy
	for i := range 11_000 {
		many.Roles = append(many.Roles, &rbac.Role{Cluster: true, Name: fmt.Sprint("r", i)})
	}
	read := clusterBuilder(t, fakeapi.Start(t), gatherers(1000)).Read(files.NewReader())
	s := read.Compile(snapshot.Cluster{}.With(cluster.Update{RBAC: &many}))
	if _, err := s.Authorizer.Authorize(t.Context(), new(attributes.Attributes)); err == nil || s.Refusal == nil || s.Err() != nil {
		t.Errorf("beside the cluster's roles: the check fails with %v, the refusal is %v, and the files have %v", err, s.Refusal, s.Err())
	}
	if err := clusterBuilder(t, fakeapi.Start(t), gatherers(3300)).Build(files.NewReader()).Err(); err == nil || !strings.Contains(err.Error(), "policy.yaml") {
		t.Errorf("alone: got %v", err)
	}
}
