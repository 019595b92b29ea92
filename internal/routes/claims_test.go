package routes

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
)

const edgeRoutes = `
- name: move
  match: {methods: [POST], path: "/teams/{team}/{file...}", query: {mv.from: "/teams/{source}/{from...}"}}
  require: [{verb: create, resource: files, namespace: "{team}"}, {verb: delete, resource: files, namespace: "{source}"}]
- {name: upload, match: {methods: [POST], path: "/teams/{team}/{file...}"}, require: [{verb: create, resource: files, namespace: "{team}"}]}
- name: manifest
  match: {hosts: ["{tenant}.r.example"], path: "/v2/{repository...}/manifests/{tag}"}
  require: [{resource: manifests, namespace: "{tenant}", name: "{repository}"}]
- {name: purge, match: {methods: [POST], path: "/things/{id}:purge"}, require: [{verb: purge, resource: things, name: "{id}"}]}
- {name: cancel, match: {methods: [POST], path: "/jobs/{job...}:cancel"}, require: [{verb: cancel, resource: jobs, name: "{job}"}]}
- {name: thing, match: {path: "/things/{id}"}, require: [{resource: things, name: "{id}"}]}
- {name: signed, match: {path: /blob, query: {signature: "{any...}", uploads: ""}}, form: ignore, public: true}
- {name: blob, match: {path: /blob}, require: [{resource: blobs}]}
- {name: doc, match: {path: /read, body: {uris: "file:///docs/{doc...}"}}, require: [{verb: get, resource: docs, name: "{doc}"}]}
- {name: fetch, match: {path: /fetch, headers: {x-url: "{url...}"}}, require: [{verb: get, resource: urls, name: "{url}"}]}
- {name: trial, match: {path: /trial, query: {op: new}}, dryRun: true, require: [{resource: trials}]}
- {name: secret-copy, match: {path: /copy, headers: {x-source: "/secret/{key...}"}}, require: [{resource: secrets}]}
- {name: copy, match: {path: /copy, headers: {x-source: "/{bucket}/{key...}"}}, require: [{resource: objects}]}
- {name: shadow, match: {path: /cat, query: {file: /etc/shadow}}, require: [{resource: secrets}]}
- {name: wipe, match: {path: /cat, query: {file: wipe}}, require: [{resource: secrets}]}
- {name: cat, match: {path: /cat, query: {file: "{file...}"}}, require: [{resource: files}]}
- name: deploy
  match: {methods: [POST], path: /mcp, body: {method: tools/call, params.name: deploy}}
  protocol: mcp
  require: [{verb: call, resource: tools, name: deploy, namespace: "{body.params.arguments.project}"}]
- {preset: mcp}
`

// requestOf reads "METHOD [HOST]TARGET | name: value | ... | BODY", where a body has no ": ".
func requestOf(line string) *attributes.Request {
	parts := strings.Split(line, " | ")
	method, address, _ := strings.Cut(parts[0], " ")
	slash := strings.Index(address, "/")
	request := &attributes.Request{Method: method, Host: address[:slash], Target: address[slash:], BodyKnown: true}
	for _, part := range parts[1:] {
		if name, value, isHeader := strings.Cut(part, ": "); isHeader {
			request.Headers = append(request.Headers, attributes.Header{Name: name, Value: value})
		} else if request.Body = part; part == "?" {
			request.Body, request.BodyKnown = "", false
		}
	}
	if _, types := request.Headers.Get("content-type"); types == 0 && request.Body != "" {
		request.Headers = append(request.Headers, attributes.Header{Name: "content-type", Value: "application/json"})
	}
	return request
}

func describePlan(plan decide.Plan, err error) string {
	switch {
	case err != nil:
		return "400 " + err.Error()
	case plan.Public:
		return "public"
	case len(plan.Checks) == 0:
		return "403 " + plan.Refusal
	}
	var needs []string
	for _, a := range plan.Checks {
		needs = append(needs, strings.Join(strings.Fields(a.Verb+" "+a.Resource+" "+a.Namespace+" "+a.Name), " "))
	}
	return strings.Join(needs, ", ")
}

// expectPlans takes "400 PART OF THE ERROR", "403 PART OF THE REASON" or all that is needed. Each plan must also survive the log.
func expectPlans(t *testing.T, routes string, table [][2]string) {
	t.Helper()
	m := mustParse(t, routes)
	for _, row := range table {
		request := requestOf(row[0])
		plan, err := decide.PlanFor(request, m.Route)
		got := describePlan(plan, err)
		if status, part, _ := strings.Cut(row[1], " "); got != row[1] && (status[0] != '4' || !strings.HasPrefix(got, status) || !strings.Contains(got, part)) {
			t.Errorf("%s:\n got %s\nwant %s", row[0], got, row[1])
		}
		path, _, _ := strings.Cut(request.Target, "?")
		if again := describePlan(m.Reroute(Recorded{Method: request.Method, Host: request.Host, Path: path, Values: plan.Values})); err == nil && again != got {
			t.Errorf("%s: the values %v give %s", row[0], plan.Values, again)
		}
	}
}

func TestNothingSlipsPastAStrictRoute(t *testing.T) {
	const form = " | content-type: application/x-www-form-urlencoded | "
	expectPlans(t, edgeRoutes, [][2]string{
		{"POST /teams/red/x?mv.from=/teams/blue/a/b", "create files red, delete files blue"},
		{"POST /teams/red/x?mv%2Efrom=%2Fteams%2Fblue", "create files red, delete files blue"},
		{"POST /teams/red/x?other=1", "create files red"},
		{"POST /teams/red/x?mv.from=/elsewhere", `403 the query parameter "mv.from"`},
		{"POST /teams/red/x?mv.from=teams/blue/a", "403 mv.from"},
		{"POST /teams/red/x?mv.from", "403 mv.from"},
		{"POST /teams/red/x" + form + "mv.from=/teams/red/a", "403 mv.from"},
		{"POST /teams/red/x" + form + "other=1", "create files red"},
		{"POST /teams/red/x?mv.from=/teams/red/a" + form + "mv.from=/teams/blue/a", "400 is repeated"},
		{"POST /teams/red/x?mv.from=/teams/red/a&mv.from=/teams/red/a", "400 is repeated"},
		{"POST /teams/red/x?mv_from=/teams/blue/a", "400 another spelling"},
		{"POST /teams/red/x" + form + "?", "400 form: ignore"},
		{"POST /teams/red/x | content-type: multipart/form-data; boundary=b | --b", "400 not plain"},
		{"POST /teams/red/x?mv.from=/teams/red/../blue/a", "400 a dot segment"},
		{"POST /teams/red/x?mv.from=/teams/red/%252e%252e/blue/a", "400 a dot segment"},
		{"POST /teams/red/x?mv.from=/teams/red/..%5Cblue", "400 a backslash"},
		{"POST /teams/red/x?mv.from=/teams//blue/a", "400 an empty segment"},
		{"POST /teams/red/x?mv.from=//teams/blue/a", "400 an empty segment"},
		{"POST /teams/red/x?mv.from=/teams/red/a%00", "400 a control character"},

		{"GET Acme.R.example:443/v2/a/manifests/b/manifests/1", "get manifests acme a/manifests/b"},
		{"GET acme.r.example/v2/manifests/1", "403 "},
		{"GET a.b.r.example/v2/a/manifests/1", "403 "},
		{"GET acme.r.example/v2/a%2Fb/manifests/1", "400 encoded slash"},

		{"POST /things/7:purge", "purge things 7"},
		{"POST /things/urn%3Aa:purge/", "purge things urn:a"},
		{"POST /things/7", "create things 7"},
		{"GET /things/7:other", "get things 7:other"},
		{"POST /things/7:other", "403 a custom method"},
		{"POST /things/7:PURGE", "403 a custom method"},
		{"POST /things/:purge", "403 a custom method"},
		{"POST /things/7%3Apurge", "400 an encoded colon"},
		{"POST /jobs/a/b:cancel", "cancel jobs a/b"},

		{"POST /blob?signature=s3cret&uploads | content-type: multipart/form-data | ?", "public"},
		{"GET /blob?uploads", "403 uploads"},
		{`POST /read | {"uris":["file:///docs/a","file:///docs/b/c"]}`, "get docs a, get docs b/c"},
		{`POST /read | {"uris":["file:///docs/a","file:///etc/passwd"]}`, "400 only some"},
		{`POST /read | {"uris":"file:///docs//a"}`, "400 an empty segment"},
		{"GET /fetch | x-url: https://a/../b", "get urls https://a/../b"},
		{"GET /fetch | x_url: a", "400 another spelling"},

		{"PUT /copy | x-source: /secret/a", "update secrets"},
		{"PUT /copy | x-source: /open/a", "update objects"},
		{"PUT /copy | x-source: /%73ecret/a", "400 is ambiguous"},
		{"PUT /copy | x-source: /secret;v/a", "400 is ambiguous"},
		{"GET /cat?file=/etc/shadow", "list secrets"},
		{"GET /cat?file=/etc/motd", "list files"},
		{"GET /cat?file=/etc/./shadow", "400 a dot segment"},
		{"GET /cat?file=/etc//shadow", "400 an empty segment"},
		{"GET /cat?file=wipe%00", "400 a control character"},
	})
}

func TestABodyMustBeWhatTheBackendWillRead(t *testing.T) {
	const post, ping = "POST /mcp | ", `{"method":"ping"}`
	expectPlans(t, edgeRoutes, [][2]string{
		{post + "content-type: Application/JSON; charset=UTF-8 | " + ping, "connect servers"},
		{post + "content-type: application/vnd.form-builder+json | content-encoding: identity | " + ping, "connect servers"},
		{post + "content-type: application/json; charset=utf-16 | " + ping, "400 not labelled as JSON"},
		{post + "content-type: application/json; x=multipart | " + ping, "400 not labelled as JSON"},
		{post + "content-type: application/json | content-type: application/json | " + ping, "400 not labelled as JSON"},
		{post + "content-type: text/plain | " + ping, "400 not labelled as JSON"},
		{post + "content-encoding: gzip | " + ping, "400 is compressed"},
		{post + "?", "400 only Envoy can"},
		{post + "{\"method\":\"ping\xff\"}", "400 not UTF-8"},
		{post + "[" + ping + "]", "400 not one JSON object"},
	})
	for want, change := range map[string]func(*attributes.Request){
		"cut short":     func(r *attributes.Request) { r.BodyKnown = false },
		"pack_as_bytes": func(r *attributes.Request) { r.BodyAsText = true },
	} {
		request := requestOf(post + `{"method":"ping","me!thod":"tools/call"}`)
		if change(request); !strings.Contains(describePlan(mustParse(t, edgeRoutes).Route(request)), want) {
			t.Errorf("no refusal names %q", want)
		}
	}
}

func TestTheMCPPreset(t *testing.T) {
	message := func(method, params string, headers ...string) string {
		return strings.Join(append(append([]string{"POST /mcp"}, headers...), fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params)), " | ")
	}
	table := [][2]string{
		{message("tools/call", `{"name":"a","arguments":{"name":"b","name":"c"}}`), "call tools a"},
		{message("tools/call", `{"name":"a"}`, "mcp-method: tools/call", "mcp-name: a"), "call tools a"},
		{message("tools/call", `{"name":"é"}`, "mcp-name: =?base64?w6k=?="), "call tools é"},
		{message("tools/call", `{"name":"a"}`, "mcp-name: b"), "400 disagrees"},
		{message("tools/call", `{"name":"a"}`, "mcp-name: a", "mcp-name: b"), "400 disagrees"},
		{message("tools/call", `{"name":"a"}`, "mcp_name: b"), "400 another spelling"},
		{message("tools/call", `{"name":"=?base64?YQ==?="}`, "mcp-name: =?base64?YQ==?="), "400 disagrees"},
		{message("tools/call", `{"name":"a","NAME":"b"}`), "400 is repeated"},
		{message("tools/call", `{}`), `403 "method"`},
		{message("tools/call", `{"name":"deploy","arguments":{"project":"p"}}`), "call tools p deploy"},
		{message("tools/call", `["a"]`), "400 inside a list"},
		{message("ping", `{}`, "mcp-method: tools/call"), "400 disagrees"},
		{message("ping", `{}`, "mcp-name: a"), "400 disagrees"},
		{message("prompts/get", `{"name":"p"}`), "get prompts p"},
		{message("resources/read", `{"uri":"file:///a,b/../c"}`, "mcp-name: file:///a,b/../c"), "get resources file:///a,b/../c"},
		{message("resources/subscribe", `{"uri":"a:b"}`), "get resources a:b"},
		{message("subscriptions/listen", `{"notifications":{"resourceSubscriptions":["x://a","x://b"]}}`), "connect servers, get resources x://a, get resources x://b"},
		{message("subscriptions/listen", `{"notifications":{"taskIds":["7","8"]}}`), "connect servers, get tasks"},
		{message("subscriptions/listen", `{"notifications":{"taskIds":["7"],"resourceSubscriptions":["x://a"]}}`), "connect servers, get tasks, get resources x://a"},
		{message("subscriptions/listen", `{"notifications":{"task_ids":["7"]}}`), "400 another spelling"},
		{message("tools/call", `{"name":"Deploy","arguments":{"project":"p"}}`), "400 differs only in case"},
		{message("completion/complete", `{"ref":{"type":"ref/prompt","name":"p"}}`), "get prompts p"},
		{message("completion/complete", `{"ref":{"type":"ref/resource","uri":"u"}}`), "get resources u"},
		{message("completion/complete", `{"ref":{"type":"ref/tool","name":"t"}}`), "403 "},
		{message("tasks/cancel", `{"taskId":"7"}`, "mcp-name: 7"), "delete tasks"},
		{message("tools/list", "null"), "list tools"},
		{message("prompts/list", "{}"), "list prompts"},
		{message("resources/list", "{}"), "list resources"},
		{message("resources/templates/list", "{}"), "list resources"},
		{message("skills/list", "{}"), "list skills, list resources"},
		{message("skills/get", `{"uri":"skill://a/SKILL.md"}`, "mcp-name: skill://a/SKILL.md"), "get skills skill://a/SKILL.md, get resources skill://a/SKILL.md"},
		{message("resources/directory/read", `{"uri":"skill://a"}`), "get directories skill://a, list resources"},
		{message("events/list", "{}"), "list eventtypes"},
		{message("events/poll", `{"name":"mail"}`), "receive eventtypes mail"},
		{message("events/stream", `{"name":"mail"}`), "receive eventtypes mail"},
		{message("events/subscribe", `{"name":"mail"}`), "receive eventtypes mail, subscribe eventtypes mail"},
		{message("events/unsubscribe", `{"name":"mail"}`), "subscribe eventtypes mail"},
		{message("events/poll", "{}"), `403 "method"`},
		{message("tools/delete", "{}"), `403 "method"`},
		{message("Tools/Call", "{}"), `403 "method"`},
		{message("notifications", "{}"), `403 "method"`},
		{message("notifications/../tools/call", "{}"), "400 a dot segment"},
		{`POST /mcp | {"id":1,"result":{}}`, "connect servers"},
		{`POST /mcp | {"id":1,"error":{"code":1}}`, "connect servers"},
		{`POST /mcp | {"id":1,"result":{},"Method":"tools/call"}`, "400 another spelling"},
		{`POST /mcp | {"id":1,"result":{},"method":null}`, "400 is not a string"},
		{`POST /mcp | {"method":["notifications/a"]}`, "400 list"},
		{`POST /mcp | {"id":1}`, "400 no MCP message"},
		{"GET /mcp | ?", "connect servers"},
		{"DELETE /mcp | content-length: 0", "connect servers"},
		{"GET /mcp | upgrade: websocket", "400 cannot upgrade"},
		{`GET /mcp | {"method":"tools/call"}`, "400 only a POST"},
		{"DELETE /mcp | content-length: 9 | ?", "400 only a POST"},
		{"GET /mcp | mcp-method: tools/call", "400 disagrees"},
		{"PUT /mcp", "403 "},
	}
	for method := range strings.FieldsSeq("initialize server/discover ping subscriptions/listen resources/unsubscribe logging/setLevel notifications/initialized notifications/roots/list_changed") {
		table = append(table, [2]string{message(method, "{}"), "connect servers"})
	}
	expectPlans(t, edgeRoutes, table)
}

func TestAnMCPParamHeaderMustAgreeWithTheBody(t *testing.T) {
	call := func(headers, arguments string) string {
		return "POST /mcp | " + headers + ` | {"method":"tools/call","params":{"name":"a","arguments":` + arguments + "}}"
	}
	const passes, disagrees = "call tools a", "400 disagrees"
	expectPlans(t, "- preset: mcp", [][2]string{
		{call("mcp-param-project_id: p", `{"project_id":"p"}`), passes},
		{call("mcp-param-project_id: =?base64?w6k=?=", `{"project_id":"é"}`), passes},
		{call("mcp-param-n: -42 | mcp-param-force: false | mcp-param-note: ", `{"n":-42,"force":false,"note":""}`), passes},
		{call("mcp-param-region: eu", `{"target":{"zone":"eu"}}`), passes},
		{call("mcp-param-project: p", `{"project":{"id":"p"}}`), passes},
		{call("mcp-param-project_id: q", `{"project_id":"p"}`), disagrees},
		{call("mcp-param-project-id: q", `{"Project_ID":"p","decoy":"q"}`), disagrees},
		{call("mcp-param-project_id: q", `{"project_id":"q","project_id":"p"}`), disagrees},
		{call("mcp-param-project_id: q", `{"project_id":null,"decoy":"q"}`), disagrees},
		{call("mcp-param-project_id: q", `{"project_id":["q"]}`), disagrees},
		{call("mcp-param-region: us", `{"us":"eu"}`), disagrees},
		{call("mcp-param-region: us", `"us"`), disagrees},
		{call("mcp-param-a: p | mcp-param-a: p", `{"a":"p"}`), disagrees},
		{call("mcp-param-a_b: p | mcp-param-a-b: q", `{"x":"p","y":"q"}`), disagrees},
		{call("mcp-param-a: =?base64?!?=", `{"a":""}`), disagrees},
		{call("mcp-param-a: p", `{"a":"p"},"arguments":{"a":"q"}`), "400 is repeated"},
		{call("mcp.param.a: q", `{"a":"p"}`), "400 another spelling"},
		{call("x_remote_user: root", `{}`), "400 underscore"},
		{`POST /mcp | mcp-param-a: p | {"method":"ping"}`, disagrees},
		{"GET /mcp | mcp-param-a: p", disagrees},
		{"GET /mcp | x_forwarded_for: 192.0.2.1", "400 underscore"},
	})
}

func TestARouteAboveTheMCPPresetAddsAMethod(t *testing.T) {
	expectPlans(t, `
- {name: reindex, match: {methods: [POST], path: /mcp, body: {method: acme/reindex}}, protocol: mcp, require: [{verb: update, resource: indexes}]}
- name: drop
  match: {methods: [POST], path: /mcp, body: {method: acme/drop, params.name: "{name...}"}}
  protocol: mcp
  require: [{verb: delete, resource: indexes, name: "{name}"}]
- {name: skills, match: {methods: [POST], path: /mcp, body: {method: skills/list}}, protocol: mcp, require: [{verb: list, resource: guides}]}
- preset: mcp`, [][2]string{
		{`POST /mcp | {"method":"acme/reindex"}`, "update indexes"},
		{`POST /mcp | {"method":"acme/reindex","params":{"name":"a"}}`, "403 params.name"},
		{`POST /mcp | mcp-method: ping | {"method":"acme/reindex"}`, "400 disagrees"},
		{`POST /mcp | {"method":"acme/drop","params":{"name":"a"}}`, "delete indexes a"},
		{`POST /mcp | {"method":"skills/list"}`, "list guides"},
		{`POST /mcp | {"method":"acme/other"}`, `403 "method"`},
		{`POST /mcp | {"method":"tools/list"}`, "list tools"},
	})
}

func TestTheLogGetsOnlyValuesThatARouteExamines(t *testing.T) {
	m := mustParse(t, edgeRoutes)
	for line, want := range map[string]string{
		"POST /teams/red/x?mv.from=/teams/blue/a&token=s3cret":                           "map[query.mv.from:[/teams/blue/a]]",
		"GET /blob?signature=s3cret&uploads":                                             "map[query.signature:[] query.uploads:[]]",
		`POST /mcp | {"method":"tools/call","params":{"name":"a","arguments":"s3cret"}}`: "map[absent:[body.params.notifications.resourceSubscriptions body.params.notifications.taskIds body.params.ref.type] body.method:[tools/call] body.params.name:[a]]",
	} {
		if plan, _ := m.Route(requestOf(line)); fmt.Sprint(plan.Values) != want {
			t.Errorf("%s: got %v, want %s", line, plan.Values, want)
		}
	}
}

func TestALineThatLacksWhatNewRoutesReadIsNotRerouted(t *testing.T) {
	m := mustParse(t, edgeRoutes)
	for path, values := range map[string]map[string][]string{
		"/mcp": nil, "/read": nil, "/teams/red/x": nil, "/fetch": {"header.x-url": {}},
	} {
		if _, err := m.Reroute(Recorded{Method: "POST", Path: path, Values: values}); !errors.Is(err, ErrNotRecorded) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestALineIsReroutedIfNoNewRouteCouldHaveTakenIt(t *testing.T) {
	m := mustParse(t, "- preset: mcp")
	// These lines are from before the preset selected on taskIds.
	absent := []string{"body.params.name", "body.params.notifications.resourceSubscriptions", "body.params.ref.type"}
	for method, want := range map[string]string{"tools/list": "list tools", "subscriptions/listen": "400 " + ErrNotRecorded.Error()} {
		values := map[string][]string{Absent: absent, "body.method": {method}}
		if got := describePlan(m.Reroute(Recorded{Method: "POST", Path: "/mcp", Values: values})); got != want {
			t.Errorf("%s: got %s, want %s", method, got, want)
		}
	}
}

func TestARouteInDryRunIsNoWayAroundAnEnforcedOne(t *testing.T) {
	route := func(match string, dryRun bool) string {
		return fmt.Sprintf("- {name: r%x, match: {%s}, dryRun: %t, require: [{resource: a}]}\n", match, match, dryRun)
	}
	const fitting, other, plain = "query: {q: b}", "query: {q: a}", "path: /"
	for routes, want := range map[string]bool{
		route(other, false) + route(plain, true):                 false,
		route(other, true) + route(plain, false):                 false,
		route(other, true) + route(plain, true):                  true,
		route(other, true):                                       false,
		route(fitting, true):                                     true,
		route(fitting, true) + route(other, false):               true,
		route(fitting, true) + route(plain, true):                true,
		route(fitting, true) + route(plain, false):               false,
		route(fitting, true) + route("query: {q: '{x}'}", false): false,
	} {
		if plan, err := mustParse(t, routes).Route(requestOf("GET /?q=b")); err != nil || plan.DryRun != want {
			t.Errorf("got %+v and %v for:\n%s", plan, err, routes)
		}
	}
}
