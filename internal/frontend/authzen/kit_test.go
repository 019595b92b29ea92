package authzen

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
)

func grant(name, user, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: %s}, spec: {subjects: [{kind: User, name: %s}], %s}}\n", name, user, spec)
}

func denyRule(name, user, spec string) string {
	return strings.Replace(grant(name, user, spec), "kind: Grant", "kind: DenyRule", 1)
}

func docs(verbs string) string {
	return `rules: [{apiGroups: [""], resources: [docs], verbs: [` + verbs + `]}]`
}

var testPolicy = grant("app", "app", `namespaces: ["*"], rules: [{apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}]`) +
	grant("ann", "ann", "namespaces: [a, pay], "+docs("get, publish")) +
	grant("ann-names", "ann", "namespaces: [b], names: [d1, d2, d3], "+docs("get")) +
	grant("ann-office", "ann", "namespaces: [office], sourceRanges: [10.0.0.0/8], "+docs("get")) +
	grant("ann-small", "ann", `namespaces: [a], condition: "properties.amount <= 100", `+docs("refund")) +
	grant("ann-status", "ann", `namespaces: [a], rules: [{apiGroups: [shop.example.com], resources: [orders/status], verbs: [get]}]`) +
	grant("bob", "bob", "namespaces: [a, b], "+docs("get")) +
	denyRule("bob", "bob", `namespaces: [b], message: it is sealed, rules: [{apiGroups: [""], resources: [docs], resourceNames: [d2], verbs: [get]}]`) +
	grant("gus", "gus", "namespaces: [a], "+docs("archive")) +
	denyRule("gus", "gus", `condition: "properties.locked == true", `+docs("archive")) +
	grant("cat", "cat", `namespaces: [a], names: ["draft-*", d1], `+docs("get")) +
	grant("dan", "dan", `namespaces: [a], condition: "request.extra['level'] == ['3', 'x']", `+docs("update")) +
	grant("eve", "eve", `namespaces: ["*"], `+docs(`"*"`)) +
	grant("fay", "fay", `namespaces: [a], condition: "!has(request.resourceAttributes.name) || request.resourceAttributes.name == ''", `+docs("list")) +
	strings.Replace(grant("staff", "staff", "namespaces: [staff], "+docs("get")), "kind: User", "kind: Group", 1) +
	"---\n{apiVersion: kube-extauthz.github.io/v1, kind: Team, metadata: {name: pay}, spec: {namespaces: [pay], hosts: [pay.example, '*.pay.example']}}\n"

const testRoutes = `
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- {name: home, match: {path: /}, public: true}
- {name: doc, match: {methods: [GET], path: "/{ns}/docs/{id}"}, require: [{verb: get, resource: docs, namespace: "{ns}", name: "{id}"}]}
- {name: trial, match: {path: /trial}, dryRun: true, require: [{verb: get, resource: secrets}]}
- {name: read, match: {path: /read}, scopes: [read], require: [{verb: get, resource: docs, namespace: a}]}
- {name: write, match: {path: /write}, scopes: [write], require: [{verb: get, resource: docs, namespace: a}]}
- name: either
  match: {path: /either}
  requireAny: [{verb: get, resource: docs, namespace: staff}, {verb: publish, resource: docs, namespace: a}]
- {name: body, match: {methods: [POST], path: /body}, require: [{verb: get, resource: docs, namespace: "{body.ns}"}]}
`

const teamsRoutes = `
apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- {name: doc, match: {hosts: [pay.example], path: /doc}, require: [{verb: get, resource: docs, namespace: pay}]}
`

// plainTokens are "USER,AUDIENCE,ADDRESS,IMPERSONATOR". Each has the scope read.
type plainTokens struct{ verified int }

func (*plainTokens) Sign(context.Context, *decide.Identity, time.Time) (string, error) {
	return "", errors.ErrUnsupported
}

func (p *plainTokens) Verify(token string, _ time.Time) (decide.Identity, error) {
	p.verified++
	parts := strings.Split(token, ",")
	if len(parts) != 4 {
		return decide.Identity{}, errors.New("it is not ours")
	}
	address, _ := netip.ParseAddr(parts[2])
	return decide.Identity{User: attributes.User{Name: parts[0], Scopes: []string{"read"}}, Audience: parts[1], ClientAddress: address, Impersonator: parts[3]}, nil
}

// service takes the Authorization header for the caller's name.
type service struct {
	t        testing.TB
	inquiry  decide.Inquiry
	tokens   plainTokens
	reported [][]*decide.Answer
	inFlight *frontend.InFlight
}

func (s *service) Inquiry() decide.Inquiry { return s.inquiry }

func (s *service) ReportCall(_ context.Context, groups [][]*decide.Answer) { s.reported = groups }

func newService(t testing.TB, edits ...func(*decide.Snapshot)) *service {
	t.Helper()
	dir := t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	write("teams/pay/routes.yaml", teamsRoutes)
	write("teams/pay/deny.yaml", denyRule("eve", "eve", "namespaces: [pay], "+docs("burn")))
	options := snapshot.Options{Routes: []string{write("routes.yaml", testRoutes)}}
	options.Policy.Paths, options.Policy.Modes, options.Teams.Dir = []string{write("policy.yaml", testPolicy)}, []string{"RBAC"}, filepath.Join(dir, "teams")
	builder, err := snapshot.NewBuilder(options)
	if err != nil {
		t.Fatal(err)
	}
	built := builder.Build(files.NewReader())
	if err := built.Err(); err != nil || len(built.TeamProblems().Errors()) > 0 {
		t.Fatal(err, built.TeamProblems())
	}
	s := &service{t: t, inFlight: frontend.NewInFlight(0)}
	built.Identities, built.Authenticator = &s.tokens, decide.AuthenticatorFunc(func(_ context.Context, r *attributes.Request) (attributes.User, error) {
		if name, lines := r.Headers.Get("authorization"); lines > 0 {
			return attributes.User{Name: name}, nil
		}
		return attributes.User{}, decide.ErrNoCredential
	})
	for _, edit := range edits {
		edit(&built.Snapshot)
	}
	decider, err := decide.New(built.Snapshot)
	if err != nil {
		t.Fatal(err)
	}
	s.inquiry = decide.Inquiry{Decider: decider, Catalog: access.NewCatalog(built), Question: decide.Question{Time: time.Now()}}
	return s
}

func (s *service) send(request *http.Request) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	Handler(s, s.inFlight, http.NotFoundHandler()).ServeHTTP(response, request)
	return response
}

// post takes ' for " in the body.
func (s *service) post(caller, path, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, path, strings.NewReader(strings.ReplaceAll(body, "'", `"`)))
	if request.Header.Set("Content-Type", "application/json; charset=utf-8"); caller != "" {
		request.Header.Set("Authorization", caller)
	}
	return s.send(request)
}

// outcome is a failure's status, or else each decision as y, n or the status of its error.
func outcome(response *httptest.ResponseRecorder) string {
	if response.Code != http.StatusOK {
		return fmt.Sprint("status ", response.Code)
	}
	var body struct {
		decision
		decisions
	}
	if err := json.Unmarshal(response.Body.Bytes(), &body); err != nil {
		return err.Error()
	}
	if body.Evaluations == nil {
		body.Evaluations = []decision{body.decision}
	}
	var words []string
	for _, d := range body.Evaluations {
		switch {
		case d.Decision:
			words = append(words, "y")
		case d.Context != nil && d.Context.Error != nil:
			words = append(words, fmt.Sprint(d.Context.Error.Status))
		default:
			words = append(words, "n")
		}
	}
	return strings.Join(words, " ")
}

func user(name string) string      { return `'subject': {'type': 'user', 'id': '` + name + `'}` }
func identity(token string) string { return `'subject': {'type': 'identity', 'id': '` + token + `'}` }
func verb(name string) string      { return `'action': {'name': '` + name + `'}` }

func doc(namespace, name string) string {
	return fmt.Sprintf(`'resource': {'type': 'docs', 'id': '%s', 'properties': {'namespace': '%s'}}`, name, namespace)
}

func route(host, path string) string {
	return fmt.Sprintf(`'resource': {'type': 'route', 'id': '%s', 'properties': {'host': '%s'}}`, path, host)
}

func object(members ...string) string { return "{" + strings.Join(members, ", ") + "}" }

func batch(items ...string) string { return `'evaluations': [` + strings.Join(items, ", ") + `]` }
