package acceptance_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube/fakeapi"
)

// startTeams serves the teams pay and search, with files given by their paths in the teams' directory.
func startTeams(t *testing.T, files map[string]string, flags ...string) (server *testkit.Server, dir string) {
	dir = t.TempDir()
	for name, text := range files {
		testkit.Write(t, filepath.Join(dir, name), text)
	}
	const spec = "namespaces: [%[1]s], hosts: [%[1]s.example.com], allowRoutes: [public], proxyRoutesByHost: true"
	policy := testkit.File(t, "teams.yaml", testkit.Team("pay", fmt.Sprintf(spec, "pay"))+testkit.Team("search", fmt.Sprintf(spec, "search")))
	return testkit.Start(t, testkit.TrustHeaders(append(flags, "--policy", policy, "--teams", dir)...)...), dir
}

func TestMetricsOfTeams(t *testing.T) {
	t.Parallel()
	const broken = "kind: [Role"
	server, dir := startTeams(t, map[string]string{"pay/ann.yaml": testkit.Bind("ann", "view", "pay"), "search/a.yaml": broken, "serch/a.yaml": broken})
	expectMetrics(t, server, map[string]float64{
		`team_errors team="pay"`: 0, `team_errors team="search"`: 1, `team_errors team="serch"`: 1, `team_errors team=""`: 0,
		`team_closed team="search"`: 1, "team_closed": 1, "team_held": 0,
	})

	testkit.Write(t, filepath.Join(dir, "pay/more.yaml"), testkit.Bind("ann", "view", "search")+testkit.Bind("ann", "view", "kube-system"))
	server.WaitForMetric(`team_held team="pay"`, 1)
	testkit.Write(t, filepath.Join(dir, "search/a.yaml"), testkit.Bind("bob", "view", "search"))
	server.WaitForMetric("team_closed", 0)
	expectMetrics(t, server, map[string]float64{
		`team_errors team="pay"`: 2, `team_errors team="search"`: 0, "team_held": 1,
		"reload_failing": 0, `reloads_total result="failure"`: 0, "policy_warnings": 0, "ready": 1,
	})
}

func TestOneTeamsRoutesDoNotUseUpAnothersLabels(t *testing.T) {
	t.Parallel()
	routeMap := func(team string, count int) string {
		var text strings.Builder
		text.WriteString(routeMapHead)
		for i := range count {
			fmt.Fprintf(&text, "- {name: r%d, match: {hosts: [%s.example.com], path: /%[1]d}, public: true}\n", i, team)
		}
		return text.String()
	}
	server, _ := startTeams(t, map[string]string{"pay/routes.yaml": routeMap("pay", 1001), "search/routes.yaml": routeMap("search", 1)})
	for _, place := range []string{"pay 99", "pay 100", "search 0"} {
		team, path, _ := strings.Cut(place, " ")
		request := testkit.Request("GET", "/"+path)
		request.Attributes.Request.Http.Host = team + ".example.com"
		server.Send(request)
	}
	expectMetrics(t, server, map[string]float64{
		`decisions_total route="pay/r99"`: 1, `decisions_total route="(other)"`: 1, `decisions_total route="search/r0"`: 1, `decisions_total result="allowed"`: 3,
	})
}

func TestMetricsOfAClustersObjects(t *testing.T) {
	t.Parallel()
	const grant = "spec: {subjects: [{kind: User, name: ann}], roleRef: {kind: ClusterRole, name: view}}"
	cluster := fakeapi.Start(t, fakeapi.Own("Team", "", "pay", "spec: {namespaces: [pay]}"), fakeapi.Own("Team", "", "search", "spec: {namespaces: [search]}"),
		fakeapi.Own("Grant", "pay", "without-max-role", grant), fakeapi.Own("Grant", "nobodys", "unowned", grant),
		fakeapi.Own("DenyRule", "search", "without-rules", "spec: {subjects: [{kind: User, name: ann}]}"))
	expectMetrics(t, testkit.Start(t, "--policy-kubeconfig", cluster.Kubeconfig, "--policy-crds"), map[string]float64{
		`team_errors team="pay"`: 1, `team_errors team="search"`: 1, `team_errors team=""`: 1,
		`team_closed team="search"`: 1, "team_closed": 1, "team_held": 0, "reload_failing": 0,
	})
}
