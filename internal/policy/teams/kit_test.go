package teams_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/teams"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const broken = "kind: [Role"

func own(kind, metadata, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: kube-extauthz.github.io/v1, kind: %s, metadata: {%s}, %s}\n", kind, metadata, rest)
}

func team(name, spec string) string { return own("Team", "name: "+name, "spec: {"+spec+"}") }

func grant(metadata, user, spec string) string {
	return own("Grant", metadata, "spec: {subjects: [{kind: User, name: "+user+"}], "+spec+"}")
}

func denyRule(metadata, user, spec string) string {
	return own("DenyRule", metadata, "spec: {subjects: [{kind: User, name: "+user+"}], rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}], "+spec+"}")
}

func routeMap(metadata string, routes ...string) string {
	return own("RouteMap", metadata, "routes: ["+strings.Join(routes, ", ")+"]")
}

func role(namespace, name, rules string) string {
	return fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s, namespace: %s}, rules: [%s]}\n", name, namespace, rules)
}

func bindRole(user, role, namespace string) string {
	return strings.Replace(testkit.Bind(user, role, namespace), "kind: ClusterRole,", "kind: Role,", 1)
}

const (
	readPods   = `{apiGroups: [""], resources: [pods], verbs: [get, list]}`
	everything = `{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`
	paySpec    = `namespaces: [pay, "pay-*"], hosts: [pay.example.com, "*.pay.example.com"], maxRole: most`
	ordersAt   = `{name: orders, match: {hosts: [pay.example.com], path: /orders}, require: [{resource: pods, namespace: pay}]}`
)

var platformRoles = testkit.ClusterRole("reader", readPods) + testkit.ClusterRole("all", everything) +
	testkit.ClusterRole("most", `{apiGroups: [""], resources: [pods, pods/log], verbs: ["*"]}, {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]},`+
		`{apiGroups: [""], resources: [secrets], resourceNames: [shared], verbs: [get]}`)

// gateway is a directory, and perhaps a cluster, that load as a server's do.
type gateway struct {
	t       *testing.T
	dir     string
	options snapshot.Options
	builder *snapshot.Builder
	cluster snapshot.Cluster
	objects []*cluster.Object
	made    int
	served  *snapshot.Built
	decider *decide.Decider
}

// start has the teams pay and search. Its files are given as names and texts.
func start(t *testing.T, namesAndTexts ...string) *gateway {
	return startWith(t, func(*gateway) {}, namesAndTexts...)
}

func startWith(t *testing.T, change func(*gateway), namesAndTexts ...string) *gateway {
	g := &gateway{t: t, dir: t.TempDir()}
	g.options = snapshot.Options{
		Policy: snapshot.PolicyOptions{Paths: []string{g.path("policy")}, Modes: []string{"RBAC"}, PrivilegedGroups: []string{"system:masters"}},
		Teams:  snapshot.TeamOptions{Dir: g.path("teams")},
	}
	g.options.Identity.Authenticator = decide.AuthenticatorFunc(userInHeader)
	testkit.Check(t, os.Mkdir(g.path("teams"), 0o755))
	change(g)
	g.write(slices.Concat([]string{
		"policy/roles.yaml", platformRoles, "policy/teams.yaml", team("pay", paySpec) + team("search", "namespaces: [search], hosts: [search.example.com]"),
	}, namesAndTexts))
	g.restart()
	return g
}

func inCluster(g *gateway) {
	g.options.Cluster = cluster.Options{Kubeconfig: "unread", CRDs: true, RootNamespace: "root"}
}

func (g *gateway) path(name string) string { return filepath.Join(g.dir, name) }

// write removes a file for the text "".
func (g *gateway) write(namesAndTexts []string) {
	for pair := range slices.Chunk(namesAndTexts, 2) {
		if pair[1] == "" {
			testkit.Check(g.t, os.RemoveAll(g.path(pair[0])))
		} else {
			testkit.Write(g.t, g.path(pair[0]), pair[1])
		}
	}
}

func (g *gateway) restart() {
	g.t.Helper()
	g.builder, g.served = testkit.Must(snapshot.NewBuilder(g.options)), nil
	g.edit()
}

func (g *gateway) edit(namesAndTexts ...string) {
	g.t.Helper()
	g.write(namesAndTexts)
	g.served = g.builder.Read(files.NewReader()).Compile(g.cluster, g.served)
	testkit.Check(g.t, g.served.Err())
	testkit.Check(g.t, g.served.Refusal)
	g.decider = testkit.Must(decide.New(g.served.Snapshot))
}

// apply puts objects into the cluster, as kubectl would if the CRDs let anything in.
func (g *gateway) apply(manifests ...string) {
	g.t.Helper()
	for _, text := range manifests {
		var head struct {
			Kind     string
			Metadata struct{ Name, Namespace string }
		}
		encoded := testkit.Must(yaml.YAMLToJSON([]byte(text)))
		testkit.Check(g.t, json.Unmarshal(encoded, &head))
		g.made++
		object := &cluster.Object{Kind: head.Kind, Namespace: head.Metadata.Namespace, Name: head.Metadata.Name, UID: fmt.Sprint(g.made), JSON: encoded}
		g.objects = slices.Clone(g.objects)
		if i := slices.IndexFunc(g.objects, func(o *cluster.Object) bool { return o.String() == object.String() }); i >= 0 {
			object.UID, g.objects[i] = g.objects[i].UID, object
		} else {
			g.objects = append(g.objects, object)
		}
	}
	g.cluster = g.cluster.With(cluster.Update{Own: g.objects})
	g.edit()
}

func (g *gateway) delete(name string) {
	g.objects = slices.DeleteFunc(slices.Clone(g.objects), func(o *cluster.Object) bool { return o.String() == name })
	g.apply()
}

// ask reads "USER METHOD HOST/PATH", and then "team=MARK" or headers as "NAME=VALUE". A user "root" is privileged.
func (g *gateway) ask(question string) *decide.Answer {
	words := strings.Fields(question)
	host, path, _ := strings.Cut(words[2], "/")
	request := attributes.Request{Method: words[1], Host: host, Target: "/" + path, Headers: attributes.Headers{{Name: "user", Value: words[0]}}}
	for _, word := range words[3:] {
		if name, value, _ := strings.Cut(word, "="); name == "team" {
			request.Context = map[string]string{name: value}
		} else {
			request.Headers = append(request.Headers, attributes.Header{Name: name, Value: value})
		}
	}
	return g.decider.Decide(g.t.Context(), &decide.Question{Request: request, Time: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)})
}

func pods(user, namespace string) string {
	return user + " GET k8s/api/v1/namespaces/" + namespace + "/pods"
}

func (g *gateway) expect(status int, questions ...string) {
	g.t.Helper()
	for _, question := range questions {
		if answer := g.ask(question); answer.Status != status {
			g.t.Errorf("%s: got %d (%+v), want %d\n%v", question, answer.Status, answer.Decision, status, g.served.TeamProblems())
		}
	}
}

func (g *gateway) expectState(name string, want teams.State) {
	g.t.Helper()
	for _, status := range g.served.Teams.All() {
		if status.Name == name && status.State == want {
			return
		}
	}
	g.t.Errorf("%s is not %s: %+v", name, want, g.served.Teams.All())
}

// expectError wants one that has all the parts.
func (g *gateway) expectError(parts ...string) {
	g.t.Helper()
	for _, p := range g.served.TeamProblems().Errors() {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(p.String(), part) }) {
			return
		}
	}
	g.t.Errorf("no error has %q:\n%v", parts, g.served.TeamProblems())
}

func (g *gateway) expectNoProblems() {
	g.t.Helper()
	if found := g.served.TeamProblems(); len(found) > 0 {
		g.t.Errorf("got %v", found)
	}
}

func userInHeader(_ context.Context, r *attributes.Request) (attributes.User, error) {
	name, _ := r.Headers.Get("user")
	if name == "root" {
		return attributes.User{Name: name, Groups: []string{"system:masters"}}, nil
	}
	return attributes.User{Name: name}, nil
}
