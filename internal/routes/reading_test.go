package routes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
)

const readingRoutes = `
- {name: search, match: {path: /search}, require: [{verb: list, resource: orders, namespace: "{query.namespace}"}]}
- {name: filter, match: {path: /filter}, require: [{verb: list, resource: orders, namespace: "{query.filter[tenant]}"}]}
- {name: apart, match: {path: /apart}, form: ignore, require: [{verb: list, resource: orders, namespace: "{query.namespace}"}]}
- {name: rpc, match: {path: /rpc}, require: [{verb: call, resource: tools, name: "{body.params.name}"}]}
- {name: make, match: {path: /make}, require: [{verb: create, resource: orders, namespace: "{body.namespace}"}]}
- {name: both, match: {path: /both}, require: [{verb: get, resource: orders, namespace: "{query.ns}"}, {verb: create, resource: orders, namespace: "{body.ns}"}]}
- {name: report, match: {path: /report}, require: [{verb: get, resource: reports, namespace: "{header.x-tenant}"}]}
- {name: export, match: {methods: [GET], path: /orders/export}, require: [{verb: export, resource: orders}]}
- {name: order, match: {methods: [GET, POST, DELETE], path: "/orders/{id}"}, require: [{resource: orders, name: "{id}"}]}
- {name: wipe, match: {path: /run, query: {op: wipe}}, require: [{verb: wipe, resource: jobs}]}
- {name: run, match: {path: /run, query: {op: "{op}"}}, require: [{verb: run, resource: jobs, name: "{op}"}]}
- {name: upper, match: {grpc: a.Links/GetURL}, require: [{verb: get, resource: urls}]}
- {name: lower, match: {grpc: a.Links/GetUrl}, require: [{verb: get, resource: links}]}
- {name: others, match: {grpc: "a.Links/{method}"}, require: [{verb: call, resource: links}]}
- {name: sign-up, match: {methods: [POST], path: /users}, public: true}
- {name: users, match: {path: /users}, requireAny: [{resource: users}, {resource: admins}]}
- {name: purge, match: {methods: [DELETE], path: /cache}, require: [{resource: caches, namespace: "{query.namespace}"}]}
- {name: warm, match: {methods: [POST], path: /cache}, requireAny: [{resource: caches}, {resource: admins}]}
`

const (
	asForm = " | content-type: application/x-www-form-urlencoded"
	asJSON = " | content-type: application/json"
	inDev  = "list orders dev"
)

func TestAQueryHasOneReading(t *testing.T) {
	table := [][2]string{
		{"GET /search?" + strings.Repeat("&", 1000) + "namespace=dev", "400 more than 1000 parameters"},
		{"GET /search?" + strings.Repeat("&", 999) + "namespace=dev", inDev},
		{"GET /search?namespace=dev]=x", `400 "]="`},
		{"GET /search?namespace=dev%5d=x", `400 "]="`},
		{"GET /search?namespace=dev%FF", "400 not UTF-8"},
		{"GET /search?namespace=dév", "400 percent-encode it"},
		{"GET /search?namespace=d%C3%A9v", "list orders dév"},
		{"GET /search?namespace=a+b%20c", "list orders a b c"},
		{"GET /search?namespace=prod+", "400 some backends trim"},
		{"GET /search?namespace=%C2%A0prod", "400 some backends trim"},
		{"GET /search?namespace=dev | content-type: text/plain; charset=utf-16", "400 names a charset"},
		{"GET /apart?namespace=dev | content-type: text/plain; charset=utf-7", "400 names a charset"},
		{"GET /search?namespace=d%C3%A9v | content-type: text/plain; charset=latin1", "400 is not ASCII"},
		{"GET /report | x-tenant: dév", "400 is not ASCII"},
	}
	for key := range strings.FieldsSeq("Namespace namespace[] namespace[x] [namespace] [namespace]x namespace.x %EF%BB%BFnamespace +namespace namespace%00x ?namespace name_space name%C5%BFpace") {
		table = append(table, [2]string{"GET /search?namespace=dev&" + key + "=prod", "400 another spelling"})
	}
	for key := range strings.FieldsSeq("filter filter[] filter[tenant][] filter[tenant][x] filter[][tenant] [filter][tenant] filter[tenant]x filter[tenant filter.tenant filter_tenant filter[a]x[b] filter" + strings.Repeat("[a]", 70)) {
		table = append(table, [2]string{"GET /filter?filter[tenant]=dev&" + key + "=prod", "400 another spelling"})
	}
	for more := range strings.FieldsSeq("& &&a &flag &=x &ids[]=1&ids[]=2 &match[]=up{job=%22a%22} &match%5B%5D= &a[b][c][d][e][f][g]=1 &$top=1 &_=1 &_namespace=a &namespaces=a " +
		"&namespace_id=a &x[namespace]=a &q=é &q=%FF &a[=1 &q=a[1]=2 &filter[status]=a&filter[tags][]=b &filters=1") {
		table = append(table, [2]string{"GET /search?namespace=dev" + more, inDev}, [2]string{"GET /filter?filter%5Btenant%5D=dev" + more, inDev})
	}
	expectPlans(t, readingRoutes, table)
}

func TestABodyCannotGiveAParameterAnotherValue(t *testing.T) {
	const post, filter = "POST /search?namespace=dev", "POST /filter?filter[tenant]=dev"
	expectPlans(t, readingRoutes, [][2]string{
		{post + asForm + " | \xef\xbb\xbfnamespace=prod", "400 another spelling"},
		{post + asForm + "; charset=ISO-8859-1 | note=%E9&namespace=dev&", inDev},
		{post + asForm + ` | {"sent":"by curl -d"}`, inDev},
		{post + asForm + " | connection: content-type | a=b", "400 named in Connection"},
		{post + " | content-type: text/plain | namespace=prod", inDev},
		{post + " | content-type: application/x-ndjson | content-length: 9 | ?", inDev},

		{post + ` | {"namespace":"prod"}`, inDev + ", list orders prod"},
		{post + ` | {"namespace":"dev","item":{"namespace":"prod"}}`, inDev},
		{post + ` | [{"namespace":"prod"}]`, inDev},
		{post + ` | {"Namespace":"prod"}`, "400 another spelling"},
		{post + ` | {"namespace":null}`, "400 is not a string"},
		{post + " | \xef\xbb\xbf" + `{"namespace":"prod"}`, "400 is not one JSON"},
		{post + ` | content-type: text/x-json | {"namespace":"prod"}`, inDev + ", list orders prod"},
		{post + ` | content-type: text/plain; a=/json | {"namespace":"prod"}`, "400 names a second type"},
		{post + ` | content-encoding: gzip | {}`, "400 is compressed"},
		{post + asJSON + " | ?", "400 form: ignore"},
		{"GET /search?namespace=dev" + asJSON + " | content-length: 20 | ?", "400 was not sent"},
		{"POST /apart?namespace=dev" + asJSON + " | ?", inDev},
		{filter + ` | {"filter":{"tenant":"prod"}}`, inDev + ", list orders prod"},
		{filter + ` | {"filter[tenant]":"prod"}`, inDev + ", list orders prod"},
		{filter + ` | {"filter":{}}`, "400 could be replaced"},
		{filter + ` | {"filter":{},"filter[tenant]":"dev"}`, "400 could be replaced"},
		{filter + asForm + " | filter[status]=open", "400 could be replaced"},
		{filter + asForm + " | filter[status]=open&filter[tenant]=dev", inDev},
		{filter + asForm + " | filter[status]=open" + strings.Repeat("&", 1000) + "filter[tenant]=dev", "400 could be replaced"},
		{`POST /run?op=build | {"op":"wipe"}`, "400 is repeated"},
		{`POST /run?op=build | {"op":"build"}`, "run jobs build"},
		{`POST /run | {"op":"wipe"}`, `403 "op"`},

		{`POST /make?namespace=prod | {"namespace":"dev"}`, "400 could be replaced by a parameter"},
		{`POST /make?namespace=dev&a=%;b | {"namespace":"dev"}`, "create orders dev"},
		{`POST /rpc?params[name]=wipe | {"params":{"name":"search"}}`, "400 could be replaced by a parameter"},
		{`POST /both?ns=a | {"ns":"b"}`, "get orders a, create orders b"},
	})
}

func TestABodyThatCannotBeRuledOutIsMadeOpaque(t *testing.T) {
	m := mustParse(t, readingRoutes)
	const opaque = "[{content-type application/octet-stream}]"
	for line, want := range map[string]string{
		"POST /search?namespace=dev | ?":                  opaque,
		"POST /run?op=build | ?":                          opaque,
		"GET /search?namespace=dev" + asJSON + " | ?":     opaque,
		"POST /cache?namespace=dev&_method=DELETE | ?":    opaque,
		"GET /search?namespace=dev | ?":                   "[]",
		"POST /search?namespace=dev":                      "[]",
		"POST /apart?namespace=dev | ?":                   "[]",
		"POST /orders/7 | ?":                              "[]",
		"POST /search?namespace=dev" + asJSON + " | null": "[]",
	} {
		if plan, err := decide.PlanFor(requestOf(line), m.Route); fmt.Sprint(plan.SetHeaders) != want || err != nil {
			t.Errorf("%s: got %v and %v, want %s", line, plan.SetHeaders, err, want)
		}
	}
}

func TestJSONHasOneReading(t *testing.T) {
	const post, search = "POST /rpc" + asJSON, ` | {"params":{"name":"search"}}`
	expectPlans(t, readingRoutes, [][2]string{
		{post + `; charset=utf-7; charset*0=utf-8 | {"params":{"name":"search","x":"+ACI-,+ACI-name+ACI-:+ACI-wipe"}}`, "400 names a charset"},
		{post + "; charset*0=utf-8; charset=utf-7" + search, "400 is not plain"},
		{post + "; charset=utf8" + search, "call tools search"},
		{post + "; charset=ISO-8859-1" + search, "call tools search"},
		{post + `; charset=ISO-8859-1 | {"params":{"name":"é"}}`, "400 is not ASCII"},
		{post + ` | {"params":{"name":"search","text":"\ud83d","\ude00":1}}`, "call tools search"},
		{post + ` | {"params":{"name":"search\ud83d"}}`, "400 half a surrogate pair"},
		{post + ` | {"params":{"name":"search","na\ud83dme":"wipe"}}`, "400 is repeated"},
	})
}

func TestALiteralHasOneReading(t *testing.T) {
	expectPlans(t, readingRoutes, [][2]string{
		{"GET /orders/export", "export orders"},
		{"GET /orders/EXPORT", "400 ignores case"},
		{"GET /orders/%45xport/", "400 ignores case"},
		{"GET /orders/AB7", "get orders AB7"},
		{"DELETE /orders/EXPORT", "delete orders EXPORT"},
		{"GET /ORDERS/7", "403 "},
		{"GET /orders/%65xport", "export orders, get orders export"},
		{"GET /%6Frders/7", "get orders 7"},
		{"POST /a.Links/GetURL", "get urls"},
		{"POST /a.Links/GetUrl", "get links"},
		{"POST /a.Links/geturl", "400 ignores case"},
		{"POST /a.Links/List", "call links"},
		{"GET /run?op=WIPE", "400 differs only in case"},
		{"GET /run?op=Build", "run jobs Build"},
	})
	expectPlans(t, `
- {name: move, match: {path: "/files/{file}", query: {from: "{from}"}}, require: [{resource: files}]}
- {name: all, match: {path: "/{rest...}"}, public: true}`, [][2]string{{"GET /Files/a?from=b", "400 ignores case"}, {"GET /Other", "public"}})
	expectPlans(t, `
- {name: wipe, match: {path: /jobs/all, query: {op: wipe}}, require: [{resource: all}]}
- {name: job, match: {path: "/jobs/{job}", query: {op: "{op}"}}, caseSensitive: true, require: [{resource: jobs}]}`,
		[][2]string{{"GET /jobs/ALL?op=wipe", "list jobs"}, {"GET /jobs/all?op=WIPE", "list jobs"}})
}

func TestAnOverriddenMethodIsCheckedToo(t *testing.T) {
	const post, both = "POST /orders/7", "create orders 7, delete orders 7"
	expectPlans(t, readingRoutes, [][2]string{
		{post + " | x-http-method-override: DELETE", both},
		{post + "?_method=delete", both},
		{post + asForm + " | a=1&_method=DELETE", both},
		{post + asForm + " | content-length: 9 | ?", "create orders 7"},
		{post + "?_method=POST", "create orders 7"},
		{post + "?_method=PUT", "403 as PUT"},
		{"POST /orders/export?_method=GET", "create orders export, export orders"},
		{"POST /search?namespace=dev&_method=GET", inDev},
		{"POST /users?_method=DELETE", "deletecollection users, deletecollection admins"},
		{"POST /cache?_method=DELETE", "400 overrides its method with DELETE, and then the query parameter"},
		{"POST /cache?_method=DELETE&namespace=a", "create caches, create admins, deletecollection caches a, deletecollection caches a"},
		{post + " | content-encoding: gzip | {}", "400 form: ignore"},
		{"POST /apart?namespace=dev | content-encoding: gzip | {}", inDev},
	})
}
