//go:build e2e

package e2e_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

func TestE2EAClusterAcceptsAndHonoursSuggestedRoles(t *testing.T) {
	seen := []struct{ user, method, target, granted, refused string }{
		{"ann@example.com", "GET", "/api/v1/namespaces/default/pods", "list pods -n default", "list pods -n kube-public"},
		{"https://issuer.example/#Bob 100%", "DELETE", "/apis/apps/v1/namespaces/default/deployments/web", "delete deployments/web -n default", "delete deployments/db -n default"},
		{"system:serviceaccount:default:job", "GET", "/api/v1/nodes/true", "get nodes/true", "list nodes"},
		{"123", "GET", "/metrics", "get /metrics", "get /logs"},
		{strings.Repeat("long", 100), "GET", "/api/v1/namespaces/default/pods/no/log", "get pods/no --subresource=log -n default", "get pods/no -n default"},
	}
	log := filepath.Join(t.TempDir(), "decisions.jsonl")
	server := testkit.Start(t, testkit.TrustHeaders("--dry-run", "--decision-log="+log,
		"--policy="+testkit.File(t, "policy.yaml", testkit.ClusterRole("unused", "")))...)
	for _, request := range seen {
		if status := server.Status(request.method, request.target, testkit.As(request.user)...); status != http.StatusOK {
			t.Fatalf("%+v got %d in a dry run", request, status)
		}
	}
	server.Stop()
	suggested, stderr, exitCode := testkit.Run(t, "suggest", log)
	if exitCode != 0 {
		t.Fatal(stderr)
	}

	cluster := kube.Start(t)
	cluster.Apply(suggested)
	for _, request := range seen {
		can := func(question string) bool {
			answer, _, _ := cluster.Kubectl(append([]string{"auth", "can-i", "--as", request.user}, strings.Fields(question)...)...)
			return strings.TrimSpace(answer) == "yes"
		}
		testkit.Eventually(t, request.user+" can "+request.granted, func() bool { return can(request.granted) })
		if can(request.refused) {
			t.Errorf("%s can %s, by:\n%s", request.user, request.refused, suggested)
		}
	}
}
