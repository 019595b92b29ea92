package cluster_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
)

func (m *mirror) comesToOwn(want ...string) {
	m.t.Helper()
	testkit.Eventually(m.t, fmt.Sprint("it holds ", want), func() bool {
		m.names()
		var got []string
		for _, o := range m.last.Own {
			got = append(got, o.String())
		}
		return m.last.Own != nil && slices.Equal(got, want)
	})
}

func TestOurOwnKindsAreListedAndWatched(t *testing.T) {
	t.Parallel()
	team, grant := fakeapi.Own("Team", "", "pay", "spec: {}"), fakeapi.Own("Grant", "pay", "a", "spec: {expirse: soon}")
	grant.SetLabels(map[string]string{"not": "kept"})
	api := fakeapi.Start(t, team, grant)
	m := start(t, cluster.Options{Kubeconfig: api.Kubeconfig, CRDs: true})
	m.waitFor("it is healthy", healthy)
	m.comesToOwn("Team pay", "Grant pay/a")
	// A misspelt key must reach the code that refuses it.
	const want = `{"apiVersion":"kube-extauthz.github.io/v1","kind":"Grant","metadata":{"name":"a","namespace":"pay"},"spec":{"expirse":"soon"}}`
	if got := string(m.last.Own[1].JSON); got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	rule, routes := fakeapi.Own("DenyRule", "pay", "b", "spec: {}"), fakeapi.Own("RouteMap", "pay", "c", "routes: []")
	api.Put(rule, routes)
	m.comesToOwn("Team pay", "Grant pay/a", "DenyRule pay/b", "RouteMap pay/c")
	if read := testkit.Must(cluster.Read(t.Context(), cluster.Options{Kubeconfig: api.Kubeconfig, CRDs: true}, false)); read.Digest != m.last.Digest {
		t.Error("to list the objects and to watch them give different digests")
	}
	for _, object := range []fakeapi.Object{team, grant, rule, routes} {
		api.Delete(object)
	}
	m.comesToOwn()
}

func TestAGrantIsServedUntilItsCRDIsLost(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t, fakeapi.Reader("reader", "secrets"), fakeapi.Own("Team", "", "dev", "spec: {namespaces: [dev], maxRole: reader}"))
	noCRD := fakeapi.Behaviour{Refuse: map[string]int{"denyrules": http.StatusNotFound}}
	api.Behave(noCRD)
	s := testkit.Launch(t, flagsFor(api, "--policy-crds")...)
	s.WaitForLog("denyrules: the cluster has no such CRD")
	if ready(t, s) {
		t.Error("the server is ready without the cluster's deny rules")
	}
	if _, err := cluster.Read(t.Context(), cluster.Options{Kubeconfig: api.Kubeconfig, CRDs: true}, false); !strings.Contains(fmt.Sprint(err), "no such CRD") {
		t.Errorf("the offline tools get %v", err)
	}

	api.Behave(fakeapi.Behaviour{})
	s.WaitForLog(`"message":"ready"`)
	comesToAnswer(t, s, "ann", http.StatusForbidden)
	api.Put(fakeapi.Own("Grant", "dev", "ann", "spec: {subjects: [{kind: User, name: ann}], roleRef: {kind: ClusterRole, name: reader}}"))
	comesToAnswer(t, s, "ann", http.StatusOK)
	api.Behave(noCRD)
	comesToAnswer(t, s, "ann", http.StatusServiceUnavailable)
}

func TestANullThatKubectlDroppedIsRestored(t *testing.T) {
	t.Parallel()
	const applied = `{"metadata": {"uid": null}, "spec": {"expires": null, "names": null, "notBefore": "removed since", "rules": [{"resourceNames": null}]}}`
	for kind, want := range map[string]string{
		"Grant":    `"spec":{"expires":null,"names":["set since"],"rules":[{"resourceNames":null}]}}`,
		"DenyRule": `"spec":{"names":["set since"],"rules":[{}]}}`,
	} {
		object := fakeapi.Own(kind, "pay", "a", "spec: {names: [set since], rules: [{}]}")
		object.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: applied})
		read := testkit.Must(cluster.Read(t.Context(), cluster.Options{Kubeconfig: fakeapi.Start(t, object).Kubeconfig, CRDs: true}, false))
		if got := string(read.Own[0].JSON); !strings.HasSuffix(got, want) {
			t.Errorf("got %s, want it to end in %s", got, want)
		}
	}
}
