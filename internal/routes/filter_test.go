package routes

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

const (
	keepByID     = `keep: [{verb: use, resource: models, name: "{item.id}"}]`
	listsOnGet   = `match: {methods: [GET], path: "/{t}"}, require: [{resource: models, namespace: "{t}"}], `
	listsOverMCP = `match: {methods: [POST], path: /mcp, body: {method: tools/list}}, protocol: mcp, require: [{verb: list, resource: tools}], `
	listCall     = `POST /mcp | {"id":7,"method":"tools/list"}`
)

func TestAFilterThatCannotHoldDoesNotLoad(t *testing.T) {
	const filter = `filter: {items: data, ` + keepByID + `}`
	for route, want := range map[string]string{
		`match: {path: /a}, require: [{resource: a}], ` + filter:               "needs methods: [GET]",
		`match: {methods: [GET, DELETE]}, require: [{resource: a}], ` + filter: "needs methods: [GET]",
		`match: {methods: [GET]}, public: true, ` + filter:                     "filter needs require",
		strings.Replace(listsOverMCP, "tools/list", "tools/call", 1) + filter:  "one method that lists",
		listsOverMCP + filter: "write result.data",
		listsOverMCP + `filter: {items: result.tools, pass: [id], ` + keepByID + `}`:           "its id always does",
		listsOnGet + `filter: {` + keepByID + `}`:                                              "items is required",
		listsOnGet + `filter: {items: a..b, ` + keepByID + `}`:                                 "the path of a list",
		listsOnGet + `filter: {items: data}`:                                                   "filter needs keep",
		listsOnGet + `filter: {items: a.b, pass: [a], ` + keepByID + `}`:                       "overlaps items",
		listsOnGet + `filter: {items: data, pass: [Data], ` + keepByID + `}`:                   "overlaps items",
		listsOnGet + `filter: {items: data, keep: [{resource: a, name: "{item.id}"}]}`:         "give a verb",
		listsOnGet + `filter: {items: data, keep: [{verb: use, resource: a}]}`:                 "does not tell one item from another",
		listsOnGet + filter + `, setHeaders: {x-tenant: "{t}"}`:                                "{t} is not checked",
		listsOnGet + filter + `, setHeaders: {x-item: "{item.id}"}`:                            "only a filter's keep",
		`match: {methods: [GET]}, require: [{resource: models, name: "{item.id}"}], ` + filter: "only a filter's keep",
	} {
		if _, problems := parse("- {name: r, " + route + "}"); !strings.Contains(problems.Errors().Error(), want) {
			t.Errorf("%s: got %v, want %q", route, problems, want)
		}
	}
}

// sifted keeps the items whose names start with "ok".
func sifted(t testing.TB, route, request, document string) (string, error) {
	t.Helper()
	m, problems := parse("- {name: r, " + route + "}")
	plan, err := m.Route(requestOf(request))
	if len(problems) > 0 || err != nil || plan.Filter == nil {
		t.Fatalf("%s has no filter for %s: %v %v", route, request, problems, err)
	}
	return plan.Filter.Apply(document, func(checks []attributes.Attributes) bool {
		return !slices.ContainsFunc(checks, func(a attributes.Attributes) bool { return !strings.HasPrefix(a.Name, "ok") })
	})
}

func TestAFilterShowsOnlyWhatItNames(t *testing.T) {
	const byID, tools = listsOnGet + `filter: {items: data, pass: [meta.next, object], ` + keepByID + `}`, listsOverMCP + `filter: {items: result.tools, ` + keepByID + `}`
	for _, c := range []struct{ route, document, want string }{
		{byID, `{"object": "list", "data": [ {"id": "ok", "n": 1.50}, {"id": "no"} ], "meta": {"next": 2, "first": "no"}, "more": ["no"]}`, `{"data":[{"id": "ok", "n": 1.50}],"meta":{"next":2},"object":"list"}`},
		{byID, `{"d\u0061ta":[{"\u0069d":"ok"},{"id":"\u006eo"}]}`, `{"data":[{"\u0069d":"ok"}]}`},
		{byID, `{"data":[{"id":"ok","id":"no"},{"id":"ok","ID":"no"},{"Id":"ok"},{"id":null},{},"ok",[{"id":"ok"}],{"id":"ok "},{"id":"ok\ud800"},{"id":["ok","no"]}]}`, `{"data":[]}`},
		{byID, `{"data":null}`, `{"data":[]}`},
		{byID, `{"data":[],"data":[{"id":"no"}]}`, "is repeated"},
		{byID, `{"DATA":[{"id":"no"}]}`, "another spelling"},
		{byID, `{"data":{"id":"ok"}}`, "is no list"},
		{byID, `{"data":[]} {"data":[{"id":"no"}]}`, "is not one JSON"},
		{byID, `[{"data":[]}]`, "inside a list"},
		{listsOnGet + `filter: {items: ".", keep: [{verb: use, resource: a, name: "{item}"}]}`, `["ok1", "no", "ok2", 3]`, `["ok1","ok2"]`},
		{listsOnGet + `filter: {items: ".", ` + keepByID + `}, admit: {item.id: "[a-z]+"}, split: {item.id: ","}`, `[{"id":"ok1"},{"id":"ok,no"},{"id":"ok,oka"}]`, `[{"id":"ok,oka"}]`},
		{tools, `{"id":"x","result":{"tools":[{"id":"ok"},{"id":"no"}],"ttlMs":9,"cacheScope":"public","_meta":"no"}}`, `{"id":7,"jsonrpc":"2.0","result":{"cacheScope":"private","tools":[{"id":"ok"}],"ttlMs":0}}`},
		{tools, `{"id":"x","error":{"code":-32601,"message":"no","data":"no"}}`, `{"error":{"code":-32601,"message":"the MCP server answered with an error"},"id":7,"jsonrpc":"2.0"}`},
		{tools, `{"method":"notifications/message","params":"no"}`, ""},
	} {
		request := "GET /north"
		if c.route == tools {
			request = listCall
		}
		if got, err := sifted(t, c.route, request, c.document); err == nil && got != c.want || err != nil && (c.want == "" || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %s and %v, want %s", c.document, got, err, c.want)
		}
	}
}

func TestARequestWithNoListToAnswerHasNoFilter(t *testing.T) {
	m, _ := parse("- {name: a, " + listsOverMCP + `filter: {items: result.tools, ` + keepByID + "}}\n- {name: b, " + listsOnGet + `filter: {items: data, ` + keepByID + "}}")
	for _, request := range []string{"HEAD /north", `POST /mcp | {"method":"tools/list"}`, `POST /mcp | {"ID":7,"method":"tools/list"}`, `POST /mcp | {"id":7,"id":8,"method":"tools/list"}`} {
		if plan, err := m.Route(requestOf(request)); err != nil || len(plan.Checks) == 0 || plan.Filter != nil {
			t.Errorf("%s: got %+v and %v", request, plan, err)
		}
	}
}

// FuzzFilter reads the result with Go's decoder, which ignores case and takes the last of two keys.
func FuzzFilter(f *testing.F) {
	f.Add(`{"data":[{"id":"ok"},{"id":"no"},{"id":"ok","ID":"no"}],"object":1}`)
	f.Fuzz(func(t *testing.T, document string) {
		got, err := sifted(t, listsOnGet+`filter: {items: data, pass: [object], `+keepByID+`}`, "GET /north", document)
		if err != nil {
			return
		}
		var read struct {
			Data []struct{ ID json.RawMessage }
		}
		if err := json.Unmarshal([]byte(got), &read); err != nil {
			t.Fatalf("%s: %v", got, err)
		}
		for _, item := range read.Data {
			var names []string
			err := json.Unmarshal([]byte("["+strings.Trim(string(item.ID), "[]")+"]"), &names)
			if err != nil || len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, "ok") }) {
				t.Errorf("%s shows %s", got, item.ID)
			}
		}
	})
}

func TestATeamsFilterShowsNoItemOfAnotherNamespace(t *testing.T) {
	m, _ := parse(`- {name: r, ` + listsOnGet + `filter: {items: ".", keep: [{verb: get, resource: a, namespace: "{item}"}]}}`)
	plan, err := m.Route(requestOf("GET /pay"))
	if (&Owner{Namespaces: []string{"pay*"}}).confinePlan(&plan); err != nil {
		t.Fatal(err)
	}
	if got, err := plan.Filter.Apply(`["pay","search","pay-eu"]`, func([]attributes.Attributes) bool { return true }); got != `["pay","pay-eu"]` {
		t.Errorf("got %s and %v", got, err)
	}
}
