package manifest

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// FuzzParse checks that whatever loads without an error also builds, and that every problem has a place.
func FuzzParse(f *testing.F) {
	for _, name := range []string{"rbac.yaml", "node.yaml"} {
		text, err := os.ReadFile("../../../examples/policy/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text, false)
	}
	f.Add([]byte("kind: List\nitems:\n- &a {apiVersion: v1, kind: Node}\n- <<: *a\n"), false)
	f.Add([]byte(`{"apiVersion":"v1","kind":"PodList","items":[{"metadata":{"name":"p"},"spec":{"nodeName":"n","priority":1e1}}]}`), true)
	f.Add([]byte("apiVersion: kube-extauthz.github.io/v1\nkind: APIKey\nmetadata: {name: k}\nspec: {user: u, groups: [g], expires: 2027-06-30T00:00:00Z, sha256: "+
		strings.Repeat("a1", 32)+"}\n"), false)
	f.Add([]byte("apiVersion: kube-extauthz.github.io/v1\nkind: Grant\nmetadata: {name: g}\nspec: {subjects: [{kind: User, name: u}], roleRef: {kind: ClusterRole, name: view}, "+
		"namespaces: [a*], names: [b], notBefore: 2027-06-30T00:00:00Z, sourceRanges: [10.0.0.0/8, '::/0'], condition: 'true'}\n"), false)
	f.Add([]byte("apiVersion: kube-extauthz.github.io/v1\nkind: Team\nmetadata: {name: t}\nspec: {namespaces: [a, 'b-*'], hosts: ['*.a.example.com'], maxRole: r, allowRoutes: [public]}\n"), false)
	f.Fuzz(func(t *testing.T, text []byte, isJSON bool) {
		name := "p.yaml"
		if isJSON {
			name = "p.json"
			var problems problem.List
			if document.ParseFile(name, text, &problems); json.Valid(text) && utf8.Valid(text) && len(text) < 200 && len(problems) > 0 {
				t.Fatalf("valid JSON was refused: %v", problems)
			}
		}
		objects := (&Loader{DefaultNamespace: "default", Advise: true}).parse(new(document.Parser), document.Split(name, text), nil)
		objects.checkDuplicates(files.NewReader())
		keys := IndexAPIKeys(objects.APIKeys, &objects.Problems)
		for _, p := range objects.Problems {
			if p.File != name || p.Line < 1 {
				t.Fatalf("a problem without a place: %v", p)
			}
		}
		if len(objects.Problems.Errors()) == 0 {
			for _, key := range keys {
				// The last group is system:authenticated.
				for _, name := range append([]string{key.User.Name}, key.User.Groups[:len(key.User.Groups)-1]...) {
					if name == "" || strings.HasPrefix(name, "system:") {
						t.Fatalf("a key names %q", name)
					}
				}
			}
			node.New(objects.Graph)
			if _, err := rbac.New(objects.RBAC); err != nil {
				t.Fatalf("loaded, but does not build: %v", err)
			}
		}
	})
}

// FuzzTeam checks that nothing cluster-wide comes out of a team's file, and that all of it names the team.
func FuzzTeam(f *testing.F) {
	const head = "---\napiVersion: kube-extauthz.github.io/v1\nmetadata: {name: a, namespace: b}\n"
	f.Add([]byte(head + "kind: RouteMap\nroutes: [{preset: mcp, hosts: [a.example.com]}, {name: r, match: {path: /a}, public: true}]\n"))
	f.Add([]byte(head + "kind: DenyRule\nspec: {subjects: [{kind: User, name: u}], rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}\n"))
	f.Add([]byte("kind: RoleBindingList\napiVersion: rbac.authorization.k8s.io/v1\nitems: [{metadata: {name: a, namespace: b}, roleRef: {kind: Role, name: r}}]\n"))
	f.Add([]byte("kind: ClusterRoleList\napiVersion: rbac.authorization.k8s.io/v1\nitems: [{metadata: {name: a}}]\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		read := (&Loader{Origin: &Origin{Team: "t"}}).Parse("p.yaml", text)
		confined := len(read.Graph)+len(read.APIKeys)+len(read.Teams) == 0
		for _, role := range read.RBAC.Roles {
			confined = confined && !role.Cluster && role.Team == "t"
		}
		for _, binding := range read.RBAC.Bindings {
			confined = confined && !binding.Cluster && binding.Team == "t"
		}
		for _, rule := range read.DenyRules {
			confined = confined && rule.Confined && rule.Team == "t"
		}
		for _, m := range read.Maps {
			for _, route := range m.Routes {
				confined = confined && strings.HasPrefix(route.Name, "t/") && route.Source.Team == "t"
			}
		}
		if !confined {
			t.Errorf("got %+v", read)
		}
	})
}
