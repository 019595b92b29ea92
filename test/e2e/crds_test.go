//go:build e2e

package e2e_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

func TestE2ECRDs(t *testing.T) {
	cluster := kube.Start(t)
	cluster.MustKubectl("apply", "--server-side", "--warnings-as-errors", "--validate=strict", "--filename", chart+"/crds")
	cluster.MustKubectl("wait", "--for=condition=Established", "--filename", chart+"/crds")
	t.Run("take all that is shipped", func(t *testing.T) { crdsTakeAllThatIsShipped(t, cluster) })
	t.Run("agree with the loader", func(t *testing.T) { crdsAgreeWithTheLoader(t, cluster) })
	t.Run("serve kubectl", func(t *testing.T) { crdsServeKubectl(t, cluster) })
}

// offer creates an object in a dry run. Like a client library, it asks for no validation of fields.
func offer(t *testing.T, cluster *kube.Cluster, manifest string) error {
	t.Helper()
	object := parseManifest[unstructured.Unstructured](t, manifest)
	object.SetAPIVersion("kube-extauthz.github.io/v1")
	path := "/apis/kube-extauthz.github.io/v1/"
	if object.GetKind() != "Team" {
		object.SetName("offered") // a name that no stored object has
		object.SetNamespace("default")
		path += "namespaces/default/"
	}
	status, answer, err := cluster.Send(http.MethodPost, path+strings.ToLower(object.GetKind())+"s?dryRun=All&fieldValidation=Ignore", testkit.Must(object.MarshalJSON()))
	testkit.Check(t, err)
	if status == http.StatusCreated {
		return nil
	}
	return errors.New(parseManifest[metav1.Status](t, string(answer)).Message)
}

func crdsTakeAllThatIsShipped(t *testing.T, cluster *kube.Cluster) {
	// A page has manifests in its YAML blocks, and in the here-documents of its commands.
	separator := regexp.MustCompile("(?m)^(---|```.*|EOF|.*<<-? ?'?EOF.*)$")
	ours, seen := regexp.MustCompile(`(?m)^apiVersion: kube-extauthz`), map[string]int{}
	kinds := []string{"Team", "Grant", "DenyRule", "RouteMap"}
	for _, root := range []string{"../../docs", "../../examples", "../../policies", "../../internal/tools/starter/files", "testdata/chart"} {
		testkit.Check(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if extension := filepath.Ext(path); err != nil || extension != ".yaml" && extension != ".md" {
				return err
			}
			for _, manifest := range separator.Split(string(testkit.Must(os.ReadFile(path))), -1) {
				if !ours.MatchString(manifest) {
					continue
				}
				if kind := parseManifest[metav1.TypeMeta](t, manifest).Kind; slices.Contains(kinds, kind) {
					seen[kind]++
					if err := offer(t, cluster, manifest); err != nil {
						t.Errorf("%s: %v", path, err)
					}
				}
			}
			return nil
		}))
	}
	if t.Logf("offered %v", seen); len(seen) != len(kinds) {
		t.Error("a kind has no example")
	}
}

func crdsAgreeWithTheLoader(t *testing.T, cluster *kube.Cluster) {
	const (
		ann, view = "subjects: [{kind: User, name: ann}]", "roleRef: {kind: ClusterRole, name: view}"
		getPods   = "verbs: [get], apiGroups: [''], resources: [pods]"
		unknown   = "a key is unknown, or has no value"
		pods      = "{resource: pods}"
	)
	grant := func(spec string) string { return own("Grant", "name: a", "spec: {namespaces: [a], "+spec+"}") }
	viewer := func(more string) string { return grant(ann + ", " + view + ", " + more) }
	deny := func(spec string) string { return own("DenyRule", "name: a", "spec: {"+spec+"}") }
	denyPods := func(more string) string { return deny(ann + ", rules: [{" + getPods + "}], " + more) }
	team := func(more string) string { return own("Team", "name: a", "spec: {namespaces: [a], "+more+"}") }
	routes := func(entries string) string { return own("RouteMap", "name: a", "routes: ["+entries+"]") }
	route := func(more string) string { return routes("{name: a, match: {path: /a}, " + more + "}") }
	var many []string
	for i := range 1000 {
		many = append(many, fmt.Sprintf("{name: r%[1]d, match: {path: /r%[1]d}, require: [%[2]s, %[2]s, %[2]s]}", i, pods))
	}

	// An empty refusal is for what both take.
	for _, c := range []struct{ manifest, refusal string }{
		{viewer("notBefore: '2098-01-01T02:00:00+02:00', expires: '2098-01-01T01:00:00Z'"), ""},
		{viewer("notBefore: 'Mon, 4 Jan 2027 09:00:00 GMT', expires: '2098-12-31T23:59:60Z'"), ""},
		{viewer("sourceRanges: [10.0.0.0/8, '2001:DB8::/32', 10.0.0.1/32], names: ['a-*']"), ""},
		{grant("subjects: [{kind: ServiceAccount, name: a, namespace: a, apiGroup: null}], rules: [{" + getPods + ", nonResourceURLs: []}]"), ""},
		{grant(ann), "exactly one of: roleRef, rules"},
		{viewer("rules: [{" + getPods + "}]"), "exactly one of: roleRef, rules"},
		{viewer("expirse: '2098-01-01T00:00:00Z'"), unknown},
		{viewer("expires: null"), unknown},
		{grant(ann+", "+view) + "expires: '2098-01-01T00:00:00Z'", unknown},
		{grant(ann + ", rules: [{" + getPods + ", resourceName: [a]}]"), unknown},
		{grant(ann + ", rules: [{" + getPods + ", resourceNames: null}]"), unknown},
		{grant(ann + ", rules: [{" + getPods + ", resourceNames: []}]"), "resourceNames"},
		{grant(ann + ", rules: [{verbs: [get], resources: [pods]}]"), "either apiGroups and resources"},
		{grant(ann + ", roleRef: {kind: Role, name: view}"), "roleRef.kind"},
		{grant("subjects: [{kind: User, name: '*'}], " + view), "not a wildcard"},
		{grant("subjects: [], " + view), "spec.subjects"},
		{viewer("notBefore: '2098-01-01T01:00:00Z', expires: '2098-01-01T02:00:00+02:00'"), "expires is not after notBefore"},
		{viewer("expires: '2098-01-01'"), "spec.expires"},
		{viewer("sourceRanges: [10.0.0.1]"), "sourceRanges[0]"},
		{viewer("sourceRanges: [10.0.0.1/8]"), "write a network"},
		{viewer("sourceRanges: [10.0.0.0/33]"), "write a network"},
		{viewer("sourceRanges: []"), "sourceRanges"},
		{viewer("names: ['*-a']"), "names[0]"},
		{viewer("names: []"), "spec.names"},
		{viewer("condition: ''"), "spec.condition"},

		{denyPods("namespaces: [], exceptSubjects: [], condition: '', message: no more"), ""},
		{deny(ann + ", rules: [{verbs: ['*'], nonResourceURLs: ['/a/*']}]"), ""},
		{denyPods("exceptSubject: [{kind: User, name: bob}]"), unknown},
		{denyPods("namespaces: ['a*b']"), "namespaces[0]"},
		{deny(ann + ", rules: []"), "spec.rules"},
		{deny(ann + ", rules: [{" + getPods + ", nonResourceURLs: [/a]}]"), "either apiGroups and resources"},

		{team("hosts: [A.example.com., '*.a.example.com', '[::1]'], maxRole: view, allowRoutes: [public], proxyRoutesByHost: true"), ""},
		{team("maxrole: view"), unknown},
		{team("maxRole: null"), unknown},
		{team("maxRole: ''"), "maxRole"},
		{team("hosts: ['a.example.com:80']"), "hosts[0]"},
		{team("allowRoutes: [Public]"), "allowRoutes[0]"},
		{own("Team", "name: a.b", "spec: {namespaces: [a]}"), "metadata.name"},
		{own("Team", "name: a", "spec: {namespaces: ['*']}"), "namespaces[0]"},
		{own("Team", "name: a", "spec: {namespaces: []}"), "spec.namespaces"},

		{routes("{preset: prometheus, name: '', hosts: [a.example.com], dryRun: true}"), ""},
		{routes(strings.Join(many, ",")), ""},
		{routes(""), "routes"},
		{route("dryRun: true"), "exactly one of: public, require"},
		{route("public: true, require: [" + pods + "]"), "exactly one of: public, require"},
		{route("public: false"), "public"},
		{route("public: true, hosts: [a.example.com]"), unknown},
		{route("require: [" + pods + ", {resource: pods, nmespace: a}]"), unknown},
		{route("requireAny: [{verb: get}]"), "exactly one of: resource, nonResourceURL"},
		{routes("{name: a, match: {path: /a, method: [GET]}, public: true}"), unknown},
		{routes("{name: a, public: true}"), "required: name, match"},
		{routes("{preset: kubernetes, match: {path: /a}}"), unknown},
	} {
		flag := "--policy"
		if strings.Contains(c.manifest, "kind: RouteMap") {
			flag = "--routes"
		}
		err := offer(t, cluster, c.manifest)
		stdout, stderr, code := testkit.Run(t, "lint", flag, testkit.File(t, "a.yaml", c.manifest))
		if takes := c.refusal == ""; takes != (err == nil) || takes != (code == 0) || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%.400s\nwant the refusal %q; the cluster says %.600v, and the loader:\n%.600s%.600s", c.manifest, c.refusal, err, stdout, stderr)
		}
	}
}

func crdsServeKubectl(t *testing.T, cluster *kube.Cluster) {
	const subjects = "subjects: [{kind: User, name: ann}, {kind: Group, name: oncall}]"
	grant := own("Grant", "name: a", "spec: {"+subjects+", roleRef: {kind: ClusterRole, name: view}, expires: '2098-01-01T00:00:00Z'}")
	for slip, commands := range map[string][]string{
		"expirse: '2098-01-01T00:00:00Z'": {"apply", "apply --validate=false"},
		// A client-side apply drops the null, and leaves our server to find it.
		"expires: null": {"create", "apply --server-side"},
	} {
		file := testkit.File(t, "grant.yaml", strings.Replace(grant, "expires: '2098-01-01T00:00:00Z'", slip, 1))
		for _, command := range commands {
			_, stderr, _ := cluster.Kubectl(append(strings.Fields(command), "--dry-run=server", "--filename", file)...)
			if !strings.Contains(stderr, "a key is unknown, or has no value") {
				t.Errorf("kubectl %s takes %s: %s", command, slip, stderr)
			}
		}
	}

	cluster.Apply(grant + own("Team", "name: b", "spec: {namespaces: [b, 'b-*'], maxRole: edit}") +
		own("DenyRule", "name: c", "spec: {"+subjects+", rules: [{verbs: [get], apiGroups: [''], resources: [pods]}], message: frozen}") +
		own("RouteMap", "name: d", "routes: [{name: home, match: {hosts: [d.example.com]}, public: true}]"))
	const both = `[{"kind":"User","name":"ann"},{"kind":"Group","name":"oncall"}]`
	printed := strings.Join(strings.Fields(cluster.MustKubectl("get", "extauthz")), " ")
	for _, row := range []string{"/a " + both + " view 2098-01-01T00:00:00Z", `/b ["b","b-*"] edit`, "/c " + both + " frozen", `/d home ["d.example.com"]`} {
		if !strings.Contains(printed, row) {
			t.Errorf("kubectl get lacks %s: %s", row, printed)
		}
	}
}
