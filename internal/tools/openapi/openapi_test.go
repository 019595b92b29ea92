package openapi

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

const head = "openapi: 3.1.0\ninfo: {title: Shop API}\n"

// load holds any result to what the package promises: the route map loads
// without a warning, and the roles grant exactly what its routes ask for.
func load(t *testing.T, files Files) *routes.Map {
	t.Helper()
	var problems problem.List
	m := routes.Parse("routes.yaml", []byte(files.Routes), &problems)
	if len(problems) > 0 {
		t.Fatalf("%v\n%s", problems, files.Routes)
	}
	var asked []string
	for _, r := range m.Routes {
		for _, q := range r.Requirements {
			asked = append(asked, r.Format(q.Verb)+" "+r.Format(q.APIGroup)+" "+strings.TrimSuffix(r.Format(q.Resource)+"/"+r.Format(q.Subresource), "/"))
		}
	}
	slices.Sort(asked)
	asked = slices.Compact(asked)
	reads := slices.DeleteFunc(slices.Clone(asked), func(check string) bool {
		return !slices.Contains([]string{"get", "list", "options"}, strings.Fields(check)[0])
	})
	granted := grants(t, files)
	// The administrators' roles have what the two general ones lack.
	for name, got := range granted {
		before, _, _ := strings.Cut(files.Roles, document.Format(newRole(name)))
		if group, _, _ := strings.Cut(name, ":"); strings.HasSuffix(before, "does not include this role.\n") {
			general := group + name[strings.LastIndex(name, "-"):]
			granted[general] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(granted[general], got))))
		}
	}
	for name, got := range granted {
		want := map[bool][]string{true: reads, false: asked}[strings.HasSuffix(name, "-reader")]
		if strings.Contains(name, ":") {
			// A tag's role has a part of that.
			want = slices.DeleteFunc(slices.Clone(want), func(check string) bool { return !slices.Contains(got, check) })
		}
		if !slices.Equal(got, want) || strings.Contains(files.Roles, "*") {
			t.Fatalf("want %s to grant %q, got\n%s", name, want, files.Roles)
		}
	}
	return m
}

// grants gives what each role allows once it is aggregated, as "verb group resource".
func grants(t *testing.T, files Files) map[string][]string {
	t.Helper()
	var roles []rbacv1.ClusterRole
	for text := range strings.SplitSeq(files.Roles, "\n---\n") {
		var role rbacv1.ClusterRole
		if err := yaml.UnmarshalStrict([]byte(text), &role); err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		roles = append(roles, role)
	}
	granted := map[string][]string{}
	for _, role := range roles {
		rules := role.Rules
		for _, member := range roles {
			if role.AggregationRule != nil && maps.Equal(role.AggregationRule.ClusterRoleSelectors[0].MatchLabels, member.Labels) {
				rules = append(rules, member.Rules...)
			}
		}
		var checks []string
		for _, rule := range rules {
			for _, verb := range rule.Verbs {
				checks = append(checks, verb+" "+strings.Join(rule.APIGroups, ",")+" "+strings.Join(rule.Resources, ","))
			}
		}
		if _, twice := granted[role.Name]; twice {
			t.Fatalf("two roles are named %s", role.Name)
		}
		slices.Sort(checks)
		granted[role.Name] = slices.Compact(checks)
	}
	return granted
}

// needs gives a request's checks, each as "verb resource/subresource name @namespace".
func needs(m *routes.Map, request string) string {
	method, target, _ := strings.Cut(request, " ")
	plan, err := m.Route(&attributes.Request{Method: method, Target: target})
	switch {
	case err != nil:
		return err.Error()
	case plan.Public:
		return "public"
	}
	var checks []string
	for _, a := range plan.Checks {
		resource := strings.TrimSuffix(a.Resource+"/"+a.Subresource, "/")
		checks = append(checks, strings.Join(strings.Fields(a.Verb+" "+resource+" "+a.Name+strings.TrimSuffix(" @"+a.Namespace, "@")), " "))
	}
	return strings.Join(checks, ", ")
}

type mapping struct {
	name, document string
	options        Options
	warning        string
	// requests that need "" match no route.
	requests map[string]string
}

func namespaces(parameters ...string) Options { return Options{NamespaceParameters: parameters} }

func mappings() []mapping {
	tenant := namespaces("t")
	return []mapping{
		{"verbs and resources", `paths:
  /api/v2/orders: {get: {}, post: {}, delete: {}, options: {}, query: {}}
  /api/v2/orders/{id}: {get: {}, head: {}, put: {}, patch: {}, delete: {}, trace: {}}
  /api/v2/orders/{id}/items/{item}/notes: {get: {}}
  /admin/orders: {get: {}}
  /: {get: {}}
  x-note: text`, Options{}, "", map[string]string{
			"GET /api/v2/orders": "list orders", "POST /api/v2/orders": "create orders", "DELETE /api/v2/orders": "deletecollection orders",
			"OPTIONS /api/v2/orders": "options orders", "QUERY /api/v2/orders": "list orders", "PUT /api/v2/orders": "",
			"HEAD /api/v2/orders/7": "get orders 7", "PUT /api/v2/orders/7": "update orders 7", "PATCH /api/v2/orders/7": "patch orders 7",
			"DELETE /api/v2/orders/7": "delete orders 7", "GET /api/v2/orders/7/items/1/notes": "get orders/items/notes 7",
			"GET /admin/orders": "list admin/orders", "GET /": "list root",
		}},
		{"literals first", `paths: {"/{kind}/{id}": {get: {}}, "/orders/{id}": {get: {}}, /orders/export: {get: {}}}`, Options{}, "", map[string]string{
			"GET /orders/export": "list orders/export", "GET /orders/7": "get orders 7", "GET /carts/7": "get root carts",
		}},
		{"namespace", `paths: {"/tenants/{t}": {get: {}}, "/tenants/{t}/orders": {get: {}}, "/v1/tenants/{t}/orders/{id}": {get: {}}, /orders: {get: {}}}`, tenant, "", map[string]string{
			"GET /tenants/a": "get tenants a @a", "GET /tenants/a/orders": "list orders/@tenants.-.orders @a", "GET /v1/tenants/a/orders/7": "get orders 7 @a", "GET /orders": "list orders/@orders",
		}},
		{"namespace under two prefixes", `paths: {"/carts/{t}/items": {get: {}}, "/orders/{t}/items": {get: {}}}`, tenant, "", map[string]string{
			"GET /carts/a/items": "list carts/items @a", "GET /orders/a/items": "list orders/items @a",
		}},
		{"two names for the namespace", `paths: {"/projects/{name}/logs": {get: {}}, "/projects/{id}/members/{m}": {get: {}}}`, namespaces("name", "id", ""), "", map[string]string{
			"GET /projects/a/logs": "list logs @a", "GET /projects/a/members/7": "get members 7 @a",
		}},
		{"two namespaces in one path", `paths: {"/orgs/{org}/members/{user}": {put: {}}, "/users/{user}/members": {put: {}}}`, namespaces("org", "user"), "the first is the namespace", map[string]string{
			"PUT /orgs/a/members/b": "update orgs/members b @a", "PUT /users/b/members": "update users/members @b",
		}},
		{"namespace within a parameter", `paths: {"/teams/{id}/members/{t}": {put: {}}}`, tenant, "holds for every {id}", map[string]string{
			"PUT /teams/7/members/a": "update teams/members 7 @a",
		}},
		{"whole paths", `paths: {/v1/snapshots: {get: {}}, "/v1/projects/{t}/snapshots": {get: {}}, "/v1/projects/{t}/snapshots/{id}": {get: {}}, "/{x}": {get: {}}}`,
			Options{NamespaceParameters: []string{"t"}, WholePaths: true}, "", map[string]string{
				"GET /v1/snapshots": "list snapshots", "GET /v1/projects/a/snapshots": "list projects/-/snapshots @a",
				"GET /v1/projects/a/snapshots/7": "get projects/-/snapshots/- 7 @a", "GET /b": "get - b",
			}},
		{"tags", `paths: {/a: {get: {tags: [x, "y: *"]}, put: {tags: [2024]}}, /b: {get: {}}}`, Options{}, "", map[string]string{"GET /a": "list a"}},
		{"servers", `servers: [{url: "https://{region}.example.com:{port}/{base}/", variables: {base: {default: shop/v1}, port: {default: 443}}}, {url: ./beta}, {url: /beta}]
paths:
  /orders: {get: {}, post: {servers: [{url: "//upload.example.com"}]}}
  /files: {servers: [{url: /static}], get: {}}`, Options{}, "", map[string]string{
			"GET /shop/v1/orders": "list orders", "GET /beta/orders": "list orders", "GET /orders": "",
			"POST /orders": "create orders", "POST /beta/orders": "", "GET /static/files": "list files",
		}},
		{"server variables", `servers:
- url: "https://{region}.example.com/{prefix}/v{major}"
  variables: {region: {default: eu, enum: [eu, us]}, prefix: {default: "", enum: ["", beta]}, major: {default: 1, enum: [1, 2]}}
paths: {/orders: {get: {}}}`, Options{}, "", map[string]string{
			"GET /v1/orders": "list orders", "GET /v2/orders": "list orders", "GET /beta/v2/orders": "list orders", "GET /v3/orders": "",
		}},
		{"base path given", `{servers: [{url: "/{x}"}], paths: {/orders: {get: {servers: [{url: /b}]}}}}`, Options{BasePath: "/"}, "", map[string]string{
			"GET /orders": "list orders", "GET /b/orders": "",
		}},
		{"public only by the operation's own word", `security: []
paths:
  /a: {get: {security: []}, post: {}}
  /b: {get: {security: [{}]}, put: {security: }}
  /c/count: {get: {security: []}}
  /c/{id}: {get: {}}`, Options{}, "or public: true on its route", map[string]string{
			"GET /a": "public", "POST /a": "create a", "GET /b": "list b", "PUT /b": "update b", "GET /c/count": "public", "GET /c/7": "get c 7",
		}},
		{"public and ambiguous", `paths: {"/docs/{page}": {get: {security: []}}, "/{user}/secrets": {get: {}}}`, Options{}, "its route is not", map[string]string{
			"GET /docs/secrets": "get docs secrets",
		}},
		{"public and widened", `paths: {"/files/{name}.png": {get: {security: []}}, "/a?public": {get: {security: []}}}`, Options{}, "its route is not", map[string]string{
			"GET /files/key.pem": "get files", "GET /a": "list a",
		}},
		{"custom method beside a public route", `paths: {"/jobs/{id}": {post: {security: []}}, "/jobs/{job}:cancel": {post: {}}}`, Options{}, "its route is not", map[string]string{
			"POST /jobs/7:cancel": "create jobs/:cancel 7", "POST /jobs/7": "create jobs 7",
		}},
		{"custom methods", `paths:
  /jobs/{id}: {get: {security: []}, post: {}}
  /jobs/{id}:cancel: {post: {}}
  /jobs/{id}/cancel: {post: {}}
  /jobs/{id}:2fa: {post: {}}
  /jobs/{id}/runs/{run}:log: {get: {}, delete: {}}
  /jobs/all:cancel: {post: {}}
  /jobs:batchGet: {get: {}}
  /{name}:pause: {post: {}}`, Options{}, "", map[string]string{
			"POST /jobs/7:cancel": "create jobs/:cancel 7", "POST /jobs/7/cancel": "create jobs/cancel 7", "POST /jobs/7": "create jobs 7", "GET /jobs/7": "public",
			"GET /jobs/7/runs/1:log": "get jobs/runs/:log 7", "DELETE /jobs/7/runs/1:log": "delete jobs/runs/:log 7", "GET /jobs/7/runs/1": "",
			"POST /jobs/all:cancel": "create jobs/all:cancel", "GET /jobs:batchGet": "list jobs:batchGet", "POST /a:pause": "create root/:pause a",
			"POST /jobs/7:2fa": "create jobs/:2fa 7", "POST /jobs/7:other": "", "POST /jobs/7:Cancel": "", "POST /jobs/7%3Acancel": "ambiguous path: an encoded colon may or may not start a custom method",
		}},
		{"a public custom method", `paths: {"/jobs/{id}:ping": {get: {security: []}}}`, Options{}, "its route is not", map[string]string{
			"GET /jobs/7:ping": "get jobs/:ping 7",
		}},
		{"custom methods and namespaces", `paths: {"/tenants/{t}:undelete": {post: {}}, "/tenants/{t}/jobs/{id}:cancel": {post: {}}}`, tenant, "needs a cluster-wide grant", map[string]string{
			"POST /tenants/a:undelete": "create tenants/:undelete a", "POST /tenants/a/jobs/7:cancel": "create jobs/:cancel 7 @a",
		}},
		{"a custom method after more than a parameter", `paths: {"/jobs/{id}:stop": {post: {}}, "/jobs/{id}:force:stop": {post: {}}}`, Options{}, "grants of both", map[string]string{
			"POST /jobs/7:stop": "create jobs/:stop 7, create jobs/:stop",
		}},
		{"a custom method on a resource name", `swagger: "2.0"
paths: {"/v1/{name=shelves/*}:merge": {post: {}}, "/v1/{name=shelves/*/books}:sort": {post: {}}}`, Options{}, "", map[string]string{
			"POST /v1/shelves/a:merge": "create shelves/:merge a", "POST /v1/shelves/a/books:sort": "create shelves/books:sort a",
		}},
		{"references", `paths:
  /a: {$ref: "#/components/pathItems/a", post: {}}
  /b/{id}: {get: {security: []}}
  /c/{id}: {$ref: "#/paths/~1b~1%7Bid%7D"}
components: {pathItems: {a: {$ref: "#/components/pathItems/b"}, b: {servers: [{url: /x}], get: {}}}}`, Options{}, "", map[string]string{
			"GET /x/a": "list a", "POST /x/a": "create a", "GET /c/7": "public",
		}},
		{"Swagger 2", `swagger: 2.0
host: shop.example.com
basePath: /shop/v1/
security: []
paths:
  /orders: {get: {security: []}, post: {parameters: [{in: body, name: order}]}}
  /orders/{id}: {parameters: [$ref: "common.json#/parameters/id"], get: {}}
  /carts: {$ref: "#/x-items/carts"}
x-items: {carts: {get: {}}}`, Options{}, "", map[string]string{
			"GET /shop/v1/orders": "public", "POST /shop/v1/orders": "create orders", "GET /shop/v1/orders/7": "get orders 7",
			"GET /shop/v1/carts": "list carts", "GET /orders": "",
		}},
		{"Swagger 2 with a base path given", `swagger: "2.0"
basePath: "{{prefix}}/api"
paths: {/orders: {get: {}}}`, Options{BasePath: "/x"}, "", map[string]string{"GET /x/orders": "list orders"}},
		{"resource names in one parameter", `swagger: "2.0"
parameters: {shelf: {in: path, name: name, pattern: "shelves/[^/]+"}}
paths:
  /v1/{name}:
    parameters: [$ref: "#/parameters/shelf"]
    get: {}
    delete: {parameters: [{in: path, name: name, pattern: "shelves/[^/]+/books/[^/]+"}, {in: query, name: name, pattern: a/b}]}
  /v1/{parent=authors/*}/books: {get: {}}
  /v1/tags/{tag}: {get: {parameters: [{in: path, name: tag, pattern: "[^/]+"}]}}`, Options{}, "", map[string]string{
			"GET /v1/shelves/a": "get shelves a", "DELETE /v1/shelves/a/books/7": "delete shelves/books a", "DELETE /v1/shelves/a": "", "GET /v1/a": "",
			"GET /v1/authors/b/books": "get authors/books b", "GET /v1/tags/c": "get tags c",
		}},
		{"a pattern that is no resource name", `swagger: "2.0"
paths: {"/v1/{name=files/**}": {get: {}}}`, Options{}, "matches one segment", map[string]string{"GET /v1/files/a": ""}},
		{"text stays text", `paths:
  "/*": {get: {operationId: "a\n  public: true"}}
  "/no/{query.x}/{rest...}/{query.x}": {get: {operationId: "a\n  public: true"}}
  "/é, a: \"b\"/%7Bx%7D": {get: {operationId: "true"}}
  /1e3: {get: {operationId: "~"}}`, Options{}, "", map[string]string{
			"GET /*": "list %2A", "GET /other": "", "GET /no/a/b/c?x=y": "get no a", "GET /no/a/b/c/d": "", "GET /1e3": "list 1e3",
			"GET /é,%20a:%20%22b%22/%7Bx%7D": "list %C3%A9%2C%20a:%20%22b%22/%7Bx%7D",
		}},
	}
}

func (m mapping) text() []byte {
	if inner, isFlow := strings.CutPrefix(m.document, "{"); isFlow {
		return []byte("{openapi: 3.0.3, " + inner)
	}
	if strings.HasPrefix(m.document, "swagger:") {
		return []byte(m.document)
	}
	return []byte(head + m.document)
}

func TestRequestsNeedWhatTheDocumentSays(t *testing.T) {
	for _, test := range mappings() {
		t.Run(test.name, func(t *testing.T) {
			var problems problem.List
			files := Generate("api.yaml", test.text(), test.options, &problems)
			if len(problems.Errors()) > 0 || (test.warning == "") != (len(problems) == 0) || !strings.Contains(problems.Error(), test.warning) {
				t.Fatalf("got %v, want the warning %q", problems, test.warning)
			}
			m := load(t, files)
			for request, want := range test.requests {
				if got := needs(m, request); got != want {
					t.Errorf("%s: got %q, want %q", request, got, want)
				}
			}
		})
	}
}

func TestProblemsNamePlaceAndFix(t *testing.T) {
	var crowded strings.Builder
	for i := range maxChecks + 1 {
		// Each splits one and the same path differently between server and resource.
		fmt.Fprintf(&crowded, "\n  %q: {servers: [{url: %q}], get: {}}", strings.Repeat("/a", i+1), strings.Repeat("/a", maxChecks-i))
	}
	for text, want := range map[string]string{
		"":                                             "api.yaml:1:1: expected one OpenAPI document, found 0",
		"swagger: '1.2'":                               `or "swagger: '2.0'"`,
		"swagger: '2.0'\nbasePath: /{v}":               `api.yaml:2:11: the base path "/{v}"`,
		head:                                           "has no operations",
		head + "paths: {a: {get: {}}}":                 `api.yaml:3:9: path "a": it does not start with "/"`,
		head + "paths: {/a/../b: {get: }}":             "a dot segment",
		head + "paths: {'/{a': {get: {}}}":             "stray brace",
		head + "paths: {/a: {get: [x]}}":               "expected a mapping",
		head + "paths:" + crowded.String():             "more than 100 checks",
		head + "paths: {/a: {$ref: a.yml}}":            "bundle its files",
		head + "paths: {/a: {$ref: '#/info/title/x'}}": "leads to no path item",
		head + "paths: {/a: {$ref: '#/paths/~1a'}}":    "in a circle",
		head + "servers: [{url: '/{v}'}]\npaths: {/a: {get: {}}}": "--base-path",
	} {
		var problems problem.List
		if Generate("api.yaml", []byte(text), Options{}, &problems); !strings.Contains(problems.Errors().Error(), want) {
			t.Errorf("%.200s:\n got %v\nwant %s", text, problems.Errors(), want)
		}
	}
}

func TestDefaultGroupIsNeverOneOfKubernetes(t *testing.T) {
	for title, want := range map[string]string{"Apps": "apps.api", "The Shop API": "the-shop.api", "*": "untitled.api", "rbac.authorization.k8s.io": "rbac-authorization-k8s-io.api"} {
		if got := groupFromTitle(title); got != want {
			t.Errorf("%s: got %s, want %s", title, got, want)
		}
	}
}

func TestAColonSegmentIsWarnedOfInTheDocumentAndStaysLiteral(t *testing.T) {
	var problems problem.List
	files := Generate("api.yaml", []byte(`{openapi: 3.1.0, paths: {"/users/:id": {get: {}}}}`), Options{}, &problems)
	if got := load(t, files).Routes; len(got) != 1 || got[0].Match.Path[1].Literal != ":id" {
		t.Errorf("got routes %+v", got)
	}
	if !strings.Contains(fmt.Sprint(problems), "a parameter is written {name}") {
		t.Errorf("got problems %v", problems)
	}
}

func TestWhatWouldBeMisreadDrawsAWarning(t *testing.T) {
	for text, want := range map[string]string{
		head + "paths: {/a: {get: {}, DELETE: {}}}":                                                                           `"DELETE" is no part of a path item, and gets no route (did you mean "delete"?)`,
		head + "servers: [{url: api.example.com/v1}]\npaths: {/a: {get: {}}}":                                                 "without a scheme",
		head + "security: [{token: []}, {}]\npaths: {/a: {get: {}}}":                                                          "makes signing in optional",
		head + "paths: {/admin: {get: {}}}":                                                                                   "--include-admin",
		head + "paths: {'/{a}': {get: {parameters: [{in: path, name: a, example: x%2fy}]}}}":                                  "allowEncodedSlash: true",
		head + "paths: {'/{a}': {parameters: [$ref: '#/x-a'], get: {}}}\nx-a: {in: path, name: a, schema: {examples: [x/y]}}": "allowEncodedSlash: true",
		head + "paths: {/a: {get: {tags: admin}}}":                                                                            "tags is not a list",
		"swagger: '2.0'\npaths: {'/{a}': {get: {parameters: [{in: Path, name: a, pattern: a/b}]}}}":                           `(did you mean "path"?)`,
		head + "basePath: /v1\npaths: {/a: {get: {}}}":                                                                        "OpenAPI 3 has no basePath",
		"swagger: '2.0'\nservers: [{url: /v1}]\npaths: {/a: {get: {}}}":                                                       "Swagger 2 has no servers",
		"openapi: 3.1.0\ninfo: {title: Магазин}\npaths: {/a: {get: {}}}":                                                      `"untitled.api" leaves out letters`,
	} {
		var problems problem.List
		if Generate("api.yaml", []byte(text), Options{}, &problems); len(problems) != 1 || !problems[0].Warning || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%s:\n got %v\nwant %s", text, problems, want)
		}
	}
}

func TestUnrelatedOperationsShareNoPermissionUnlessAskedTo(t *testing.T) {
	for paths, want := range map[string]int{
		`/snapshots: {get: {}}, "/projects/{p}/snapshots": {get: {}}`:                  2,
		`"/a/{x}/issues/comments": {get: {}}, "/a/{x}/issues/{i}/comments": {get: {}}`: 2,
		`"/a/{x}/keys": {delete: {}}, "/a/{x}/keys/{k}": {delete: {}}`:                 2,
		`"/a/{x}": {get: {}}, "/a/{x}/{y}": {get: {}}`:                                 2,
		`/jobs/stop: {post: {}}, "/jobs/{id}/stop": {post: {}}`:                        2,
		`/: {get: {}}, /root: {get: {}}`:                                               2,
		`/api/keys: {get: {}}, /keys: {get: {}}`:                                       2,
		`/v1/keys: {get: {tags: [staff]}}, /v2/keys: {get: {tags: [user]}}`:            2,
		`/v1/keys: {get: {servers: [{url: /admin}]}}, /v2/keys: {get: {}}`:             2,
		`/v1/keys: {get: {}, head: {}}, /v2/keys: {get: {}}`:                           1,
		`/keys: {get: {servers: [{url: /a}, {url: /b}]}}`:                              1,
		`"/a/{x}/keys": {get: {}}, "/a/{x}/keys/{k}": {get: {}}`:                       1,
		`/snapshots: {get: {security: []}}, "/projects/{p}/snapshots": {get: {}}`:      1,
	} {
		permissions := func(share bool) (all []string) {
			var problems problem.List
			text := []byte(head + `paths: {"/projects/{p}": {put: {}}, ` + paths + "}")
			for _, r := range load(t, Generate("api.yaml", text, Options{NamespaceParameters: []string{"p"}, SharePermissions: share}, &problems)).Routes {
				if len(r.Requirements) > 0 && r.Format(r.Requirements[0].Verb) != "update" {
					all = append(all, r.Format(r.Requirements[0].Resource)+"/"+r.Format(r.Requirements[0].Subresource))
				}
			}
			return slices.Compact(slices.Sorted(slices.Values(all)))
		}
		// A deny rule for the shared name covers what is below it.
		shared, apart := permissions(true), permissions(false)
		if len(shared) != 1 || len(apart) != want || slices.ContainsFunc(apart, func(name string) bool { return !strings.HasPrefix(name, shared[0]) }) {
			t.Errorf("%s: got %q, and %q if asked to share", paths, apart, shared)
		}
	}
}

func TestTheGeneralRolesLackTheAdministratorsOperationsUnlessAskedFor(t *testing.T) {
	const text = head + `paths:
  /badminton: {get: {tags: [users], security: [{oauth: [admin]}, {oauth: [read]}]}}
  /admin/users: {get: {tags: [users]}}
  /a: {get: {tags: [users, Administration]}}
  /b: {get: {operationId: siteAdminListKeys}}
  /c: {get: {security: [{oauth: ["admin:org"]}]}}
  /d: {get: {x-internal: true}}
  /e: {get: {tags: [ops]}}`
	var problems problem.List
	got := grants(t, Generate("api.yaml", []byte(text), Options{APIGroup: "g", AdminTags: []string{"ops"}}, &problems))
	for _, role := range []string{"g-reader", "g-writer", "g:users-reader"} {
		if !slices.Equal(got[role], []string{"list g badminton"}) || len(got["g:admin-reader"]) != 4 || len(problems) > 0 {
			t.Errorf("%s: got %q, %v", role, got, problems)
		}
	}
	if got := grants(t, Generate("api.yaml", []byte(text), Options{APIGroup: "g", IncludeAdmin: true}, &problems)); len(got["g-reader"]) != 7 {
		t.Errorf("if asked for, got %q", got)
	}
}

func TestEachTagHasItsOwnRoles(t *testing.T) {
	var problems problem.List
	files := Generate("api.yaml", []byte(head+`paths:
  /admin/keys: {get: {tags: [Site Admin]}}
  /orders: {get: {tags: [orders, Café]}, post: {tags: [orders, "Cafe\u0301"]}}
  /ping: {get: {tags: [status], security: []}, post: {}}
  /cpp: {put: {tags: [C++]}}
  /cs: {put: {tags: ["C#"]}}`), Options{APIGroup: "g"}, &problems)
	load(t, files)
	digest := func(tag string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(tag)))[:8] }
	want := map[string][]string{
		"g-reader":            {"list g orders"},
		"g-writer":            {"create g orders", "create g ping", "list g orders", "update g cpp", "update g cs"},
		"g:site-admin-reader": {"list g admin/keys"}, "g:site-admin-writer": {"list g admin/keys"},
		"g:orders-reader": {"list g orders"}, "g:orders-writer": {"create g orders", "list g orders"},
		"g:café-reader": {"list g orders"}, "g:café-writer": {"create g orders", "list g orders"},
		"g:untagged-writer":                {"create g ping"},
		"g:c." + digest("C++") + "-writer": {"update g cpp"}, "g:c." + digest("C#") + "-writer": {"update g cs"},
	}
	if got := grants(t, files); !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q", got)
	}
	if len(problems) != 2 || !strings.Contains(problems.Error(), `the tag "C#" is not the only one`) {
		t.Errorf("got problems %v", problems)
	}
}

func FuzzGenerate(f *testing.F) {
	shop, err := os.ReadFile("../../../examples/shop/openapi.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(shop, "tenant", false)
	f.Add([]byte(`{"openapi":"3.0.0","paths":{"/a/{b}":{"get":{"security":[]},"put":{}}}}`), "b", true)
	for _, test := range mappings() {
		f.Add(test.text(), strings.Join(test.options.NamespaceParameters, " "), false)
	}
	f.Fuzz(func(t *testing.T, text []byte, namespaceParameters string, isJSON bool) {
		var problems problem.List
		files := Generate(map[bool]string{false: "api.yaml", true: "api.json"}[isJSON], text, Options{NamespaceParameters: strings.Fields(namespaceParameters), WholePaths: len(text)%2 == 0}, &problems)
		if len(problems.Errors()) == 0 {
			load(t, files)
		}
	})
}

// FuzzText keeps the document valid, so that every input reaches the output.
func FuzzText(f *testing.F) {
	f.Add("Shop", "getOrder", "/v1/{t}/orders/{id}", "/v1/{x}/orders/{id}:cancel")
	f.Add("---", "a: b # c", "/null/{param.x}", "/*/%2a")
	f.Fuzz(func(t *testing.T, title, id, first, second string) {
		text := fmt.Sprintf("openapi: 3.1.0\ninfo: {title: %+q}\npaths: {%+q: {get: {operationId: %+[3]q, tags: [%+[3]q]}, head: {}}, %+q: {get: {operationId: %+[3]q}}}", title, first, id, second)
		var problems problem.List
		files := Generate("api.yaml", []byte(text), Options{}, &problems)
		if len(problems.Errors()) == 0 && slices.ContainsFunc(load(t, files).Routes, func(r *routes.Route) bool { return r.Public }) {
			t.Fatalf("a public route from\n%s", text)
		}
	})
}
