//go:build e2e

package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

// teamTokens are known to both the cluster and the gateways. ann may write policy in payments, and nowhere else.
const teamTokens = "ann-token,ann,1\nbob-token,bob,2\nsam-token,sam,3\n"

// sharedGateway is a cluster with the chart in it, and two Envoys: one asks the chart's server, and one has the module.
type sharedGateway struct {
	t        *testing.T
	cluster  *kube.Cluster
	ann      *kube.Client
	gateways []*gateway
	// following are the flags that read the cluster as the chart's ServiceAccount.
	following []string
}

func TestEnvoyChartLetsATeamChangeOnlyItsOwnAccess(t *testing.T) {
	g := startSharedGateway(t)
	g.cluster.Apply(ordersRoute("search", "search.example.com", checkedIn("search")) + readerGrant("search", "sam", ""))
	g.ann.MustKubectl(g.applying(ordersRoute("payments", "pay.example.com", checkedIn("payments")))...)
	g.comesTo("a Grant and a RouteMap of search apply", http.StatusOK, "sam", "search.example.com")
	g.expect(http.StatusForbidden, "bob", "pay.example.com")

	g.ann.MustKubectl(g.applying(readerGrant("payments", "bob", ""))...)
	g.comesTo("kubectl apply of a Grant grants", http.StatusOK, "bob", "pay.example.com")
	g.expect(http.StatusForbidden, "bob", "search.example.com")
	// The team's routes are for this host too, but Envoy sends it to a virtual host without the mark.
	g.expect(http.StatusForbidden, "bob", "pay.example.com:81")
	g.canI("yes", "list orders.shop.example.com --as bob -n payments")
	g.canI("no", "list orders.shop.example.com --as bob -n search")
	g.ann.MustKubectl("delete", "grant", "bob", "--namespace=payments")
	g.comesTo("kubectl delete revokes", http.StatusForbidden, "bob", "pay.example.com")

	g.grantExpires()
	g.ann.MustKubectl(g.applying(readerGrant("payments", "bob", ""))...)
	g.comesTo("an edit renews the Grant", http.StatusOK, "bob", "pay.example.com")
	g.kubernetesRefusesToReachFurther()
	g.serverRefusesToReachFurther()

	g.ann.MustKubectl(g.applying(denyEveryone("payments", ""))...)
	g.comesTo("the team's own DenyRule applies", http.StatusForbidden, "bob", "pay.example.com")
	g.expect(http.StatusOK, "sam", "search.example.com")
}

func startSharedGateway(t *testing.T) *sharedGateway {
	tokens := testkit.File(t, "tokens.csv", teamTokens)
	cluster := kube.Start(t, "--token-auth-file="+tokens)
	values := "--set=cluster.enabled=true,cluster.crds=true,tokens.secret=tokens"
	installChart(t, cluster, "authz", values, "--skip-crds")
	g := &sharedGateway{t: t, cluster: cluster, ann: cluster.As("ann-token")}
	flags := []string{"--policy-crds", "--authorization-mode=RBAC"}
	early := testkit.Launch(t, append(flags, chartsKubeconfig(t, cluster))...)
	early.WaitForLog("the cluster has no such CRD")
	if _, _, code := testkit.Run(t, "healthcheck", "--admin-addr", early.AdminAddress); code == 0 {
		t.Error("the server is ready without the CRDs")
	}
	printedBy(t, helm(t, "uninstall", release, "--kubeconfig", cluster.Kubeconfig, "--namespace=authz"))
	early.Stop()

	manifests := installChart(t, cluster, "authz", values)
	kubeconfig := chartsKubeconfig(t, cluster)
	g.following = append(flags, kubeconfig)
	cluster.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: payments}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: search}}\n---\n" +
		string(testkit.Must(os.ReadFile("testdata/chart/platform.yaml"))))
	if args := renderedPod(t, manifests).Containers[0].Args; !slices.Contains(args, "--policy-in-cluster") {
		t.Fatalf("the chart's server does not follow its cluster: %v", args)
	}
	// Only a pod has the files that this flag reads.
	server := serveChart(t, manifests, map[string]map[string]string{"tokens": {"tokens.csv": teamTokens}}, "--policy-in-cluster=false", kubeconfig)

	backend := startWhoami(t)
	asking := withMarks(sidecar(), `envoy.filters.http.ext_authz: {"@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute,
    check_settings: {context_extensions: {team: %s}}}`).
		with("pipe: {path: /run/kube-extauthz/grpc.sock}", "socket_address: {"+envoy.Socket(server.Address("--grpc-addr"))+"}",
			"timeout: 0.5s", "timeout: 20s", "connect_timeout: 0.25s", "connect_timeout: 20s")
	proxy := asking.newGateway(t)
	proxy.proxy, proxy.authz = envoy.Start(t, asking.render(proxy, backend)), server
	proxy.waitUntilItAsks()
	hosting := withMarks(module(), `kube_extauthz: {"@type": type.googleapis.com/envoy.extensions.filters.http.dynamic_modules.v3.DynamicModuleFilterPerRoute,
    dynamic_module_config: {name: kube_extauthz, do_not_close: true},
    filter_config: {"@type": type.googleapis.com/google.protobuf.Struct, value: {context: {team: %s}}}}`)
	g.gateways = []*gateway{proxy, hosting.start(t, backend, append(g.following, "--token-auth-file="+tokens)...)}
	return g
}

// chartsKubeconfig is a flag with a token of the chart's ServiceAccount.
func chartsKubeconfig(t *testing.T, cluster *kube.Cluster) string {
	account := cluster.As(cluster.Token("authz", release))
	testkit.Eventually(t, "the chart's role is in force", func() bool {
		status, _, _ := account.Send(http.MethodGet, "/apis/rbac.authorization.k8s.io/v1/roles", nil)
		return status == http.StatusOK
	})
	return "--policy-kubeconfig=" + account.Kubeconfig
}

// withMarks adds a virtual host for each team.
func withMarks(s shipped, mark string) shipped {
	var hosts []string
	for team, host := range map[string]string{"payments": "pay.example.com", "search": "search.example.com"} {
		hosts = append(hosts, fmt.Sprintf("- name: %s\n  domains: [%s]\n  routes: [{match: {prefix: /}, route: {cluster: app}}]\n  typed_per_filter_config: {%s}",
			team, host, fmt.Sprintf(mark, team)))
	}
	return s.below("virtual_hosts:", strings.Join(hosts, "\n"))
}

// grantExpires tries a longer Grant if the machine was too slow to see one in force.
func (g *sharedGateway) grantExpires() {
	for life := 2 * time.Second; ; life *= 2 {
		expires, seen := time.Now().Add(life), false
		g.ann.MustKubectl(g.applying(readerGrant("payments", "bob", "expires: '"+expires.UTC().Format(time.RFC3339Nano)+"'"))...)
		testkit.Eventually(g.t, "the Grant applies or has expired", func() bool {
			seen = g.allAnswer(http.StatusOK, "bob", "pay.example.com")
			return seen || time.Now().After(expires)
		})
		if time.Sleep(time.Until(expires)); seen {
			break
		} else if life > testkit.Patience {
			g.t.Fatal("a Grant with an end never applies")
		}
	}
	g.expect(http.StatusForbidden, "bob", "pay.example.com")
}

func (g *sharedGateway) kubernetesRefusesToReachFurther() {
	for _, manifest := range []string{
		readerGrant("search", "ann", ""), testkit.Bind("ann", "orders-reader", "search"), testkit.Bind("ann", "cluster-admin", "payments"),
		denyEveryone("search", ""), ordersRoute("search", "search.example.com", "public: true"),
		own("Team", "name: payments", "spec: {namespaces: [payments, search], maxRole: cluster-admin}"), own("Team", "name: more", "spec: {namespaces: [more]}"),
	} {
		if _, stderr, code := g.ann.Kubectl("create", "--filename", testkit.File(g.t, "a.yaml", manifest)); code == 0 || !strings.Contains(stderr, "is forbidden") {
			g.t.Errorf("%s\nkubectl exited with %d: %s", manifest, code, stderr)
		}
	}
}

func (g *sharedGateway) serverRefusesToReachFurther() {
	named := func(name, manifest string) string {
		return strings.Replace(manifest, "{name: ann,", "{name: "+name+",", 1)
	}
	everything := own("Grant", "name: rules, namespace: payments", "spec: {subjects: [{kind: User, name: ann}], rules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*']}]}")
	for _, c := range []struct{ manifest, logged string }{
		{named("other", readerGrant("payments", "ann", "namespaces: [search]")), "Grant payments/other: it reaches for search"},
		{named("all", readerGrant("payments", "ann", "namespaces: ['*']")), "Grant payments/all: it reaches for *"},
		{named("admin", strings.Replace(readerGrant("payments", "ann", ""), "orders-reader", "cluster-admin", 1)), "Grant payments/admin: through ClusterRole"},
		{everything, "Grant payments/rules: "},
		{named("broken", readerGrant("payments", "ann", "condition: nonsense")), "Grant payments/broken: condition"},
		{named("unset", readerGrant("payments", "ann", "expires: null")), "Grant payments/unset: expires has no value"},
		{ordersRoute("payments", "search.example.com", "public: true"), "RouteMap payments/orders: route payments/orders: the host search.example.com is not the team's"},
		{ordersRoute("payments", "pay.example.com", checkedIn("search")), `RouteMap payments/orders: route payments/orders: it checks in the namespace \"search\"`},
		{ordersRoute("payments", "pay.example.com", "public: true"), `RouteMap payments/orders: route payments/orders: it needs \"public\"`},
	} {
		g.ann.MustKubectl(g.applying(c.manifest)...)
		g.reported(c.logged)
		for _, host := range []string{"pay.example.com", "search.example.com"} {
			g.expect(http.StatusForbidden, "ann", host)
			g.expect(http.StatusUnauthorized, "", host)
		}
		g.expect(http.StatusOK, "bob", "pay.example.com")
		g.expect(http.StatusOK, "sam", "search.example.com")
	}

	// A bad DenyRule closes its own namespace, and no other.
	g.ann.MustKubectl(g.applying(denyEveryone("payments", "namespaces: [search]"))...)
	g.reported("DenyRule payments/everyone: it reaches for search")
	g.comesTo("a bad DenyRule closes its namespace", http.StatusForbidden, "bob", "pay.example.com")
	g.expect(http.StatusOK, "sam", "search.example.com")
	g.ann.MustKubectl("delete", "denyrule", "everyone", "--namespace=payments")
	g.comesTo("the namespace opens again", http.StatusOK, "bob", "pay.example.com")
}

func readerGrant(namespace, user, more string) string {
	return own("Grant", "name: "+user+", namespace: "+namespace,
		"spec: {subjects: [{kind: User, name: "+user+"}], roleRef: {kind: ClusterRole, name: orders-reader}, "+more+"}")
}

func denyEveryone(namespace, more string) string {
	return own("DenyRule", "name: everyone, namespace: "+namespace,
		"spec: {subjects: [{kind: Group, name: 'system:authenticated'}], rules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*']}], "+more+"}")
}

func ordersRoute(namespace, host, action string) string {
	return own("RouteMap", "name: orders, namespace: "+namespace, "routes: [{name: orders, match: {hosts: ["+host+"], path: /orders}, "+action+"}]")
}

func checkedIn(namespace string) string {
	return "require: [{apiGroup: shop.example.com, resource: orders, namespace: " + namespace + "}]"
}

func (g *sharedGateway) applying(manifest string) []string {
	return []string{"apply", "--filename", testkit.File(g.t, "manifest.yaml", manifest)}
}

// statuses has each gateway's answer to GET /orders. An empty user sends no token.
func (g *sharedGateway) statuses(user, host string) (all []int) {
	request := "GET /orders HTTP/1.1\r\nHost: " + host + "\r\n"
	if user != "" {
		request += testkit.Bearer(user+"-token") + "\r\n"
	}
	for _, each := range g.gateways {
		conn := testkit.Must(dial(each.address, nil))
		reply, err := conn.exchangeText(request + "\r\n")
		testkit.Check(g.t, errors.Join(err, conn.Close()))
		all = append(all, reply.status)
	}
	return all
}

func (g *sharedGateway) allAnswer(status int, user, host string) bool {
	return slices.Equal(g.statuses(user, host), []int{status, status})
}

func (g *sharedGateway) expect(status int, user, host string) {
	g.t.Helper()
	if got := g.statuses(user, host); !slices.Equal(got, []int{status, status}) {
		g.t.Errorf("%q at %s: the server and the module answer %v, want %d", user, host, got, status)
	}
}

func (g *sharedGateway) comesTo(what string, status int, user, host string) {
	g.t.Helper()
	soon(g.t, what, func() bool { return g.allAnswer(status, user, host) })
}

// reported waits for an error with this text, from the server and from the module.
func (g *sharedGateway) reported(text string) {
	g.t.Helper()
	for _, each := range g.gateways {
		testkit.Eventually(g.t, "an error says "+text, func() bool {
			return slices.ContainsFunc(strings.Split(each.authz.Stderr.String(), "\n"), func(line string) bool {
				return strings.Contains(line, `"level":"error"`) && strings.Contains(line, text)
			})
		})
	}
}

func (g *sharedGateway) canI(want, question string) {
	g.t.Helper()
	stdout, stderr, _ := testkit.Run(g.t, slices.Concat([]string{"can-i"}, strings.Fields(question), g.following)...)
	if !strings.HasPrefix(stdout, want) {
		g.t.Errorf("can-i %s: want %s, got %s%s", question, want, stdout, stderr)
	}
}
