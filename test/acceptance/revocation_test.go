package acceptance_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const policyFailing = `reload_failing files="policy"`

func TestABrokenManifestHoldsBackNoRevocation(t *testing.T) {
	t.Parallel()
	policy, tokens := testkit.File(t, "rbac.yaml", testkit.Bind("ann", "view", "")), testkit.File(t, "tokens.csv", "a,ann,1\n")
	server := testkit.Start(t, "--policy", policy, "--token-auth-file", tokens)
	loaded := server.Metric(`reload_last_success_timestamp_seconds files="policy"`)
	testkit.Write(t, policy, "kind: Role")
	server.WaitForMetric(policyFailing, 1)
	testkit.Write(t, tokens, "")
	waitForStatus(t, server, http.StatusUnauthorized, testkit.Bearer("a"))
	server.WaitForMetric(`reloads_total files="policy" result="failure"`, 2)
	if server.Metric(policyFailing) != 1 || server.Metric(`reload_last_success_timestamp_seconds files="policy"`) != loaded {
		t.Error("the revocation passes for a good reload")
	}
}

func TestAReloadThatRemovesADenyRuleSaysSo(t *testing.T) {
	t.Parallel()
	file := testkit.File(t, "deny.yaml", "{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: no-pods}, "+
		"spec: {subjects: [{kind: User, name: u}], rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]}}")
	server := testkit.Start(t, "--policy", filepath.Dir(file))
	testkit.Check(t, os.Remove(file))
	server.WaitForLog("this reload removed the deny rule no-pods")
}

// shipVersion does as git-sync does. Each version has its own user, resource and
// routes, so the token "steady" is refused by any mix of two.
func shipVersion(t *testing.T, root string, n int) {
	version, name := filepath.Join(".worktrees", fmt.Sprint(n)), fmt.Sprint("v", n)
	write := func(file, text string) { testkit.Write(t, filepath.Join(root, version, file), text) }
	write("policy/roles.yaml", testkit.ClusterRole(name, "{apiGroups: [shop], resources: ["+name+"], verbs: [get]}"))
	write("policy/bindings.yaml", testkit.Bind(name, name, ""))
	write("tokens.csv", "steady,"+name+",1\n")
	write("routes.yaml", "{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [{name: all, match: {path: /}, require: [{verb: get, apiGroup: shop, resource: "+name+"}]}]}")
	testkit.Check(t, os.Symlink(version, filepath.Join(root, "tmp-link")))
	testkit.Check(t, os.Rename(filepath.Join(root, "tmp-link"), filepath.Join(root, "current")))
	testkit.Check(t, os.RemoveAll(filepath.Join(root, ".worktrees", fmt.Sprint(n-1))))
}

func TestASwappedLinkGivesEachReplicaTheRevisionThatLintPrints(t *testing.T) {
	t.Parallel()
	flags := func(dir string) []string {
		return []string{"--policy", dir + "/policy", "--routes", dir + "/routes.yaml", "--token-auth-file", dir + "/tokens.csv", "--whole-bodies", "--anonymous-auth=false"}
	}
	root := t.TempDir()
	shipVersion(t, root, 0)
	replicas := []*testkit.Server{testkit.Start(t, flags(root+"/current")...), testkit.Start(t, append(flags(root+"/current"), "--poll-only")...)}
	for n := 1; n <= 5; n++ {
		// CI has a checkout of its own.
		checkout := t.TempDir()
		shipVersion(t, checkout, n)
		stdout, stderr, code := testkit.Run(t, append([]string{"lint", "-o", "json"}, flags(checkout+"/current")...)...)
		var linted struct{ Revision string }
		if err := json.Unmarshal([]byte(stdout), &linted); err != nil || code != 0 || !strings.Contains(stderr, "revision "+linted.Revision+",") {
			t.Fatalf("lint exited with %d: %s%s", code, stdout, stderr)
		}
		shipVersion(t, root, n)
		for _, replica := range replicas {
			testkit.Eventually(t, "the replica reports "+linted.Revision, func() bool {
				if status := replica.Status("GET", "/", testkit.Bearer("steady")); status != http.StatusOK {
					t.Fatalf("got %d during swap %d", status, n)
				}
				_, series := replica.Scrape().Sum(fmt.Sprintf("policy_info revision=%q", linted.Revision))
				return series == 1
			})
		}
	}
}
