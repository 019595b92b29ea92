package routes

import (
	"fmt"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

func mustParse(t testing.TB, routes string) *Map {
	t.Helper()
	m, problems := parse(routes)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return m
}

// outcome routes "TARGET | name: value | ...", and returns the error or the checks' attributes.
func outcome(m *Map, line, body string) string {
	parts := strings.Split(line, " | ")
	request := attributes.Request{Method: "POST", Target: parts[0], Body: body, BodyKnown: true}
	for _, header := range parts[1:] {
		name, value, _ := strings.Cut(header, ": ")
		request.Headers = append(request.Headers, attributes.Header{Name: name, Value: value})
	}
	plan, err := m.Route(&request)
	if err != nil {
		return "refused: " + err.Error()
	}
	var words []string
	for _, a := range plan.Checks {
		words = append(words, a.Path, a.Resource, a.Subresource, a.Namespace, a.Name)
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// expectOutcomes takes "refused: " and a part of the error, or else the whole outcome.
func expectOutcomes(t *testing.T, m *Map, body string, table map[string][]string) {
	t.Helper()
	for want, lines := range table {
		for _, line := range lines {
			got := outcome(m, line, body)
			cause, refused := strings.CutPrefix(want, "refused: ")
			if got != want && (!refused || !strings.HasPrefix(got, "refused: ") || !strings.Contains(got, cause)) {
				t.Errorf("%.100s:\n got %.200s\nwant %.200s", line, got, want)
			}
		}
	}
}

const fileRoutes = `
- {name: query, match: {path: /q}, require: [{nonResourceURL: "/files/{query.path}"}]}
- {name: header, match: {path: /h}, require: [{nonResourceURL: "/files/{header.x-path}"}]}
- {name: joined, match: {path: /j}, require: [{nonResourceURL: "/files/.{query.a}{query.b}"}]}
- {name: variable, match: {path: "/v/{x}"}, allowEncodedSlash: true, require: [{nonResourceURL: "/files/{x}"}]}
`

func TestAValueGetsTheChecksOfAPath(t *testing.T) {
	m := mustParse(t, fileRoutes+`
- {name: kind, match: {path: /k}, require: [{resource: "{query.r}", subresource: "{query.s}"}]}
- {name: opaque, match: {path: /n}, require: [{resource: links, name: "{query.url}"}]}`)
	expectOutcomes(t, m, "", map[string][]string{
		"/files/public/a.txt":  {"/q?path=public/a.txt", "/q?path=public%2Fa.txt", "/h | x-path: public/a.txt", "/v/public%2Fa.txt"},
		"/files/public/":       {"/q?path=public/"},
		"/files/100% #1;..txt": {"/q?path=100%25+%231%3B..txt"},
		"links https://a/../b": {"/n?url=https://a/../b"},
		"refused: a dot segment": {
			"/q?path=public/../secret/x", "/q?path=public/%2e%2e/secret", "/q?path=public/%252e%252e/secret", "/q?path=public/..%3B/secret",
			"/q?path=.", "/q?path=100%25/..%252Fsecret", "/q?path=a&path=a/..", "/h | x-path: public/./keys", "/j?a=.&b=/x", "/k?r=pods/../secrets&s=a", "/k?r=pods&s=..",
		},
		"refused: an empty segment":    {"/q?path=public//keys/k", "/q?path=/keys", "/h | x-path: a//b", "/v/a%2F%2Fb", "/k?r=pods&s=a//b"},
		"refused: a backslash":         {`/q?path=public%5C..%5Csecret`, `/h | x-path: a\b`},
		"refused: a control character": {"/q?path=keys%00.txt", "/n?url=a%0A", "/h | x-path: a\tb"},
		"refused: makes it ambiguous":  {"/h | x-path: public/%6beys", "/h | x-path: keys;a/k", "/h | x-path: keys#", "/h | x-path: keys?"},
	})
}

func FuzzAFilledPathHasOneSpelling(f *testing.F) {
	f.Add("public/../a", "/")
	m := mustParse(f, fileRoutes)
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, target := range []string{"/q?path=" + url.QueryEscape(a), "/h", "/j?a=" + url.QueryEscape(a) + "&b=" + url.QueryEscape(b), "/v/" + url.PathEscape(a)} {
			plan, err := m.Route(&attributes.Request{Method: "GET", Target: target, Headers: attributes.Headers{{Name: "x-path", Value: a}}})
			for _, check := range plan.Checks {
				if err != nil || path.Clean(check.Path) != strings.TrimSuffix(check.Path, "/") {
					t.Fatalf("%s: got the path %q, and %v", target, check.Path, err)
				}
			}
		}
	})
}

func TestAnEncodedSlashMayBeAnywhereInANameOrNamespace(t *testing.T) {
	m := mustParse(t, fileRoutes+`
- {name: queue, match: {path: "/api/queues/{vhost}/{queue}"}, allowEncodedSlash: true, require: [{resource: queues, namespace: "{vhost}", name: "{queue}"}]}
- {name: kind, match: {path: "/kinds/{kind}"}, allowEncodedSlash: true, require: [{resource: "{kind}"}]}
- {name: api, match: {path: "/k8s/{a}/{rest...}"}, allowEncodedSlash: true, kubernetes: {stripPrefix: /k8s}}
- {name: open, match: {path: "/{rest...}"}, allowEncodedSlash: true, public: true}`)
	expectOutcomes(t, m, "", map[string][]string{
		"queues / jobs":                    {"/api/queues/%2F/jobs", "/api/queues/%2f/jobs"},
		"queues a/b jobs":                  {"/api/queues/a%2Fb/jobs"},
		"queues /prod jobs":                {"/api/queues/%2Fprod/jobs"},
		"queues prod/ https://a.example/b": {"/api/queues/prod%2F/https%3A%2F%2Fa.example%2Fb"},
		"refused: an encoded slash":        {"/v/%2F", "/v/%2Fkeys", "/kinds/pods%2F", "/open/%2Fa", "/%2F/api/queues/a/b", "/open/%2F", "/k8s/%2F/x"},
		"refused: a dot segment":           {"/api/queues/a%2F../jobs", "/api/queues/.%2Fa/jobs"},
		"refused: an empty segment":        {"/api/queues//jobs", "/v/a%2F%2Fb", "/kinds/a%2F%2Fb"},
	})
}

func TestARouteAdmitsOnlyWhatMatchesWhole(t *testing.T) {
	m := mustParse(t, `
- name: r
  match: {path: "/r/{id}"}
  require: [{resource: r, namespace: "{param.tenant}", name: "{id}"}]
  split: {param.tenant: "|"}
  admit: {id: '1|[2-9][0-9]{1,2}', param.tenant: "{param.pattern}", query.t: '[^x]+', param.none: a}
parameters: {tenant: "team-{query.t}", pattern: '[a-z]+', none: ""}`)
	expectOutcomes(t, m, "", map[string][]string{
		"r team-a 1 r team-b 1":           {"/r/1?t=a|b", "/r/%31?t=a&t=b"},
		"refused: must match 1|[2-9]":     {"/r/01?t=a", "/r/1x?t=a", "/r/x22?t=a", "/r/2222?t=a"},
		"refused: must match [a-z]+":      {"/r/1?t=A", "/r/1?t=a|b:c", "/r/1?t=a&t=b+"},
		"refused: must match [^x]+":       {"/r/1?t=x"},
		`refused: "t" has an empty value`: {"/r/1?t=a|"},
	})
	expectOutcomes(t, m, "t=B", map[string][]string{"refused: does not admit": {"/r/1?t=a | content-type: application/x-www-form-urlencoded"}})
}

func TestTheBackendSeesTheValueThatWasChecked(t *testing.T) {
	m := mustParse(t, `
- {name: q, match: {path: /q}, require: [{resource: r, namespace: "{query.team_id}"}]}
- {name: h, match: {path: /h}, form: urlencoded, require: [{resource: r, namespace: "{header.x-team}"}]}`)
	const form = " | content-type: application/x-www-form-urlencoded"
	expectOutcomes(t, m, "x=1", map[string][]string{
		"r a":                       {"/q?team_id=a&team_ids=b" + form + "; charset=UTF-8", "/h | x-team: a | connection: keep-alive" + form},
		"refused: another spelling": {"/q?team_id=a&team.id=b", "/q?team_id=a&team+id=b", "/q?team_id=a&team[id=b", "/q?team_id=a&team_id%00x=b"},
		"refused: names a charset":  {"/q?team_id=a" + form + "; charset=utf-16; x"},
		"refused: in Connection":    {"/h | x-team: a | connection: close, X-Team"},
		"refused: no multipart":     {"/h | x-team: a" + form + " | content-type: multipart/form-data; boundary=x"},
	})
}

func TestLimitsOfARequest(t *testing.T) {
	m := mustParse(t, `
- {name: q, match: {path: "/q/{id}"}, require: [{resource: r, namespace: "{query.t}", name: "{id}"}]}
- {name: h, match: {path: /h}, require: [{resource: r, namespace: "{header.t}"}], split: {header.t: "|"}, setHeaders: {t: "{header.t}"}}`)
	values := func(count int) (query string) {
		for i := range count {
			query += fmt.Sprint("&t=", i)
		}
		return query
	}
	long := strings.Repeat("x", 45_000)
	expectOutcomes(t, m, "", map[string][]string{
		"r a " + long:                        {"/q/" + long + "?t=a"},
		"r a":                                {"/h | t: a" + strings.Repeat(",a", maxValues-1)},
		"r a 1":                              {"/q/1?t=a" + strings.Repeat("&", maxQueryParameters-1)},
		"refused: more than 128 KiB":         {"/q/" + long + "?" + values(maxChecks), "/h | t: " + strings.Repeat(long, 3)},
		"refused: more than 100 checks":      {"/q/1?" + values(maxChecks+1)},
		"refused: more than 1000 parameters": {"/q/1?t=a" + strings.Repeat("&", maxQueryParameters)},
		"refused: more than 16 KiB":          {"/h | t: " + long},
		"refused: more than 1000 values": {
			"/h | t: a" + strings.Repeat(",a", maxValues), "/h | t: a" + strings.Repeat("|a", maxValues), "/h" + strings.Repeat(" | t: a", 2*maxValues),
		},
	})
	expectOutcomes(t, m, strings.Repeat("&", maxFormParameters), map[string][]string{"refused: more than 10000 parameters": {"/q/1?t=a"}})

	var routes strings.Builder
	for i := range maxSetHeaders + 1 {
		fmt.Fprintf(&routes, "- {name: r%d, match: {path: /%[1]d}, public: true, setHeaders: {x-%[1]d: a}}\n", i)
	}
	if _, problems := parse(routes.String()); !strings.Contains(problems.Errors().Error(), "more than 256 different headers") {
		t.Errorf("got %v", problems)
	}
}
