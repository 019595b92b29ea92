package openapi

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/routes"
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
	reader, writer, _ := strings.Cut(files.Roles, "\n---\n")
	for text, want := range map[string][]string{reader: reads, writer: asked} {
		var role rbacv1.ClusterRole
		err := yaml.UnmarshalStrict([]byte(text), &role)
		var granted []string
		for _, rule := range role.Rules {
			for _, verb := range rule.Verbs {
				granted = append(granted, verb+" "+strings.Join(rule.APIGroups, ",")+" "+strings.Join(rule.Resources, ","))
			}
		}
		if slices.Sort(granted); err != nil || !slices.Equal(granted, want) || strings.Contains(text, "*") {
			t.Fatalf("want a role with %q, got error %v and\n%s", want, err, text)
		}
	}
	return m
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

func mappings() []mapping {
	tenant := Options{NamespaceParameter: "t"}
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
			"GET /tenants/a": "get tenants a @a", "GET /tenants/a/orders": "list orders @a", "GET /v1/tenants/a/orders/7": "get orders 7 @a", "GET /orders": "list orders",
		}},
		{"namespace under two prefixes", `paths: {"/carts/{t}/items": {get: {}}, "/orders/{t}/items": {get: {}}}`, tenant, "", map[string]string{
			"GET /carts/a/items": "list carts/items @a", "GET /orders/a/items": "list orders/items @a",
		}},
		{"servers", `servers: [{url: "https://{region}.example.com:{port}/{base}/", variables: {base: {default: shop/v1}, port: {default: 443}}}, {url: ./beta}, {url: /beta}]
paths:
  /orders: {get: {}, post: {servers: [{url: "//upload.example.com"}]}}
  /files: {servers: [{url: /static}], get: {}}`, Options{}, "", map[string]string{
			"GET /shop/v1/orders": "list orders", "GET /beta/orders": "list orders", "GET /orders": "",
			"POST /orders": "create orders", "POST /beta/orders": "", "GET /static/files": "list files",
		}},
		{"base path given", `{servers: [{url: "/{x}"}], paths: {/orders: {get: {servers: [{url: /b}]}}}}`, Options{BasePath: "/"}, "", map[string]string{
			"GET /orders": "list orders", "GET /b/orders": "",
		}},
		{"public only by the operation's own word", `security: []
paths:
  /a: {get: {security: []}, post: {}}
  /b: {get: {security: [{}]}, put: {security: }}
  /c/count: {get: {security: []}}
  /c/{id}: {get: {}}`, Options{}, "", map[string]string{
			"GET /a": "public", "POST /a": "create a", "GET /b": "list b", "PUT /b": "update b", "GET /c/count": "public", "GET /c/7": "get c 7",
		}},
		{"public and ambiguous", `paths: {"/docs/{page}": {get: {security: []}}, "/{user}/secrets": {get: {}}}`, Options{}, "its route is not", map[string]string{
			"GET /docs/secrets": "get docs secrets",
		}},
		{"public and widened", `paths: {"/files/{name}.png": {get: {security: []}}, "/a?public": {get: {security: []}}}`, Options{}, "its route is not", map[string]string{
			"GET /files/key.pem": "get files", "GET /a": "list a",
		}},
		{"custom method beside a public route", `paths: {"/jobs/{id}": {post: {security: []}}, "/jobs/{job}:cancel": {post: {}}}`, Options{}, "grants of both", map[string]string{
			"POST /jobs/7:cancel": "create jobs",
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
		head + "paths: {/a: {get: {}, DELETE: {}}}":                           `"DELETE" is no part of a path item, and gets no route (did you mean "delete"?)`,
		head + "servers: [{url: api.example.com/v1}]\npaths: {/a: {get: {}}}": "without a scheme",
		head + "basePath: /v1\npaths: {/a: {get: {}}}":                        "OpenAPI 3 has no basePath",
		"swagger: '2.0'\nservers: [{url: /v1}]\npaths: {/a: {get: {}}}":       "Swagger 2 has no servers",
		"openapi: 3.1.0\ninfo: {title: Магазин}\npaths: {/a: {get: {}}}":      `"untitled.api" leaves out letters`,
	} {
		var problems problem.List
		if Generate("api.yaml", []byte(text), Options{}, &problems); len(problems) != 1 || !problems[0].Warning || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%s:\n got %v\nwant %s", text, problems, want)
		}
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
		f.Add(test.text(), test.options.NamespaceParameter, false)
	}
	f.Fuzz(func(t *testing.T, text []byte, namespaceParameter string, isJSON bool) {
		var problems problem.List
		files := Generate(map[bool]string{false: "api.yaml", true: "api.json"}[isJSON], text, Options{NamespaceParameter: namespaceParameter}, &problems)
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
		text := fmt.Sprintf("openapi: 3.1.0\ninfo: {title: %+q}\npaths: {%+q: {get: {operationId: %+[3]q}, head: {}}, %+q: {get: {operationId: %+[3]q}}}", title, first, id, second)
		var problems problem.List
		files := Generate("api.yaml", []byte(text), Options{}, &problems)
		if len(problems.Errors()) == 0 && slices.ContainsFunc(load(t, files).Routes, func(r *routes.Route) bool { return r.Public }) {
			t.Fatalf("a public route from\n%s", text)
		}
	})
}
