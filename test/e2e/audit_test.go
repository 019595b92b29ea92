//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/replay"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/unused"
)

// everyStage is an audit policy that leaves nothing out, and has the bodies of ConfigMaps and reviews.
const everyStage = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- {level: RequestResponse, resources: [{group: "", resources: [configmaps]}]}
- {level: Request, resources: [{group: authorization.k8s.io}]}
- {level: Metadata}
`

func auditedRBAC() string {
	manifests := "---\n{apiVersion: v1, kind: Namespace, metadata: {name: prod, labels: {pod-security.kubernetes.io/enforce: restricted}}}\n"
	for _, g := range []struct{ user, role, namespace, rules string }{
		{"ann", "pods", "prod", `{apiGroups: [""], resources: [pods], verbs: [list, watch, create]}, {apiGroups: [""], resources: [namespaces], verbs: [get]}`},
		{"ann", "maps", "prod", `{apiGroups: [""], resources: [configmaps], verbs: [list, patch]}`},
		{"ann", "makes-maps", "prod", `{apiGroups: [""], resources: [configmaps], verbs: [create]}`},
		{"ann", "one-secret", "prod", `{apiGroups: [""], resources: [secrets], resourceNames: [db], verbs: [list, create]}`},
		{"ann", "node-metrics", "", `{apiGroups: [""], resources: [nodes/metrics], verbs: [get]}`},
		{"ann", "idle", "", `{apiGroups: [""], resources: [nodes], verbs: [delete]}`},
		{"bob", "acts-as-ann", "", `{apiGroups: [""], resources: [users], resourceNames: [ann], verbs: [impersonate]}`},
		{"bob", "writes-roles", "prod", `{apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [create]}`},
		{"bob", "hands-on", "prod", `{apiGroups: [""], resources: [services], verbs: [get]}`},
		{"apiserver", "reviews", "", `{apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}`},
	} {
		manifests += testkit.ClusterRole(g.role, g.rules) + testkit.Bind(g.user, g.role, g.namespace)
	}
	return manifests
}

// sendAuditedTraffic makes the requests whose events are easy to misread. Objects get the name given, so it can run twice.
func sendAuditedTraffic(t *testing.T, cluster *kube.Cluster, name string) {
	const prod = "/api/v1/namespaces/prod"
	large := fmt.Sprintf(`{"metadata":{"name":%q},"data":{"a":%q}}`, name, strings.Repeat(`}"`, 200<<10))
	for _, r := range []struct {
		user, method, target, body, header string
		status                             int
	}{
		{"ann", "GET", "/version", "", "", 200},
		{"ann", "GET", prod, "", "", 200},
		{"ann", "GET", prod + "/pods?labelSelector=app%3Dweb", "", "", 200},
		{"ann", "GET", prod + "/pods?watch=true&timeoutSeconds=1", "", "", 200},
		{"ann", "GET", "/api/v1/pods", "", "", 403},
		// Admission refuses this one, after RBAC has allowed it.
		{"ann", "POST", prod + "/pods", `{"metadata":{"name":"root"},"spec":{"containers":[{"name":"c","image":"i"}]}}`, "", 403},
		{"ann", "GET", prod + "/secrets?fieldSelector=metadata.name%3Ddb", "", "", 200},
		{"ann", "POST", prod + "/secrets", `{"metadata":{"name":"db"}}`, "", 403},
		{"ann", "POST", prod + "/configmaps", large, "", 201},
		{"ann", "GET", prod + "/configmaps", "", "", 200},
		{"bob", "GET", prod + "/pods", "", "Impersonate-User: ann", 200},
		{"bob", "GET", prod + "/pods", "", "Impersonate-User: root", 403},
		// The cluster lets bob grant only what he holds himself.
		{"bob", "POST", rbacAPI + "/namespaces/prod/roles", `{"metadata":{"name":"system:` + name + `"},"rules":[{"apiGroups":[""],"resources":["services"],"verbs":["get"]}]}`, "", 201},
		{"apiserver", "POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", `{"spec":{"user":"ann","resourceAttributes":{"verb":"get","resource":"nodes","subresource":"metrics"}}}`, "", 201},
		{"nobody", "GET", prod + "/pods", "", "", 401},
	} {
		headers := slices.DeleteFunc([]string{r.header}, func(h string) bool { return h == "" })
		if status, body, err := cluster.As(r.user+"-token").Send(r.method, r.target, []byte(r.body), headers...); status != r.status {
			t.Fatalf("%s %s as %s: %d %.300s %v", r.method, r.target, r.user, status, body, err)
		}
	}
	cluster.As("ann-token").MustKubectl("apply", "--server-side", "--validate=false", "--filename",
		testkit.File(t, "map.yaml", "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: applied-"+name+", namespace: prod}}"))
}

func reportOf[Report any](t *testing.T, wantCode int, args ...string) (report Report) {
	t.Helper()
	stdout, stderr, code := testkit.Run(t, append(args, "--output=json", "--authorization-mode=Node,RBAC")...)
	if code != wantCode || stderr != "" {
		t.Fatalf("%s exited with %d: %s%s", args[0], code, stderr, stdout)
	}
	testkit.Check(t, json.Unmarshal([]byte(stdout), &report))
	return report
}

func TestE2EAClustersAuditLogIsReadAsItsAuthorizerDecided(t *testing.T) {
	live := filepath.Join(t.TempDir(), "live")
	cluster := kube.Start(t, "--token-auth-file="+testkit.File(t, "tokens.csv", tokens),
		"--audit-log-path="+live, "--audit-policy-file="+testkit.File(t, "audit.yaml", everyStage))
	cluster.Apply(auditedRBAC())
	inForce := func(user, verdict string, question ...string) {
		testkit.Eventually(t, "RBAC is in force", func() bool {
			answer, _, _ := cluster.Kubectl(append([]string{"auth", "can-i", "--as", user}, question...)...)
			return strings.TrimSpace(answer) == verdict
		})
	}
	inForce("apiserver", "yes", "create", "subjectaccessreviews")
	inForce("bob", "yes", "get", "services", "-n", "prod")
	sendAuditedTraffic(t, cluster, "first")
	cluster.Send(http.MethodGet, "/end-of-traffic", nil) //nolint:errcheck // Only its event matters.
	var text string
	testkit.Eventually(t, "the log has all the traffic", func() bool {
		text = string(testkit.Must(os.ReadFile(live)))
		return strings.Count(text, "/end-of-traffic") >= 2 && strings.HasSuffix(text, "\n")
	})
	// The set-up's own questions, asked as others, would count as their traffic.
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
		return strings.Contains(line, `"user":{"username":"admin"`) && strings.Contains(line, `"impersonatedUser"`)
	})
	log, policy := testkit.File(t, "audit.log", strings.Join(lines, "")), "--policy-kubeconfig="+cluster.Kubeconfig

	requests := map[string]bool{}
	for _, line := range lines {
		var event struct{ AuditID, Stage string }
		if testkit.Check(t, json.Unmarshal([]byte(line), &event)); event.Stage != "RequestReceived" {
			requests[event.AuditID] = true
		}
	}
	same := reportOf[replay.Report](t, 0, "replay", log, policy)
	if t.Logf("%d lines: %+v", len(lines), same); same.Skipped != 2 || same.Replayed != len(requests)-2 || same.UnreadableLines > 0 {
		t.Errorf("of %d requests, only the bad token and the refused impersonation should be skipped: %+v", len(requests), same)
	}

	unused := reportOf[unused.Report](t, 1, "unused", log, policy)
	var idle []string
	for _, access := range slices.Concat(unused.Unused, unused.UnusedSubjects) {
		idle = append(idle, access.Source.Object)
	}
	for _, role := range unused.UnusedRules {
		idle = append(idle, role.Source.Object)
	}
	if diff := cmp.Diff([]string{"ClusterRoleBinding ann-idle", "ClusterRole idle", "Role prod/system:first"}, idle); diff != "" || unused.UnreadReviews > 0 {
		t.Errorf("%+v\n%s", unused, diff)
	}
	runTheGuideOnACluster(t, cluster, log)

	// The cluster itself confirms that what is unused can go.
	cluster.MustKubectl("delete", "clusterrolebinding/ann-idle", "clusterrole/idle")
	inForce("ann", "no", "delete", "nodes")
	sendAuditedTraffic(t, cluster, "second")

	cluster.MustKubectl("delete", "rolebinding", "ann-pods", "-n", "prod")
	var changes []string
	for _, c := range reportOf[replay.Report](t, 1, "replay", log, policy).Changes {
		changes = append(changes, fmt.Sprintf("%d by %s, now %t: %s", c.Count, c.User, c.NowAllowed, c.Question))
	}
	if diff := cmp.Diff([]string{
		"1 by ann, now false: create pods in namespace prod",
		`1 by ann, now false: get namespaces "prod" in namespace prod`,
		"2 by ann, now false: list pods in namespace prod",
		"1 by ann, now false: watch pods in namespace prod",
	}, changes); diff != "" {
		t.Error(diff)
	}
}

// runTheGuideOnACluster runs the blocks that the acceptance tests cannot, for want of a cluster.
func runTheGuideOnACluster(t *testing.T, cluster *kube.Cluster, log string) {
	guide := string(testkit.Must(os.ReadFile("../../docs/guides/access-review.md")))
	script, program := `kube-extauthz() { "$PROGRAM" "$@"; }`+"\n", testkit.Command(t)
	for _, block := range regexp.MustCompile("(?s)```bash\n(.*?)```").FindAllStringSubmatch(guide, -1) {
		script += block[1]
	}
	cmd := exec.CommandContext(t.Context(), "bash", "-e", "-c", script)
	cmd.Dir = filepath.Dir(log)
	cmd.Env = append(program.Env, "PROGRAM="+program.Path, "PATH="+os.Getenv("PATH"), "KUBECONFIG="+cluster.Kubeconfig, "HOME="+cmd.Dir)
	output, err := cmd.CombinedOutput()
	for _, want := range []string{"system:masters", "ann-pods", "ClusterRoleBinding ann-idle\n    gives", "0 now allowed, 0 now refused"} {
		if err != nil || !strings.Contains(string(output), want) {
			t.Fatalf("%v; expected %q in:\n%s", err, want, output)
		}
	}
}
