//go:build e2e

package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

const unscheduledPod = `
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: default}
spec:
  containers: [{name: web, image: web, envFrom: [{secretRef: {name: db}}]}]
`

func TestE2EReplicasFollowTheCluster(t *testing.T) {
	cluster := kube.Start(t)
	flags := testkit.TrustHeaders(readerFlag(t, cluster), "--strict")
	replicas := []*testkit.Server{testkit.Start(t, flags...), testkit.Start(t, flags...)}
	for path, want := range map[string]int{"/apis/apps/v1": http.StatusOK, "/api/orders": http.StatusForbidden} {
		if got := replicas[0].Status(http.MethodGet, path, testkit.As("ann")...); got != want {
			t.Errorf("by the stock bindings, %s got %d, want %d", path, got, want)
		}
	}

	ann, kubelet := testkit.As("ann"), testkit.As("system:node:n1", "system:nodes")
	readSecret := func(who []string) *authv3.CheckRequest {
		return testkit.Request(http.MethodGet, "/api/v1/namespaces/default/secrets/db", who...)
	}
	allAnswer := func(status int, who []string) func() bool {
		return func() bool {
			return !slices.ContainsFunc(replicas, func(r *testkit.Server) bool { return r.Send(readSecret(who)).Status != status })
		}
	}
	if !allAnswer(http.StatusForbidden, ann)() || !allAnswer(http.StatusForbidden, kubelet)() {
		t.Fatal("the secret is open from the start")
	}
	binding := testkit.Bind("ann", "cluster-admin", "default")
	unbind := func() { cluster.MustKubectl("delete", "rolebinding", "ann-cluster-admin") }
	cluster.Apply(binding)
	soon(t, "kubectl apply grants", allAnswer(http.StatusOK, ann))
	unbind()
	soon(t, "kubectl delete revokes", allAnswer(http.StatusForbidden, ann))

	cluster.Apply(unscheduledPod)
	status, body, err := cluster.Send(http.MethodPost, "/api/v1/namespaces/default/pods/web/binding",
		[]byte(`{"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "web"}, "target": {"name": "n1"}}`))
	if status != http.StatusCreated {
		t.Fatalf("schedule the pod: %d %s %v", status, body, err)
	}
	soon(t, "a scheduled pod opens its secret", allAnswer(http.StatusOK, kubelet))
	if !allAnswer(http.StatusForbidden, testkit.As("system:node:n2", "system:nodes"))() {
		t.Error("another node may read the secret too")
	}

	cluster.Apply(binding)
	soon(t, "kubectl apply grants again", allAnswer(http.StatusOK, ann))
	for _, replica := range replicas {
		if log := replica.Stderr.String(); strings.Contains(log, `"level":"error"`) {
			t.Errorf("errors with a healthy cluster:\n%s", log)
		}
	}
	cluster.KillAPIServer()
	for _, replica := range replicas {
		replica.WaitForLog("cannot read the cluster")
	}
	if !allAnswer(http.StatusOK, ann)() || !allAnswer(http.StatusOK, kubelet)() || !allAnswer(http.StatusForbidden, testkit.As("bob"))() {
		t.Error("the answers changed in the outage")
	}
	cluster.StartAPIServer()
	unbind()
	soon(t, "kubectl delete revokes after a restart", allAnswer(http.StatusForbidden, ann))
	cluster.MustKubectl("delete", "pod", "web", "--force")
	soon(t, "a deleted pod closes its secret", allAnswer(http.StatusForbidden, kubelet))

	revisions := map[string]bool{}
	for _, replica := range append(replicas, testkit.Start(t, flags...)) {
		revisions[replica.Logged(replica.Send(readSecret(ann))).Revision] = true
	}
	if len(revisions) != 1 {
		t.Errorf("two old replicas and a new one have the revisions %v", revisions)
	}
}

func TestE2EStalenessIsBounded(t *testing.T) {
	const bound = 6 * time.Second
	// This cluster is also one that does not serve ResourceSlices.
	cluster := kube.Start(t, "--runtime-config=resource.k8s.io/v1=false", "--feature-gates=DynamicResourceAllocation=false")
	us := testkit.Start(t, testkit.TrustHeaders(readerFlag(t, cluster), "--policy-max-staleness="+bound.String())...)
	status := func() int { return us.Status(http.MethodGet, "/version", testkit.As("ann")...) }

	time.Sleep(bound + time.Second)
	soon(t, "a quiet cluster is still in use", func() bool { return status() == http.StatusOK })
	if log := us.Stderr.String(); strings.Contains(log, "cannot read the cluster") {
		t.Errorf("a quiet cluster was taken for an outage:\n%s", log)
	}
	cluster.KillEtcd()
	soon(t, "an API server without etcd is found out", func() bool { return status() == http.StatusServiceUnavailable })
}
