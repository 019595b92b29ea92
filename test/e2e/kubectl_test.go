//go:build e2e

package e2e_test

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestE2EKubectlAuth(t *testing.T) {
	us := startReviewer(t, "--policy", testkit.File(t, "policy.yaml",
		testkit.Bind("ann", "view", "dev")+testkit.Bind("ann", "shop", "")+testkit.ClusterRole("shop",
			`{apiGroups: [shop.example.com], resources: [orders], verbs: [create]}, {nonResourceURLs: [/metrics], verbs: [get]}`)))
	for _, c := range []struct {
		token, command string
		exitCode       int
		prints         []string
	}{
		{"ann-token", "auth can-i list deploy -n dev", 0, []string{"yes"}},
		{"ann-token", "auth can-i list deploy -n prod", 1, []string{"no"}},
		{"ann-token", "auth can-i get pods/web --subresource=log -n dev", 0, []string{"yes"}},
		{"ann-token", "auth can-i get secrets -n dev", 1, []string{"no"}},
		{"ann-token", "auth can-i create orders", 0, []string{"yes"}},
		{"ann-token", "auth can-i get /metrics", 0, []string{"yes"}},
		{"bob-token", "auth can-i get /metrics", 1, []string{"no"}},
		{"root-token", "auth can-i list pods -n dev --as ann", 0, []string{"yes"}},
		{"root-token", "auth can-i list pods -n dev --as bob", 1, []string{"no"}},
		{"ann-token", "auth can-i --list -n dev", 0, []string{"orders.shop.example.com [] [] [create]", "deployments.apps [] [] [get list watch]", "[/metrics] [] [get]"}},
		{"ann-token", "auth whoami", 0, []string{"Username ann", "UID 1", "Groups [dev oncall system:authenticated]"}},
	} {
		stdout, stderr, code := us.as(c.token).Kubectl(strings.Fields(c.command)...)
		printed := strings.Join(strings.Fields(stdout), " ")
		for _, want := range c.prints {
			if code != c.exitCode || !strings.Contains(printed, want) || stderr != "" {
				t.Errorf("kubectl %s: want %q and exit code %d, got %d:\n%s%s", c.command, want, c.exitCode, code, stdout, stderr)
			}
		}
	}
	if _, stderr, code := us.as("no-such-token").Kubectl("auth", "whoami"); code == 0 || !strings.Contains(stderr, "Unauthorized") {
		t.Errorf("with a bad token, whoami exited with %d: %s", code, stderr)
	}
}
