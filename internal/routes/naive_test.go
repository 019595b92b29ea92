package routes

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// naiveRoute is a route as it is written, matched by regular expressions. It shares no code with the index.
type naiveRoute struct {
	name, path     string
	hosts, methods []string
	// selects is by "query.KEY", "header.KEY" or "body.KEY".
	selects map[string]string
}

type naiveRequest struct {
	host, method, path string
	has                map[string]string
}

var naivePatterns = map[string]*regexp.Regexp{}

// naiveFit returns the variables' values, or nil.
func naiveFit(template, text string, isHost bool) map[string]string {
	if naivePatterns[template] == nil {
		pattern := regexp.QuoteMeta(template)
		rules := [][2]string{{`/\\\{(\w+)\\\.\\\.\\\.\\\}$`, `(?:/(?P<$1>.*))?`}, {`\\\{(\w+)\\\.\\\.\\\.\\\}`, `(?P<$1>.+)`}, {`\\\{(\w+)\\\}`, `(?P<$1>[^/]+)`}}
		if isHost {
			rules = [][2]string{{`^\\\*`, `.+`}, {`\\\{(\w+)\\\}`, `(?P<$1>[^.]+)`}}
		}
		for _, rule := range rules {
			pattern = regexp.MustCompile(rule[0]).ReplaceAllString(pattern, rule[1])
		}
		naivePatterns[template] = regexp.MustCompile("^" + pattern + "$")
	}
	match := naivePatterns[template].FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	values := map[string]string{}
	for i, name := range naivePatterns[template].SubexpNames() {
		values[name] = match[i]
	}
	return values
}

// naiveAnswer is the route's name and its variables, or "" for none, or "claimed".
func naiveAnswer(routes []naiveRoute, q naiveRequest) (answer, first string) {
	var winner *naiveRoute
	claimed, customMethod := map[string]bool{}, false
	for i, r := range routes {
		plainPath, _, custom := strings.Cut(r.path, "}:")
		if custom {
			plainPath += "}"
		}
		host := slices.IndexFunc(r.hosts, func(h string) bool { return naiveFit(h, q.host, true) != nil })
		if r.hosts != nil && host < 0 || r.methods != nil && !slices.Contains(r.methods, q.method) || naiveFit(plainPath, q.path, false) == nil {
			continue
		}
		customMethod = customMethod || custom && strings.Contains(q.path[strings.LastIndex("/"+q.path, "/"):], ":")
		values := naiveFit(r.path, q.path, false)
		fits := values != nil
		for key, template := range r.selects {
			claimed[key] = true
			value, has := q.has[key]
			if more := naiveFit(template, value, false); !has || more == nil {
				fits = false
			} else if fits {
				maps.Copy(values, more)
			}
		}
		if fits && winner == nil {
			if winner = &routes[i]; host >= 0 {
				maps.Copy(values, naiveFit(r.hosts[host], q.host, true))
			}
			answer = r.name + " " + regexp.MustCompile(`\{\w+\}`).ReplaceAllStringFunc(r.checked(), func(v string) string { return values[strings.Trim(v, "{}")] })
			first = r.name
		}
	}
	for key := range q.has {
		if claimed[key] && (winner == nil || winner.selects[key] == "") {
			return "claimed", first
		}
	}
	if customMethod && (winner == nil || strings.HasSuffix(winner.path, "}")) {
		return "claimed", first
	}
	return answer, first
}

// checked has each variable that cannot be empty.
func (r *naiveRoute) checked() string {
	text := r.path + " " + fmt.Sprint(r.selects, r.hosts[:min(1, len(r.hosts))])
	return strings.ReplaceAll(strings.Join(regexp.MustCompile(`\{[a-qs-z]\w*(\.\.\.)?\}`).FindAllString(text, -1), "|"), "...", "") + "."
}

func randomRoutes(random *rand.Rand) (routes []naiveRoute, text string) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for i := range 10 {
		r := naiveRoute{name: fmt.Sprint("r", i), selects: map[string]string{}}
		middle := false
		for depth := range random.IntN(4) {
			segment := pick("a", "b", fmt.Sprintf("{v%d}", depth), fmt.Sprintf("{v%d}", depth), "{m...}/"+pick("a", "{w}"))
			if strings.HasPrefix(segment, "{m") && middle {
				continue
			}
			r.path, middle = r.path+"/"+segment, middle || strings.HasPrefix(segment, "{m")
		}
		if r.path += pick("", "", "", "/{id}:do", "/{id}:undo", "/a:do"); r.path == "" || !middle && !strings.Contains(r.path, ":") && random.IntN(3) == 0 {
			r.path += "/{rest...}"
		}
		r.methods = [][]string{nil, nil, {"PUT"}, {"PUT", "POST"}}[random.IntN(4)]
		r.hosts = [][]string{nil, nil, nil, {"x.com"}, {"*.x.com", "y.com"}, {"a.x.com"}, {"{t}.x.com"}, {"{t}.{u}.x.com", "{u}.{t}.com"}}[random.IntN(8)]
		match := fmt.Sprintf("path: %q", r.path)
		r.selects = map[string]string{"query.q": "query", "header.k": "headers", "body.k": "body"}
		for _, place := range slices.Sorted(maps.Keys(r.selects)) {
			key := r.selects[place]
			if delete(r.selects, place); random.IntN(7) == 0 {
				r.selects[place] = pick("a", "a/b", "{"+key+"}", "a/{"+key+"}/{r"+key+"...}", "{"+key+"...}/b")
				match += fmt.Sprintf(", %s: {%s: %q}", key, place[len(place)-1:], r.selects[place])
			}
		}
		for key, list := range map[string][]string{"hosts": r.hosts, "methods": r.methods} {
			if list != nil {
				match += fmt.Sprintf(", %s: ['%s']", key, strings.Join(list, "', '"))
			}
		}
		routes, text = append(routes, r), text+fmt.Sprintf("- {name: %s, match: {%s}, require: [{resource: x, name: %q}]}\n", r.name, match, r.checked())
	}
	return routes, text
}

func (q naiveRequest) build() *attributes.Request {
	request := &attributes.Request{Method: q.method, Host: q.host, Target: q.path, Body: "{}", BodyKnown: true, Headers: attributes.Headers{{Name: "content-type", Value: "application/json"}}}
	if q.path == "" {
		request.Target = "/"
	}
	if value, has := q.has["query.q"]; has {
		request.Target += "?q=" + url.QueryEscape(value)
	}
	if value, has := q.has["header.k"]; has {
		request.Headers = append(request.Headers, attributes.Header{Name: "k", Value: value})
	}
	if value, has := q.has["body.k"]; has {
		request.Body = fmt.Sprintf(`{"k": %q}`, value)
	}
	return request
}

func answerOf(m *Map, request *attributes.Request) string {
	switch plan, err := m.Route(request); {
	case err != nil:
		return "400"
	case plan.Refusal != "" && len(plan.Checks) == 0:
		return "claimed"
	case len(plan.Checks) == 0:
		return ""
	default:
		return plan.Route + " " + plan.Checks[0].Name
	}
}

// respellings each give a claimed key in a way that some backend would read, and we might not.
var respellings = map[string][]func(*attributes.Request){
	"query.q": {
		func(r *attributes.Request) { r.Target += "&q=a" },
		func(r *attributes.Request) { r.Target = strings.Replace(r.Target, "?q=", "?Q=", 1) },
		func(r *attributes.Request) { r.Target = strings.Replace(r.Target, "?q=", "?q[]=", 1) },
		func(r *attributes.Request) { r.Target = strings.Replace(r.Target, "?q=", "?x=1;q=", 1) },
		func(r *attributes.Request) {
			r.Target, _, _ = strings.Cut(r.Target, "?")
			r.Headers[0].Value, r.Body, r.BodyKnown = "application/x-www-form-urlencoded", "", false
		},
	},
	"header.k": {
		func(r *attributes.Request) { r.Headers = append(r.Headers, r.Headers[1]) },
		func(r *attributes.Request) { r.Headers[1].Value += ",a" },
		func(r *attributes.Request) {
			r.Headers = append(r.Headers, attributes.Header{Name: "connection", Value: "K"})
		},
	},
	"body.k": {
		func(r *attributes.Request) { r.Body = `{"k": "a", ` + r.Body[1:] },
		func(r *attributes.Request) { r.Body = strings.Replace(r.Body, `"k"`, `"\u212a"`, 1) },
		func(r *attributes.Request) { r.Body = "[" + r.Body + "]" },
		func(r *attributes.Request) { r.Body = "{}" + r.Body },
		func(r *attributes.Request) { r.BodyKnown = false },
		func(r *attributes.Request) { r.Headers[0].Value = "text/plain" },
	},
}

// Every path, host and method of a small world is tried, so a route that never comes first is truly unreachable.
func TestTheMapAgreesWithANaiveMatcher(t *testing.T) {
	paths := []string{""}
	for i := 0; strings.Count(paths[i], "/") < 4; i++ {
		paths = append(paths, paths[i]+"/a", paths[i]+"/b", paths[i]+"/z")
	}
	for _, path := range paths[:40] {
		paths = append(paths, path+"/a:do", path+"/z:do", path+"/z:undo", path+"/z:other")
	}
	counts := map[string]int{}
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		routes, text := randomRoutes(random)
		m, problems := parse(text)
		reached := map[string]bool{}
		for _, host := range []string{"x.com", "a.x.com", "b.a.x.com", "c.b.a.x.com", "y.com", "z.com"} {
			for _, method := range []string{"PATCH", "PUT", "POST"} {
				for _, path := range paths {
					q := naiveRequest{host, method, path, map[string]string{}}
					for _, key := range []string{"body.k", "header.k", "query.q"} {
						if random.IntN(3) == 0 {
							q.has[key] = []string{"a", "b", "a/b", "a/z/b"}[random.IntN(4)]
						}
					}
					want, first := naiveAnswer(routes, q)
					if got := answerOf(m, q.build()); got != want {
						t.Fatalf("%+v: got %q, want %q in:\n%s%v", q, got, want, text, problems.Errors())
					}
					reached[first] = true
					counts[want[:min(1, len(want))]]++
					for key := range q.has {
						// A key is claimed if a value that nothing fits is refused for it.
						probe := naiveRequest{host, method, strings.ReplaceAll(path, ":", "-"), map[string]string{key: "z/z"}}
						if answer, _ := naiveAnswer(routes, probe); answer != "claimed" || probe.path != path {
							continue
						}
						request, way := naiveRequest{host, method, path, map[string]string{key: q.has[key]}}.build(), counts["respelt"]%len(respellings[key])
						if respellings[key][way](request); answerOf(m, request) != "400" {
							t.Fatalf("%+v is not refused as ambiguous in:\n%s", request, text)
						}
						counts["respelt"]++
					}
				}
			}
		}
		for _, p := range problems {
			if counts["warned"]++; !p.Warning || reached[strings.Fields(p.Message)[1]] {
				t.Fatalf("%v, but a request reached it in:\n%s", p, text)
			}
		}
	}
	if counts["warned"] < 25 || min(counts["r"], counts["c"], counts["respelt"], counts[""]) < 1000 {
		t.Errorf("some outcome is too rare to be tested: %v", counts)
	}
}
