package acceptance_test

import (
	"encoding/json"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

type replayCounts struct{ Replayed, Skipped, NowAllowed, NowRefused int }

func replayOf(t *testing.T, args ...string) (counts replayCounts) {
	t.Helper()
	stdout, stderr, _ := testkit.Run(t, append([]string{"replay", "-o", "json"}, args...)...)
	if err := json.Unmarshal([]byte(stdout), &counts); err != nil {
		t.Fatalf("%v: %s", err, stderr)
	}
	return counts
}

// The one line that is skipped is a subscriptions/listen, of which that release did not log whether it named tasks.
func TestTheFirstReleasesLogOfRoutesReplays(t *testing.T) {
	t.Parallel()
	const dir = "testdata/first-release-routes/"
	got := replayOf(t, dir+"decisions.jsonl", "--routes", dir+"routes.yaml", "--authorization-mode=AlwaysAllow")
	if want := (replayCounts{Replayed: 6, Skipped: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheServerAndTheToolsCheckAnOverriddenMethod(t *testing.T) {
	t.Parallel()
	const pod = "/api/v1/namespaces/a/pods/p"
	policy := testkit.File(t, "rbac.yaml", testkit.ClusterRole("maker", `{apiGroups: [""], resources: [pods], verbs: [create, get]}`)+testkit.Bind("u", "maker", "a"))
	for name, flags := range map[string][]string{
		"no route map": {"--policy", policy},
		"a route map":  {"--policy", policy, "--routes=preset:kubernetes"},
	} {
		t.Run(name, func(t *testing.T) {
			server := testkit.Start(t, testkit.TrustHeaders(flags...)...)
			expect(t, server, "200 u POST "+pod, "200 u POST "+pod+"?_method=GET", "403 u POST "+pod+"?_method=DELETE", "403 u GET "+pod+" | x-http-method-override: DELETE")
			server.Stop()
			if got, want := replayOf(t, append(flags, testkit.File(t, "log.jsonl", server.Stdout.String()))...), (replayCounts{Replayed: 8}); got != want {
				t.Errorf("replay: got %+v, want %+v", got, want)
			}
			tests := testkit.File(t, "tests.yaml", "apiVersion: kube-extauthz.github.io/v1\nkind: PolicyTest\ntests:\n"+
				"- {as: u, request: POST "+pod+", expect: allow}\n- {as: u, request: 'POST "+pod+"?_method=DELETE', expect: 403}\n")
			if stdout, stderr, code := testkit.Run(t, append([]string{"test", tests}, flags...)...); code != 0 {
				t.Errorf("test: %s%s", stdout, stderr)
			}
		})
	}
}
