//go:build e2e

package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

const createReviews = `{apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}`

func TestE2EAPIServerAsksUs(t *testing.T) {
	for _, version := range []string{"v1", "v1beta1"} {
		t.Run(version, func(t *testing.T) {
			base := testkit.ClusterRole("reviewer", createReviews) + testkit.Bind("apiserver", "reviewer", "") +
				testkit.ClusterRole("discovery", `{nonResourceURLs: [/api, /api/*, /apis, /apis/*], verbs: [get]}`) +
				testkit.Bind("ann", "discovery", "")
			// A group, because the two versions send groups under different keys.
			bindDev := func(role string) string {
				return strings.Replace(testkit.Bind("dev", role, "default"), "kind: User", "kind: Group", 1)
			}
			policy := testkit.File(t, "policy.yaml", base+bindDev("view"))
			us := startReviewer(t, "--policy", policy)
			webhook := kube.Kubeconfig(us.url+"/apis/authorization.k8s.io/"+version+"/subjectaccessreviews", us.ca, "apiserver-token")
			ann := kube.Start(t, "--token-auth-file="+testkit.File(t, "tokens.csv", tokens), "--authorization-mode=Webhook",
				"--authorization-webhook-config-file="+testkit.File(t, "kubeconfig", webhook), "--authorization-webhook-version="+version,
				"--authorization-webhook-cache-authorized-ttl=1ms", "--authorization-webhook-cache-unauthorized-ttl=1ms").As("ann-token")

			may := func(args ...string) bool {
				_, stderr, code := ann.Kubectl(args...)
				if code != 0 && !strings.Contains(stderr, `forbidden: User "ann" cannot`) {
					t.Fatalf("kubectl %v: %s", args, stderr)
				}
				return code == 0
			}
			if !may("get", "pods") || may("get", "secrets") || may("get", "pods", "--namespace=kube-system") {
				t.Fatal("ann should read just the pods of default")
			}
			testkit.Write(t, policy, base+bindDev("edit"))
			soon(t, "the edit grants", func() bool { return may("get", "secrets") })
			testkit.Write(t, policy, base)
			soon(t, "the edit revokes", func() bool { return !may("get", "pods") })
		})
	}
}

func TestE2EWeAskAPIServer(t *testing.T) {
	cluster := kube.Start(t, "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))
	cluster.Apply(testkit.Bind("apiserver", "system:auth-delegator", "") +
		testkit.ClusterRole("pod-reader", `{apiGroups: [""], resources: [pods], verbs: [get]}`) + testkit.Bind("ann", "pod-reader", "default"))
	webhook := kube.Kubeconfig(cluster.URL+"/apis/authorization.k8s.io/v1/subjectaccessreviews", cluster.CA, "apiserver-token")
	us := testkit.Start(t, testkit.TrustHeaders("--authorization-mode=Webhook", "--authorization-webhook-version=v1",
		"--authorization-webhook-config-file="+testkit.File(t, "kubeconfig", webhook),
		"--authorization-webhook-cache-unauthorized-ttl=0s")...)

	const pod = "/api/v1/namespaces/default/pods/web"
	var allowed testkit.Answer
	soon(t, "the cluster's binding allows", func() bool {
		allowed = us.Send(testkit.Request(http.MethodGet, pod, testkit.As("ann")...))
		return allowed.Status == http.StatusOK
	})
	want := `RBAC: allowed by RoleBinding "ann-pod-reader/default" of ClusterRole "pod-reader" to User "ann"`
	if line := us.Logged(allowed); line.Reason != want {
		t.Errorf("the reason is %q, want %q", line.Reason, want)
	}
	expect := func(want int, target string, headers ...string) {
		t.Helper()
		if got := us.Status(http.MethodGet, target, headers...); got != want {
			t.Errorf("%s with %v: got %d, want %d", target, headers, got, want)
		}
	}
	expect(http.StatusForbidden, pod, testkit.As("bob")...)
	// The Node authorizer tells these two apart by the selector alone.
	kubelet := testkit.As("system:node:n1", "system:nodes")
	expect(http.StatusOK, "/api/v1/pods?fieldSelector=spec.nodeName%3Dn1", kubelet...)
	expect(http.StatusForbidden, "/api/v1/pods?fieldSelector=spec.nodeName%3Dn2", kubelet...)

	cluster.KillAPIServer()
	expect(http.StatusOK, pod, testkit.As("ann")...)
	expect(http.StatusServiceUnavailable, pod, testkit.As("bob")...)
}
