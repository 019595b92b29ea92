package authzen

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
)

func TestEvaluation(t *testing.T) {
	s := newService(t)
	ann, get, d1 := user("ann"), verb("get"), doc("a", "d1")
	refund := func(properties string) string {
		return `'action': {'name': 'refund', 'properties': {` + properties + `}}`
	}
	with := func(name, properties string) string {
		return `'subject': {'type': 'user', 'id': '` + name + `', 'properties': {` + properties + `}}`
	}
	for _, c := range []struct{ name, caller, body, want string }{
		{"allowed", "app", object(ann, get, d1), "y"},
		{"another namespace", "app", object(ann, get, doc("c", "d1")), "n"},
		{"a group and a subresource", "app", object(ann, get, `'resource': {'type': 'orders.shop.example.com/status', 'id': '1', 'properties': {'namespace': 'a'}}`), "y"},
		{"* is no name", "app", object(ann, get, doc("b", "*")), "n"},
		{"a deny rule overlaps *", "app", object(user("bob"), get, doc("b", "*")), "n"},
		{"groups", "app", object(with("zoe", `'groups': ['staff']`), get, doc("staff", "1")), "y"},
		{"extra", "app", object(with("dan", `'level': [3, 'x'], 'other': null`), verb("update"), d1), "y"},
		{"a property", "app", object(ann, refund(`'amount': 1e2, 'nested': {}`), d1), "y"},
		{"a property that is too large", "app", object(ann, refund(`'amount': 101`), d1), "n"},
		{"a property of another type", "app", object(ann, refund(`'amount': '1'`), d1), "n"},
		{"a property that is missing", "app", object(ann, refund(""), d1), "n"},
		{"a property twice", "app", object(ann, refund(`'amount': 1`), `'resource': {'type': 'docs', 'id': '1', 'properties': {'amount': 500}}`), "status 400"},
		{"the context gives no address", "app", object(ann, get, doc("office", "1"), `'context': {'ip': '10.0.0.1'}`), "n"},
		{"unknown fields", "app", object(ann, get, d1, `'later': [{}]`), "y"},
		{"an unknown type of subject", "app", object(`'subject': {'type': 'robot', 'id': 'ann'}`, get, d1), "400"},
		{"groups of the wrong type", "app", object(with("ann", `'groups': 'staff'`), get, d1), "400"},

		{"no caller", "", object(ann, get, d1), "status 401"},
		{"a caller who may not review", "ann", object(ann, get, d1), "status 403"},

		{"a token", "", object(identity("ann,x,,"), get, d1), "y"},
		{"a token's address", "", object(identity("ann,x,10.0.0.1,"), get, doc("office", "1")), "y"},
		{"a token from elsewhere", "", object(identity("ann,x,192.0.2.1,"), get, doc("office", "1")), "n"},
		{"a token takes no groups", "", object(`'subject': {'type': 'identity', 'id': 'ann,x,,', 'properties': {'groups': ['staff']}}`, get, doc("staff", "1")), "n"},
		{"a bad token", "app", object(identity("ann"), get, d1), "status 401"},
		{"an impersonator's token", "", object(identity("ann,x,,root"), get, d1), "status 403"},
		{"a team's token", "", object(identity("ann,pay.example,,"), get, doc("pay", "1")), "y"},
		{"a team's token, elsewhere", "", object(identity("ann,pay.example,,"), get, d1), "n"},
		{"a team's token, by a pattern", "", object(identity("ann,EU.pay.example:443,,"), get, d1), "n"},
		{"a team's token, across namespaces", "", object(identity("eve,pay.example,,"), get, doc("", "*")), "n"},

		{"a route", "app", object(ann, verb("GET"), route("", "/a/docs/1")), "y"},
		{"a route that refuses", "app", object(ann, verb("GET"), route("", "/c/docs/1")), "n"},
		{"a route, from an address", "", object(identity("ann,x,10.0.0.1,"), verb("GET"), route("", "/office/docs/1")), "y"},
		{"no route", "app", object(ann, verb("PUT"), route("", "/a/docs/1")), "n"},
		{"a public route", "app", object(user("zoe"), verb("GET"), route("", "/")), "y"},
		{"one of two", "app", object(ann, verb("GET"), route("", "/either")), "y"},
		{"a scope", "", object(identity("ann,x,,"), verb("GET"), route("", "/read")), "y"},
		{"another scope", "", object(identity("ann,x,,"), verb("GET"), route("", "/write")), "n"},
		{"a user has no scope", "app", object(ann, verb("GET"), route("", "/read")), "n"},
		{"a dry run", "app", object(ann, verb("GET"), route("", "/trial")), "n"},
		{"a route that needs a body", "app", object(ann, verb("POST"), route("", "/body")), "400"},
		{"a path with a dot segment", "app", object(ann, verb("GET"), route("", "/a/docs/..")), "400"},
		{"a team's route", "app", object(ann, verb("GET"), route("pay.example", "/doc")), "y"},
		{"the audience is the host", "", object(identity("ann,pay.example,,"), verb("GET"), route("", "/doc")), "y"},
		{"a team's token, on another host", "", object(identity("ann,pay.example,,"), verb("GET"), route("www.example", "/a/docs/1")), "n"},

		{"no subject", "app", object(get, d1), "status 400"},
		{"no action", "app", object(ann, d1), "status 400"},
		{"no resource", "app", object(ann, get), "status 400"},
		{"no id", "app", object(ann, get, `'resource': {'type': 'docs'}`), "status 400"},
		{"a wrong type", "app", object(ann, `'action': {'name': 1}`, d1), "status 400"},
		{"a namespace of the wrong type", "app", object(user("eve"), get, `'resource': {'type': 'docs', 'id': '1', 'properties': {'namespace': 1}}`), "status 400"},
		{"a key twice", "app", object(user("zoe"), ann, get, d1), "status 400"},
		{"no body", "app", "", "status 400"},
		{"a long body", "app", object(ann, get, d1) + strings.Repeat(" ", maxBodyBytes), "status 413"},
	} {
		// Without a list, a batch is a single evaluation.
		for _, path := range []string{evaluationPath, evaluationsPath} {
			s.reported = nil
			response := s.post(c.caller, path, c.body)
			if got := outcome(response); got != c.want {
				t.Errorf("%s, at %s: got %s, want %s: %s", c.name, path, got, c.want, response.Body)
			}
			if len(s.reported) != 1 || s.reported[0][0].ID != response.Header().Get(decide.IDHeader) {
				t.Errorf("%s, at %s: the response does not name the one answer that was reported", c.name, path)
			}
		}
	}
}

func TestBatch(t *testing.T) {
	s := newService(t)
	yes, no, defaults := object(doc("a", "1")), object(doc("c", "1")), user("ann")+", "+verb("get")
	semantic := func(name string) string { return `'options': {'evaluations_semantic': '` + name + `'}` }
	full := slices.Repeat([]string{yes}, maxEvaluations)
	for _, c := range []struct{ name, caller, body, want string }{
		{"defaults", "app", object(defaults, batch(yes, no, yes)), "y n y"},
		{"an entity is replaced whole", "app", object(defaults, doc("a", "1"), batch("{}", `{'resource': {'type': 'docs', 'id': '1'}}`, object(user("zoe")))), "y n n"},
		{"one is malformed", "app", object(defaults, batch("{}", yes)), "400 y"},
		{"one has no subject", "app", object(verb("get"), batch(yes)), "400"},
		{"execute_all", "app", object(defaults, batch(no, yes, no), semantic("execute_all")), "n y n"},
		{"deny_on_first_deny", "app", object(defaults, batch(yes, no, yes), semantic("deny_on_first_deny")), "y n"},
		{"an error is a denial", "app", object(defaults, batch("{}", yes), semantic("deny_on_first_deny")), "400"},
		{"permit_on_first_permit", "app", object(defaults, batch(no, yes, no), semantic("permit_on_first_permit")), "n y"},
		{"another semantic", "app", object(defaults, batch(yes), semantic("some")), "status 400"},
		{"an empty list", "app", object(defaults, doc("a", "1"), batch()), "y"},
		{"no list", "app", object(defaults, `'evaluations': {}`), "status 400"},
		{"a token does not open other users", "", object(identity("ann,x,,"), verb("get"), doc("a", "1"), batch("{}", object(user("bob")))), "status 401"},
		{"the same name with other groups", "app", object(verb("get"), doc("staff", "1"),
			batch(`{'subject': {'type': 'user', 'id': 'zoe', 'properties': {'groups': ['staff']}}}`, object(user("zoe")))), "y n"},
		{"as many as may be", "app", object(defaults, batch(full...)), strings.TrimSpace(strings.Repeat("y ", maxEvaluations))},
		{"one more", "app", object(defaults, batch(append(full, yes)...)), "status 413"},
		{"a large default", "app", object(defaults, doc("a", strings.Repeat("x", 1<<19)), batch(slices.Repeat([]string{"{}"}, 5)...)), "status 413"},
	} {
		if got := outcome(s.post(c.caller, evaluationsPath, c.body)); got != c.want {
			t.Errorf("%s: got %.100s, want %.100s", c.name, got, c.want)
		}
	}
}

func TestABatchVerifiesATokenOnceAndIsReportedByOutcome(t *testing.T) {
	s := newService(t)
	one := func(namespace string) string { return object(identity("ann,x,,"), verb("get"), doc(namespace, "1")) }
	s.post("", evaluationsPath, object(batch(one("a"), one("c"), one("a"), one("a"))))
	if s.tokens.verified != 1 || len(s.reported) != 2 || len(s.reported[0]) != 3 || s.reported[1][0].Allowed() {
		t.Errorf("verified %d times, and reported %v", s.tokens.verified, s.reported)
	}
}

func TestABatchReadsItsDefaultSubjectOnce(t *testing.T) {
	s, members := newService(t), make([]string, maxProperties)
	for i := range members {
		members[i] = fmt.Sprintf("'p%d': 1", i)
	}
	allocations := func(properties ...string) float64 {
		body := object(`'subject': {'type': 'user', 'id': 'ann', 'properties': `+object(properties...)+`}`, verb("get"), doc("a", "1"),
			batch(slices.Repeat([]string{"{}", object(user("bob"))}, 100)...))
		return testing.AllocsPerRun(1, func() { s.post("app", evaluationsPath, body) })
	}
	if more := allocations(members...) - allocations(); more > 40*maxProperties {
		t.Errorf("each property takes %.0f allocations", more/maxProperties)
	}
}

func TestBodiesThatStopHalfwayLeaveRoomForABatch(t *testing.T) {
	s := newService(t)
	for range 8 {
		body, sender := io.Pipe()
		request, done := httptest.NewRequest(http.MethodPost, evaluationsPath, body), make(chan error)
		request.Header.Set("Content-Type", jsonType)
		go func() {
			s.send(request)
			done <- body.Close()
		}()
		defer func() { _, _ = sender.Close(), <-done }()
		// The second write ends only once the first is counted.
		_, _ = sender.Write(make([]byte, 315<<10))
		_, _ = sender.Write([]byte(" "))
	}
	if got := outcome(s.post("", evaluationsPath, object(identity("ann,x,,"), verb("get"), doc("a", "1"), batch(slices.Repeat([]string{"{}"}, 600)...)))); got[0] != 'y' {
		t.Errorf("got %.20s", got)
	}
}

func TestATokenIsNotTakenForAUsersName(t *testing.T) {
	s := newService(t)
	for _, path := range []string{evaluationPath, resourceSearchPath, actionSearchPath} {
		response := s.post("app", path, object(user("eyJhbGciOiJFUzI1NiJ9.e30.c2ln"), verb("get"), doc("a", "1")))
		if logged := s.reported[0][0].User.Name; logged != "" || !strings.Contains(response.Body.String(), "subject.type must be identity") {
			t.Errorf("%s: logged the user %q, and answered %s", path, logged, response.Body)
		}
	}
}

func TestARefusalTellsOnlyADenyRulesReason(t *testing.T) {
	s := newService(t)
	if got := s.post("app", evaluationPath, object(user("zoe"), verb("get"), doc("b", "d2"))).Body.String(); got != `{"decision":false}`+"\n" {
		t.Errorf("got %s", got)
	}
	got := s.post("app", evaluationPath, object(user("bob"), verb("get"), doc("b", "d2"))).Body.String()
	if want := `{"decision":false,"context":{"id":"` + s.reported[0][0].ID + `","reason":"it is sealed"}}` + "\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// search puts each result as [NAMESPACE/]ID, and then the reasons after a "?".
func (s *service) search(caller, path, body string) (found, next string) {
	response := s.post(caller, path, body)
	if response.Code != http.StatusOK {
		return fmt.Sprint("status ", response.Code), ""
	}
	var page searchResponse
	if err := json.Unmarshal(response.Body.Bytes(), &page); err != nil || page.Results == nil || page.Page.Count != len(page.Results) {
		s.t.Fatal(err, response.Body)
	}
	var words []string
	for _, r := range page.Results {
		words = append(words, strings.TrimPrefix(r.Properties.Namespace+"/"+r.ID+r.Name, "/"))
	}
	if page.Context.Incomplete {
		words = append(words, "?"+strings.Join(page.Context.Reasons, ","))
	}
	return strings.Join(words, " "), page.Page.NextToken
}

const (
	anyDoc  = `'resource': {'type': 'docs'}`
	anyUser = `'subject': {'type': 'user'}`
)

func TestSearch(t *testing.T) {
	s := newService(t)
	get := verb("get")
	for _, c := range []struct{ name, caller, path, body, want string }{
		{"everywhere", "app", resourceSearchPath, object(user("ann"), get, anyDoc), "a/* b/d1 b/d2 b/d3 pay/*"},
		{"in one namespace, whatever the id", "app", resourceSearchPath, object(user("ann"), get, doc("b", "d1")), "b/d1 b/d2 b/d3"},
		{"from the office", "", resourceSearchPath, object(identity("ann,x,10.0.0.1,"), get, anyDoc), "a/* b/d1 b/d2 b/d3 office/* pay/*"},
		{"a deny rule takes one away", "app", resourceSearchPath, object(user("bob"), get, anyDoc), "a/* ?denyRule"},
		{"a pattern", "app", resourceSearchPath, object(user("cat"), get, anyDoc), "a/d1 ?pattern"},
		{"a condition", "app", resourceSearchPath, object(user("ann"), verb("refund"), anyDoc), "?condition"},
		{"a condition that holds", "app", resourceSearchPath, object(user("ann"), `'action': {'name': 'refund', 'properties': {'amount': 1}}`, anyDoc), "a/* ?condition"},
		{"a condition that holds only without a name", "app", resourceSearchPath, object(user("fay"), verb("list"), anyDoc), "?condition"},
		{"a deny rule that lacks its property", "app", resourceSearchPath, object(user("gus"), verb("archive"), anyDoc), "?condition"},
		{"a deny rule that does not hold", "app", resourceSearchPath, object(user("gus"), `'action': {'name': 'archive', 'properties': {'locked': false}}`, anyDoc), "a/*"},
		{"cluster-wide", "app", resourceSearchPath, object(user("eve"), get, anyDoc), "*"},
		{"a team takes a part of that", "app", resourceSearchPath, object(user("eve"), verb("burn"), anyDoc), "?denyRule"},
		{"so it does with an empty namespace", "app", resourceSearchPath, object(user("eve"), verb("burn"), doc("", "")), "?denyRule"},
		{"and with a star", "app", resourceSearchPath, object(user("eve"), verb("burn"), doc("*", "")), "?denyRule"},
		{"a team's token", "", resourceSearchPath, object(identity("ann,pay.example,,"), get, anyDoc), "pay/*"},
		{"a team's token, cluster-wide", "", resourceSearchPath, object(identity("eve,pay.example,,"), get, anyDoc), "pay/*"},
		{"a team learns of no gap elsewhere", "", resourceSearchPath, object(identity("cat,pay.example,,"), get, anyDoc), ""},
		{"nor by asking there", "", resourceSearchPath, object(identity("cat,pay.example,,"), get, doc("a", "")), ""},
		{"routes", "app", resourceSearchPath, object(user("ann"), verb("GET"), `'resource': {'type': 'route'}`), "?pattern"},
		{"no subject's id", "app", resourceSearchPath, object(anyUser, get, anyDoc), "status 400"},

		{"users", "app", subjectSearchPath, object(anyUser, get, doc("b", "d1")), "ann bob eve"},
		{"users, whatever the id", "app", subjectSearchPath, object(user("ann"), get, doc("b", "d2")), "ann eve"},
		{"a group", "app", subjectSearchPath, object(anyUser, get, doc("staff", "1")), "eve ?group"},
		{"users of a route", "app", subjectSearchPath, object(anyUser, verb("GET"), route("", "/b/docs/d2")), "ann eve"},
		{"an unknown type", "app", subjectSearchPath, object(`'subject': {'type': 'robot'}`, get, doc("b", "d1")), ""},
		{"a token finds no users", "", subjectSearchPath, object(identity("ann,x,,"), get, doc("b", "d1")), "status 401"},
		{"no resource's id", "app", subjectSearchPath, object(anyUser, get, anyDoc), "status 400"},

		{"verbs", "", actionSearchPath, object(identity("ann,x,,"), doc("a", "1")), "get publish ?condition"},
		{"every verb", "app", actionSearchPath, object(user("eve"), doc("a", "1")), "create delete deletecollection get list patch update watch ?pattern"},
		{"verbs that a deny rule takes", "app", actionSearchPath, object(user("bob"), doc("b", "d2")), ""},
		{"verbs outside the team", "", actionSearchPath, object(identity("ann,pay.example,,"), doc("a", "1")), ""},
		{"methods", "app", actionSearchPath, object(user("ann"), route("", "/a/docs/1")), "GET HEAD ?pattern"},
	} {
		if got, next := s.search(c.caller, c.path, c.body); got != c.want || next != "" {
			t.Errorf("%s: got %q and the token %q, want %q", c.name, got, next, c.want)
		}
	}
}

func TestPages(t *testing.T) {
	s := newService(t)
	page := func(subject, members string) (string, string) {
		return s.search("app", resourceSearchPath, object(subject, verb("get"), anyDoc, `'page': {`+members+`}`))
	}
	first, second := page(user("ann"), `'limit': 2`)
	middle, third := page(user("ann"), `'limit': 2, 'token': '`+second+`'`)
	last, end := page(user("ann"), `'token': '`+third+`'`)
	if got := strings.Join([]string{first, middle, last, end}, "|"); got != "a/* b/d1|b/d2 b/d3|pay/*|" {
		t.Errorf("got %s", got)
	}
	for _, c := range [][2]string{
		{user("bob"), `'token': '` + second + `'`}, {user("ann"), `'limit': 3, 'token': '` + second + `'`}, {user("ann"), `'token': 'e30'`}, {user("ann"), `'limit': -1`},
	} {
		if got, _ := page(c[0], c[1]); got != "status 400" {
			t.Errorf("%s: got %s", c, got)
		}
	}
	// What comes after the page is refused, and a token would show that there is something.
	if got, next := page(user("bob"), `'limit': 1`); got != "a/* ?denyRule" || next != "" {
		t.Errorf("got %s, and the token %q", got, next)
	}
}

type panicking struct{}

func (panicking) Authorize(context.Context, *attributes.Attributes) (engines.Decision, error) {
	panic("a secret")
}

func TestAFailureAllowsNothing(t *testing.T) {
	for _, authorizer := range []engines.Authorizer{snapshot.Unavailable{Err: errors.New("a secret")}, panicking{}} {
		s := newService(t, func(s *decide.Snapshot) { s.Candidate = &decide.Candidate{Authorizer: authorizer} })
		for _, body := range []string{object(verb("get"), doc("a", "1"), identity("ann,x,,")), object(verb("GET"), route("", "/a/docs/1"), identity("ann,x,,"))} {
			if response := s.post("", evaluationPath, body); outcome(response) != "503" || strings.Contains(response.Body.String(), "secret") {
				t.Errorf("%T: got %s", authorizer, response.Body)
			}
		}
		if response := s.post("app", evaluationPath, object(verb("get"), doc("a", "1"), user("ann"))); response.Code < 500 || strings.Contains(response.Body.String(), "secret") {
			t.Errorf("%T: the caller got %d %s", authorizer, response.Code, response.Body)
		}
		if got, _ := s.search("", resourceSearchPath, object(verb("get"), anyDoc, identity("ann,x,,"))); got != "?failure" {
			t.Errorf("%T: found %s", authorizer, got)
		}
	}
}

func TestTransport(t *testing.T) {
	s := newService(t, func(s *decide.Snapshot) { s.Identities = nil })
	for _, c := range []struct {
		method, path, contentType string
		status                    int
		want                      string
	}{
		{"GET", metadataPath, "", 200, `{"policy_decision_point":"https://pdp.example:9443","access_evaluation_endpoint":"https://pdp.example:9443/access/v1/evaluation",`},
		{"POST", metadataPath, jsonType, 405, "GET"},
		{"GET", evaluationPath, jsonType, 405, "POST"},
		{"POST", evaluationPath, "text/plain", 400, "Content-Type"},
		{"POST", evaluationPath, jsonType, 401, "token"},
	} {
		body := strings.ReplaceAll(object(identity("ann,x,,"), verb("get"), doc("a", "1")), "'", `"`)
		request := httptest.NewRequest(c.method, "https://pdp.example:9443"+c.path, strings.NewReader(body))
		request.Header.Set("Content-Type", c.contentType)
		request.Header.Set(requestIDHeader, "call 7")
		response := s.send(request)
		header := response.Header()
		if response.Code != c.status || !strings.Contains(response.Body.String(), c.want) || header.Get(requestIDHeader) != "call 7" ||
			(header.Get("WWW-Authenticate") != "") != (c.status == 401) {
			t.Errorf("%s %s: got %d %v %s", c.method, c.path, response.Code, header, response.Body)
		}
	}
}

// No body causes a failure, gets an answer without a caller or a token, or allows zoe, who has no grant.
func FuzzRequest(f *testing.F) {
	for _, body := range []string{
		object(user("ann"), verb("get"), doc("a", "1"), `'page': {'limit': 1, 'token': 'e30'}`),
		object(identity("zoe,x,,"), verb("GET"), batch(object(route("pay.example", "/doc")), "{}", "null"), `'options': {'evaluations_semantic': 'execute_all'}`),
		object(identity("zoe,pay.example,,"), `'action': {'name': 'refund', 'properties': {'amount': [1, {}]}}`, anyDoc),
		object(`'subject': {'type': 'user', 'id': 'a', 'properties': {'groups': ['g'], 'e': [1, null]}}`, doc("a", "*")),
	} {
		f.Add(body)
	}
	s := newService(f)
	f.Fuzz(func(t *testing.T, body string) {
		for _, path := range []string{evaluationPath, evaluationsPath, subjectSearchPath, resourceSearchPath, actionSearchPath} {
			for _, caller := range []string{"app", ""} {
				response := s.post(caller, path, body)
				if response.Code >= 500 || response.Code == http.StatusOK && !json.Valid(response.Body.Bytes()) {
					t.Fatalf("%s: %d %s: %v", path, response.Code, response.Body, s.reported[0][0].Err)
				}
				if caller == "" && response.Code == http.StatusOK && !strings.Contains(body, "identity") && !strings.Contains(body, `\u`) {
					t.Fatalf("%s: answered without a caller or a token: %s", path, response.Body)
				}
				for _, a := range slices.Concat(s.reported...) {
					if a.Err != nil || a.Allowed() && a.Attributes != nil && a.User.Name == "zoe" && !slices.Contains(a.User.Groups, "staff") {
						t.Fatalf("%s: %+v", path, a)
					}
				}
			}
		}
	})
}
