package routes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

const head = "apiVersion: kube-extauthz.github.io/v1\nkind: RouteMap\nroutes:\n"

func parse(routes string) (*Map, problem.List) {
	var problems problem.List
	return Parse("r.yaml", []byte(head+routes), &problems), problems
}

func TestProblemsNamePlaceAndFix(t *testing.T) {
	const match, pods = `match: {path: "/t/{tenant}"}, `, `require: [{resource: pods}]`
	for route, want := range map[string]string{
		match + `require: [{resource: pods, namespace: "{tenat}"}]`:    `r.yaml:4:81: route r: unknown placeholder {tenat} (did you mean "tenant"?)`,
		match + `require: [{resource: pods, namespace: {tenant}}]`:     "put a placeholder in quotes",
		match + `require: [{resource: pods, namespace: "{tenant"}]`:    "do not pair up",
		match + `require: [{resource: pods, name: "{header.Cookie}"}]`: "credential",
		match + `require: []`:                                                     "between 1 and 100",
		match + `requireAny: `:                                                    "between 1 and 100",
		match + `require: [{}]`:                                                   "give either a resource",
		match + `require: [{resource: pods/log}]`:                                 "subresource",
		match + `public: false`:                                                   "exactly one of",
		match + `public: true, ` + pods:                                           "exactly one of",
		match + `kubernetes: {stripPrefix: /u}`:                                   "must start with the stripPrefix",
		match + pods + `, setHeaders: {x: "{tenant}"}`:                            "{tenant} is not checked",
		match + pods + `, setHeaders: {X-Remote-User: a}`:                         "cannot set",
		match + pods + `, split: {query.a: ","}`:                                  "no placeholder",
		match + pods + `, admit: {tenant: a}`:                                     "no placeholder {tenant}",
		match + pods + `, admit: {param.x: a}`:                                    "no placeholder {param.x}",
		match + `require: [{resource: "{tenant}"}], admit: {tenant: "a)|(b"}`:     "admit: error parsing regexp",
		match + `require: [{resource: "{tenant}"}], admit: {tenant: }`:            "tenant is required",
		match + `require: [{resource: "{tenant}"}], admit: {tenant: "{param.x}"}`: "the parameter x is empty, or not declared",
		match + `require: [{resource: pods, name: "{user.name}"}]`:                "only setHeaders can use {user.name}",
		match + pods + `, setHeaders: {a: "{user.email}"}`:                        "unknown placeholder {user.email}",
		match + pods + `, setHeaders: {a: "{user.uid}"}, admit: {user.uid: a}`:    "passed on as it is",
		match + pods + `, scopes: []`:                                             "between 1 and 100",
		match + pods + `, scopes: [read write]`:                                   "list each by itself",
		match + pods + `, scopes: ["read:{tenant}"]`:                              "or placeholder",
		match + `public: true, scopes: [read]`:                                    "cannot need scopes",
		match + pods + `, audience: "{tenant}.example.com"`:                       "no placeholder or wildcard",
		match + pods + `, form: skip`:                                             "inspect or ignore",
		match + pods + `, name: s`:                                                "repeated",
		`public: true, match: {preflight: }`:                                      "preflight has no value",
		`public: true, match: {preflight: false}`:                                 "match is required",
		match + `kubernetes: {selectors: }`:                                       "selectors has no value",
		match + `require: [{resource: pods, subresource: }]`:                      "subresource has no value",
		`public: true`:                                                       "match is required",
		`public: true, match: {path: "/a/*"}`:                                "{name...}",
		`public: true, match: {path: "/{a...}/{b...}"}`:                      "only one variable",
		`public: true, match: {path: "/{a}:x/b"}`:                            "must come last",
		`public: true, match: {path: "/{a}", query: {q: "{a}"}}`:             "used twice",
		`public: true, match: {path: "/{a}", hosts: ["{a}.x"]}`:              "used twice",
		`public: true, match: {hosts: ["{a}.{a}.x"]}`:                        "is not a host",
		`public: true, match: {hosts: ["api-{a}.x"]}`:                        "is not a host",
		`public: true, match: {hosts: ["*.{a}.x"]}`:                          "is not a host",
		`public: true, match: {path: /, query: {}}`:                          "no key is selected on",
		`public: true, match: {query: {q: }}`:                                `write "" for an empty one`,
		`public: true, match: {query: {q: {x}}}`:                             "put a variable in quotes",
		`public: true, match: {query: {q: "v{x}"}}`:                          "a variable is a whole segment",
		`public: true, match: {body: {params: {name: x}}}`:                   "name a nested field as a.b",
		`public: true, match: {body: {a..b: x}}`:                             "cannot select on",
		`public: true, match: {headers: {Host: x}}`:                          "cannot select on",
		`public: true, match: {headers: {Cookie: x}}`:                        "credential",
		`public: true, match: {headers: {A: x, a: y}}`:                       "is repeated",
		`public: true, match: {headers: {a: "x,y"}}`:                         "counts as repeated",
		`match: {hosts: ["{a}.x", y]}, require: [{resource: "{a}"}]`:         "each of the route's hosts must have it",
		match + pods + `, otherCredentials: allow`:                           "must be ignore",
		match + pods + `, credential: pass`:                                  "must be keep",
		match + pods + `, streams: forever`:                                  "must be outlive",
		match + pods + `, protocol: rpc`:                                     "must be mcp",
		`match: {path: "/{a...}/b"}, kubernetes: {stripPrefix: "/{a...}/b"}`: "must start with the stripPrefix",
		`public: true, match: {headers: {t: a}}}` + "\n" + `- {name: s, public: true, match: {path: /s}, setHeaders: {t: b}`: "set it here too",
		`public: true, match: {path: "/{a}/{a}"}`:     "used twice",
		`public: true, match: {path: "a?b"}`:          "could match no request",
		`public: true, match: {methods: []}`:          "the list is empty",
		`public: true, match: {hosts: ["https://a"]}`: "is not a host",
		`match: {grpc: a.B/C}, ` + pods:               "needs a verb",
		`preset: kubernets`:                           `did you mean "kubernetes"`,
		`preset: kubernetes, with: {a: b}`:            `no parameter "a"`,
		match + `requireAny: [{resource: a, name: "{tenant}"}, {resource: b}], setHeaders: {x: "{tenant}"}`: "{tenant} is not checked",
	} {
		if _, problems := parse("- {name: r, " + route + "}"); !strings.Contains(problems.Errors().Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", route, problems, want)
		}
	}
}

func TestAMatchThatWouldMissItsRequestsDrawsAWarning(t *testing.T) {
	for match, want := range map[string]string{
		`path: "/users/:id"`: "a variable is written {id}", `methods: [DELTE]`: `did you mean "DELETE"`, `hosts: ["a.com:9000"]`: "on every port",
	} {
		if _, problems := parse("- {name: r, public: true, match: {" + match + "}}"); len(problems) != 1 || !problems[0].Warning || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%s: got %v, want %s", match, problems, want)
		}
	}
}

func TestASlipThatWouldOpenALaxerRouteDoesNotLoad(t *testing.T) {
	const strict, lax = "- {name: r, require: [{resource: a}], match: {", "}}\n- {name: rest, public: true, match: {path: '/{rest...}'}}\n"
	const check = "- {name: r, match: {path: '/{t}'}, require: [{resource: a, namespace: "
	for routes, want := range map[string]string{
		strict + `path: "/users/:id"` + lax:       "r.yaml:4:53: route r: :id is a literal segment: a variable is written {id}, and this text %3Aid; as it stands, the route rest decides",
		strict + `path: "/users/<int:id>/"` + lax: "a variable is written {id}",
		strict + `methods: [DELTE]` + lax:         `did you mean "DELETE"`,
		strict + `hosts: ["a.com:9000"]}}` + "\n- {name: s, public: true, match: {hosts: ['A.com:80']}}": "cannot be told from a.com:9000",
		check + "'${t}'}]}":                             "a placeholder is written {t}",
		check + "':t'}]}":                               "a placeholder is written {t}",
		check + "'$query.t'}]}":                         "a placeholder is written {query.t}",
		strict + `path: "/users/%3Aid/$metadata"` + lax: "",
		strict + `hosts: ["a.com:80", "a.com:443"], methods: [MKCALENDAR]` + lax: "",
		check + "'$default'}]}": "",
	} {
		_, problems := parse(routes)
		if got := problems.Errors(); (len(got) == 0) != (want == "") || !strings.Contains(got.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", routes, got, want)
		}
	}
}

func TestHeadersForTheBackend(t *testing.T) {
	m := mustParse(t, `
- {name: sets, match: {path: /sets}, require: [{resource: a, namespace: "{header.t}"}], setHeaders: {t: "{header.t}"}}
- {name: checks, match: {path: /checks}, require: [{resource: a, namespace: "{header.t}"}]}
- {name: may-check, match: {path: /may-check}, requireAny: [{resource: a, namespace: "{header.t}"}, {resource: b}]}
- {name: api, match: {path: /api}, kubernetes: {}, setHeaders: {t: fixed}}`)
	for path, want := range map[string]string{"/sets": "[{t x}] [] 1", "/checks": "[] [] 1", "/may-check": "[] [t] 2", "/api": "[{t fixed}] [t] 1"} {
		plan, err := m.Route(&attributes.Request{Method: "GET", Target: path, Headers: attributes.Headers{{Name: "t", Value: "x"}}})
		if got := fmt.Sprint(plan.SetHeaders, plan.RemoveHeaders, len(plan.Checks)); got != want || err != nil {
			t.Errorf("%s: got %s, %v, want %s", path, got, err, want)
		}
	}
}

func TestAPlanSaysWhatBecomesOfCredentialsAndStreams(t *testing.T) {
	m := mustParse(t, `
- {name: plain, match: {path: /plain}, public: true}
- {name: both, match: {path: /both}, require: [{resource: a}], credential: keep, streams: outlive}
- {name: call, match: {grpc: a.B/C}, require: [{verb: get, resource: a}]}
- {preset: mcp}
- {preset: kubernetes, prefix: /k, credential: keep, streams: outlive}`)
	type flags struct{ keep, stream, outlive bool }
	for path, want := range map[string]flags{
		"/plain": {}, "/both": {keep: true, outlive: true}, "/a.B/C": {stream: true}, "/mcp": {stream: true}, "/k/api/v1/pods": {keep: true, outlive: true},
	} {
		plan, err := m.Route(&attributes.Request{Method: "GET", Target: path})
		if got := (flags{plan.KeepCredential, plan.Stream, plan.StreamsOutlive}); got != want || err != nil {
			t.Errorf("%s: got %+v, %v, want %+v", path, got, err, want)
		}
	}
}

func FuzzRoute(f *testing.F) {
	f.Add(`- {name: r, match: {hosts: ["*.a"], path: "/x/{v}/{r...}"}, allowEncodedSlash: true, split: {query.q: "|"}, setHeaders: {t: "{query.q}"},
  requireAny: [{resource: "p{v}", namespace: "{query.q}", name: "{r}"}, {nonResourceURL: "/{query.q}{header.h}"}]}`, "b.a", "/x/y%2Fz/w?q=a|b", "q=c")
	f.Add("- {preset: kubernetes, prefix: /k}\n- {name: g, match: {grpc: a/b}, public: true}", "", "/k/api/v1/pods", "")
	f.Add(`- {name: r, match: {hosts: ["{t}.a"], path: "/{r...}/{v}:do", query: {q: "/{a}/{b...}"}, headers: {h: "{h}"}, body: {m.n: "x/{c}"}},
  require: [{resource: "{t}{r}{v}", name: "{a}{b}{h}{c}{body.l}"}]}`, "b.a", "/x/y/z:do?q=/a/b", `{"m":{"n":["x/y"]},"l":1}`)
	f.Add("- {preset: mcp}", "", "/mcp", `{"method":"tools/call","params":{"name":"a"}}`)
	f.Fuzz(func(t *testing.T, routes, host, target, body string) {
		m, problems := parse(routes)
		headers := attributes.Headers{{Name: "h", Value: host}}
		if strings.HasPrefix(body, "{") {
			headers = append(headers, attributes.Header{Name: "content-type", Value: "application/json"})
		}
		plan, err := m.Route(&attributes.Request{Method: "POST", Host: host, Target: target, Body: body, BodyKnown: true, Headers: headers})
		if (len(problems.Errors()) > 0 || err != nil && !plan.Public) && (plan.Public || len(plan.Checks) > 0) || len(plan.Checks) > maxChecks {
			t.Fatalf("got %+v with %v and %v", plan, problems, err)
		}
		for _, header := range plan.SetHeaders {
			if !isPrintableASCII(header.Value) {
				t.Fatalf("header %q", header)
			}
		}
	})
}

func BenchmarkRoute(b *testing.B) {
	for _, count := range []int{10, 2000} {
		b.Run(fmt.Sprint(count, " routes"), func(b *testing.B) {
			var text strings.Builder
			requests := make([]attributes.Request, count)
			for i := range requests {
				fmt.Fprintf(&text, "- {name: r%d, match: {path: '/v1/tenants/{t}/things%[1]d/{id}'}, require: [{resource: things, namespace: '{t}', name: '{id}'}]}\n", i)
				requests[i] = attributes.Request{Method: "GET", Target: fmt.Sprintf("/v1/tenants/a/things%d/7", i)}
			}
			m := mustParse(b, text.String())
			for i := 0; b.Loop(); i++ {
				if plan, err := m.Route(&requests[i%count]); err != nil || len(plan.Checks) != 1 {
					b.Fatal(plan, err)
				}
			}
		})
	}
}
