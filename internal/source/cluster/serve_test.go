package cluster_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func flagsFor(api *fakeapi.Server, more ...string) []string {
	return testkit.TrustHeaders(append(more, "--policy-kubeconfig="+api.Kubeconfig, "--policy-max-staleness="+leastBound.String())...)
}

// readSecret asks for the secret dev/NAME. Everyone is in system:nodes, which
// makes a node of those who are named like one.
func readSecret(user, name string) *authv3.CheckRequest {
	return testkit.Request(http.MethodGet, "/api/v1/namespaces/dev/secrets/"+name, testkit.As(user, "system:nodes")...)
}

func comesToAnswer(t testing.TB, s *testkit.Server, user string, status int) (answer testkit.Answer) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(user, " gets ", status), func() bool {
		answer = s.Send(readSecret(user, "db"))
		return answer.Status == status
	})
	return answer
}

func ready(t *testing.T, s *testkit.Server) bool {
	_, _, code := testkit.Run(t, "healthcheck", "--admin-addr", s.AdminAddress)
	return code == 0
}

func TestNothingIsServedBeforeTheFirstSync(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t, fakeapi.Reader("reader", "secrets"), fakeapi.Bind("ann", "reader"))
	api.Behave(fakeapi.Behaviour{Refuse: map[string]int{"pods": http.StatusForbidden}})
	policy := testkit.File(t, "policy.yaml", testkit.Bind("bob", "reader", ""))
	s, abandoned := testkit.Launch(t, flagsFor(api, "--policy", policy)...), testkit.Launch(t, flagsFor(api)...)
	s.WaitForLog("pods: Forbidden")
	if ready(t, s) || strings.Contains(s.Stderr.String(), "--grpc-addr") {
		t.Error("the server is open without the cluster's pods")
	}
	abandoned.WaitForLog("pods: Forbidden")
	if code := abandoned.Stop(); code != 0 {
		t.Errorf("stopped while waiting, the server exited with %d", code)
	}

	testkit.Write(t, policy, testkit.Bind("cy", "reader", ""))
	watches := api.Requests("watch roles")
	testkit.Eventually(t, "the wait has been long", func() bool { return api.Requests("watch roles") > watches+1 })
	api.Behave(fakeapi.Behaviour{})
	s.WaitForLog(`"message":"ready"`)
	for user, want := range map[string]int{"ann": http.StatusOK, "bob": http.StatusForbidden, "cy": http.StatusOK} {
		if got := s.Send(readSecret(user, "db")).Status; got != want {
			t.Errorf("%s's first check: got %d, want %d", user, got, want)
		}
	}
}

func TestAStaleServerRefusesAndRecovers(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t, fakeapi.Reader("reader", "secrets"), fakeapi.Bind("ann", "reader"))
	s := testkit.Start(t, flagsFor(api)...)
	unbounded := testkit.Start(t, testkit.Overriding(flagsFor(api), "--policy-max-staleness=0")...)
	api.BlackHole(true)

	if line := s.Logged(comesToAnswer(t, s, "ann", http.StatusServiceUnavailable)); !strings.Contains(line.Reason, "--policy-max-staleness") {
		t.Errorf("the decision does not say why: %+v", line)
	}
	if got := s.Status(http.MethodGet, "/", testkit.As("root", "system:masters")...); got != http.StatusServiceUnavailable {
		t.Errorf("the privileged group gets %d", got)
	}
	testkit.Eventually(t, "it is not ready", func() bool { return !ready(t, s) })
	health := testkit.Must(grpc_health_v1.NewHealthClient(s.Conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{}))
	if health.GetStatus() != grpc_health_v1.HealthCheckResponse_NOT_SERVING {
		t.Errorf("gRPC health is %s", health.GetStatus())
	}
	comesToAnswer(t, unbounded, "ann", http.StatusOK)

	api.Delete(fakeapi.Bind("ann", "reader"))
	api.BlackHole(false)
	testkit.Eventually(t, "it answers again", func() bool {
		status := s.Send(readSecret("ann", "db")).Status
		if status == http.StatusOK {
			t.Fatal("it came back with the revoked binding")
		}
		return status == http.StatusForbidden
	})
	testkit.Eventually(t, "it is ready", func() bool { return ready(t, s) })
}

func TestFilesAndClusterChangeApart(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t, fakeapi.Reader("reader", "secrets"), fakeapi.Bind("ann", "reader"))
	policy := testkit.File(t, "policy.yaml", testkit.Bind("bob", "reader", ""))
	s := testkit.Start(t, flagsFor(api, "--strict", "--policy", policy)...)
	comesToAnswer(t, s, "bob", http.StatusOK)
	testkit.Write(t, policy, testkit.Bind("cy", "reader", ""))
	comesToAnswer(t, s, "bob", http.StatusForbidden)

	// Neither a broken file nor a warning under --strict holds up a revocation.
	testkit.Write(t, policy, "kind: Role")
	s.WaitForLog("reload failed")
	open := fakeapi.Bind("everyone", "paths")
	open.Subjects = []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:authenticated"}}
	paths := fakeapi.Reader("paths")
	paths.Rules = []rbacv1.PolicyRule{{Verbs: []string{"get"}, NonResourceURLs: []string{"/version", "/api/*"}}}
	api.Put(paths, open)
	s.WaitForLog("opens /api/* to system:authenticated")
	api.Delete(fakeapi.Bind("ann", "reader"))
	comesToAnswer(t, s, "ann", http.StatusForbidden)
	comesToAnswer(t, s, "cy", http.StatusOK)
	api.Delete(fakeapi.Reader("reader"))
	comesToAnswer(t, s, "cy", http.StatusForbidden)

	s.WaitForLog(`ClusterRole \"reader\" does not exist`)
	if lists, warnings := api.Requests("list clusterroles"), strings.Count(s.Stderr.String(), "opens /api/*"); lists != 1 || warnings != 1 {
		t.Errorf("%d lists and %d warnings, want one of each", lists, warnings)
	}
}

func TestAnOddObjectIsAWarningAndGrantsWhatItWouldInTheCluster(t *testing.T) {
	t.Parallel()
	reader, toRole, stray := fakeapi.Reader("reader", "secrets"), fakeapi.Bind("bob", "reader"), fakeapi.Bind("cy", "reader")
	reader.Rules = append(reader.Rules, rbacv1.PolicyRule{Verbs: []string{"get"}, Resources: []string{"*"}})
	toRole.RoleRef.Kind = "Role"
	stray.Subjects = append(stray.Subjects, rbacv1.Subject{Kind: "user", Name: "di"})
	api := fakeapi.Start(t, reader, stray, fakeapi.Bind("ann", "reader"))
	s := testkit.Start(t, flagsFor(api, "--strict")...)
	s.WaitForLog("warning: the cluster's ClusterRole reader: the rule needs apiGroups")
	s.WaitForLog(`warning: the cluster's ClusterRoleBinding cy-reader: unknown kind \"user\"`)
	comesToAnswer(t, s, "ann", http.StatusOK)

	// This one changes no engine, and is reported all the same.
	api.Put(toRole)
	s.WaitForLog("warning: the cluster's ClusterRoleBinding bob-reader: a ClusterRoleBinding can refer only to a ClusterRole")
	api.Delete(fakeapi.Bind("ann", "reader"))
	comesToAnswer(t, s, "ann", http.StatusForbidden)
	comesToAnswer(t, s, "bob", http.StatusForbidden)
	comesToAnswer(t, s, "cy", http.StatusOK)
	comesToAnswer(t, s, "di", http.StatusForbidden)
	if count := strings.Count(s.Stderr.String(), "the rule needs apiGroups"); count != 1 {
		t.Errorf("the warning was logged %d times", count)
	}

	api.Delete(stray)
	stdout, stderr, _ := testkit.Run(t, "lint", "--policy-kubeconfig", api.Kubeconfig)
	if output := stdout + stderr; !strings.Contains(output, "ClusterRoleBinding bob-reader") || strings.Contains(output, "cy-reader") || !strings.Contains(output, "0 errors") {
		t.Errorf("lint says:\n%s", output)
	}
}

func TestABrokenFileHoldsBackNothingElse(t *testing.T) {
	t.Parallel()
	api := fakeapi.Start(t, fakeapi.Reader("reader", "secrets"), fakeapi.Bind("ann", "reader"))
	policy, tokens := testkit.File(t, "policy.yaml", testkit.Bind("bob", "reader", "")), testkit.File(t, "tokens.csv", "")
	flags := []string{"--policy", policy, "--token-auth-file", tokens, "--policy-kubeconfig", api.Kubeconfig}
	s := testkit.Start(t, testkit.TrustHeaders(flags...)...)
	revision := s.Logged(comesToAnswer(t, s, "bob", http.StatusOK)).Revision
	if _, stderr, _ := testkit.Run(t, append([]string{"lint"}, testkit.TrustHeaders(flags...)...)...); !strings.Contains(stderr, "revision "+revision) {
		t.Errorf("the server is at %s, and lint says %s", revision, stderr)
	}

	testkit.Write(t, tokens, "broken")
	testkit.Write(t, policy, testkit.Bind("cy", "reader", ""))
	comesToAnswer(t, s, "bob", http.StatusForbidden)
	api.Put(fakeapi.Bind("di", "reader"))
	comesToAnswer(t, s, "di", http.StatusOK)
	api.Delete(fakeapi.Bind("ann", "reader"))
	comesToAnswer(t, s, "ann", http.StatusForbidden)
	comesToAnswer(t, s, "cy", http.StatusForbidden)
	testkit.Write(t, tokens, "")
	comesToAnswer(t, s, "cy", http.StatusOK)

	s.WaitForMetric(`reload_failing files="cluster"`, 0)
	s.WaitForMetric(`reloads_total files="cluster" result="success"`, 1)
	testkit.Write(t, api.Kubeconfig, "broken")
	s.WaitForMetric(`reload_failing files="cluster"`, 1)
}

func TestTheGraphIsFollowedWhileNodeIsInTheChain(t *testing.T) {
	t.Parallel()
	const (
		withoutNode = "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthorizationConfiguration\nauthorizers:\n- {type: RBAC, name: rbac}\n"
		withNode    = withoutNode + "- {type: Node, name: node}\n"
		filePod     = "{apiVersion: v1, kind: Pod, metadata: {name: f, namespace: dev}, spec: {nodeName: %s, imagePullSecrets: [{name: db}]}}"
	)
	api := fakeapi.Start(t, fakeapi.Pod("web", "n1", "db"))
	config, policy := testkit.File(t, "config.yaml", withoutNode), testkit.File(t, "pod.yaml", fmt.Sprintf(filePod, "f1"))
	s := testkit.Start(t, flagsFor(api, "--authorization-config", config, "--policy", policy)...)
	if lists := api.Requests("list pods"); lists != 0 {
		t.Errorf("%d lists of pods without Node", lists)
	}
	testkit.Write(t, config, withNode)
	first := s.Logged(comesToAnswer(t, s, "system:node:n1", http.StatusOK))
	comesToAnswer(t, s, "system:node:f1", http.StatusOK)

	// The revision comes back with the content, and a status is no content.
	running := fakeapi.Pod("web", "n1", "db")
	running.Status.Phase = corev1.PodRunning
	api.Put(fakeapi.Pod("web", "n1", "other"))
	between := s.Logged(comesToAnswer(t, s, "system:node:n1", http.StatusForbidden))
	api.Put(running)
	if again := s.Logged(comesToAnswer(t, s, "system:node:n1", http.StatusOK)); again.Revision != first.Revision || between.Revision == first.Revision {
		t.Errorf("the revisions are %s, %s and %s", first.Revision, between.Revision, again.Revision)
	}

	testkit.Write(t, policy, fmt.Sprintf(filePod, "f2"))
	comesToAnswer(t, s, "system:node:f1", http.StatusForbidden)
	testkit.Write(t, config, withoutNode)
	comesToAnswer(t, s, "system:node:n1", http.StatusForbidden)
	api.Put(fakeapi.Pod("web", "n2", "db"))
	testkit.Write(t, config, withNode)
	comesToAnswer(t, s, "system:node:n2", http.StatusOK)
	for user, want := range map[string]int{"system:node:n1": http.StatusForbidden, "system:node:f2": http.StatusOK} {
		if got := s.Send(readSecret(user, "db")).Status; got != want {
			t.Errorf("%s: got %d, want %d", user, got, want)
		}
	}
}

func TestBadCredentialsStopTheStart(t *testing.T) {
	t.Parallel()
	_, stderr, code := testkit.Run(t, "serve", "--grpc-addr=", "--admin-addr=", "--policy-kubeconfig", testkit.File(t, "kubeconfig", "hello"))
	if code != 2 || !strings.Contains(stderr, "not a kubeconfig") {
		t.Errorf("exit code %d: %s", code, stderr)
	}
}

func TestStockBindingsOpenOnlyDiscoveryToACheck(t *testing.T) {
	t.Parallel()
	role := func(name string, paths ...string) *rbacv1.ClusterRole {
		r := fakeapi.Reader(name)
		r.Rules = []rbacv1.PolicyRule{{Verbs: []string{"get"}, NonResourceURLs: paths}}
		return r
	}
	stock := func(user, role string) *rbacv1.ClusterRoleBinding {
		b := fakeapi.Bind(user, role)
		b.Labels = map[string]string{"kubernetes.io/bootstrapping": "rbac-defaults"}
		return b
	}
	api := fakeapi.Start(t, role("discovery", "/api", "/api/*", "/apis/*", "/openapi/*", "/healthz/*"), role("all", "*"),
		stock("ann", "discovery"), stock("admin", "all"), fakeapi.Bind("chosen", "discovery"))
	s := testkit.Start(t, flagsFor(api, "--review-addr=127.0.0.1:0")...)
	for path, isOpen := range map[string]bool{
		"/api": true, "/api/v1": true, "/apis/apps": true, "/apis/shop.example.com/v2beta1/": true, "/openapi/v2": true, "/openapi/v3/apis/apps/v1": true, "/healthz/a": true,
		"/api/orders": false, "/apis/orders": false, "/apis/apps/orders": false, "/openapi/private.json": false, "/openapi/v3/apis/apps/v1/x": false,
	} {
		for user, want := range map[string]bool{"ann": isOpen, "admin": true, "chosen": true} {
			if got := s.Status(http.MethodGet, path, testkit.As(user)...); (got == http.StatusOK) != want {
				t.Errorf("%s got %d for %s", user, got, path)
			}
		}
	}

	question := `{"spec": {"nonResourceAttributes": {"verb": "get", "path": "/api/orders"}}}`
	request := testkit.Must(http.NewRequest(http.MethodPost, "http://"+s.Address("--review-addr")+"/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", strings.NewReader(question)))
	request.Header.Set("X-Remote-User", "ann")
	response := testkit.Must(http.DefaultClient.Do(request)) //nolint:bodyclose // The next line does.
	defer response.Body.Close()                              //nolint:errcheck // Nothing was written.
	if answer := string(testkit.Must(io.ReadAll(response.Body))); !strings.Contains(answer, `"allowed":true`) {
		t.Errorf("a review is not answered as the cluster would: %s", answer)
	}
}
