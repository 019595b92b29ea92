package snapshot_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/diff"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/explain"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/matrix"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/whocan"
)

// guestList is the least that an engine can be. It lets one user get parties.
type guestList struct{ guest string }

var (
	guestSource = engines.Source{Object: "Guest list"}
	getParties  = attributes.Attributes{ResourceRequest: true, Verb: "get", APIGroup: "fun.example", Resource: "parties", Namespace: "home"}
)

func (guestList) EngineName() string { return "Guests" }

func (g guestList) Authorize(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
	if a.User.Name == g.guest && a.Verb == "get" && a.APIGroup == "fun.example" && a.Resource == "parties" {
		return engines.Decision{Verdict: engines.Allow, Engine: g.EngineName(), Source: guestSource}, nil
	}
	return engines.Decision{Verdict: engines.NoOpinion}, nil
}

func (guestList) RulesFor(context.Context, attributes.User, string) (engines.Rules, error) {
	return engines.Rules{Incomplete: true}, nil
}

// openGuestList also describes itself.
type openGuestList struct{ guestList }

func (g openGuestList) Inspect(f *inspect.Facts) {
	rule := rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{"fun.example"}, Resources: []string{"parties"}}
	f.Grants = slices.Values([]inspect.Grant{{User: g.guest, Namespace: "*", Rule: rule, WithSubresources: true, Source: guestSource}})
}

// withEngine loads a policy of one role, with the engine registered under a mode.
func withEngine(t *testing.T, mode string, engine inspect.Engine, role string, o snapshot.PolicyOptions) *access.Table {
	t.Helper()
	o.Paths = []string{testkit.File(t, "role.yaml", testkit.ClusterRole(role, ""))}
	built := testkit.Must(snapshot.NewBuilderWith(snapshot.Options{Policy: o}, mode, engine)).Build(files.NewReader())
	testkit.Check(t, built.Err())
	return access.New(built)
}

func withGuests(t *testing.T, engine inspect.Engine, role string) *access.Table {
	return withEngine(t, "Guests", engine, role, snapshot.PolicyOptions{Modes: []string{"RBAC", "Guests"}})
}

func annGetsParties(t *testing.T, p *access.Table) *extauthz.Result {
	return trial.New(p).Checks(t.Context(), attributes.User{Name: "ann"}, []attributes.Attributes{getParties}, 1)
}

func wantText(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: want %q in:\n%s", what, want, got)
	}
}

func TestARegisteredEngineTakesItsPlaceInTheChain(t *testing.T) {
	config := testkit.File(t, "config.yaml",
		"{apiVersion: apiserver.config.k8s.io/v1, kind: AuthorizationConfiguration, authorizers: [{type: Guests, name: a}, {type: Node, name: b}]}")
	for _, c := range []struct {
		name, mode string
		options    snapshot.PolicyOptions
		want       string
	}{
		{"by the flag", "Guests", snapshot.PolicyOptions{Modes: []string{"Node", "Guests"}}, "PrivilegedGroup Node Guests"},
		{"by the configuration file", "Guests", snapshot.PolicyOptions{ConfigFile: config}, "PrivilegedGroup Guests Node"},
		{"not asked for", "Guests", snapshot.PolicyOptions{Modes: []string{"Node"}}, "PrivilegedGroup Node"},
		{"right after the engine whose mode it shares", "RBAC", snapshot.PolicyOptions{Modes: []string{"RBAC", "Node"}}, "PrivilegedGroup RBAC Guests Node"},
		{"not without that mode", "RBAC", snapshot.PolicyOptions{Modes: []string{"AlwaysDeny"}}, "PrivilegedGroup AlwaysDeny"},
	} {
		var names []string
		for _, engine := range withEngine(t, c.mode, guestList{}, "a", c.options).Engines {
			names = append(names, inspect.Name(engine))
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestARegisteredEngineIsNamed(t *testing.T) {
	p := withGuests(t, guestList{"ann"}, "a")
	result := annGetsParties(t, p)
	if !result.Allowed() || result.Decision.Engine != "Guests" {
		t.Errorf("the decision is %+v", result.Decision)
	}
	answers := explain.Answer(t.Context(), p, result).Checks[0].Engines
	if last := answers[len(answers)-1]; last.Engine != "Guests" || last.Verdict != "Allow" {
		t.Errorf("explain ends with %+v", last)
	}

	var metrics telemetry.Metrics
	metrics.SetSnapshot(p.Built)
	metrics.Record(result)
	page := httptest.NewRecorder()
	metrics.Handler(telemetry.Process{Ready: func() bool { return true }}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	wantText(t, "metrics", page.Body.String(), `{engine="Guests",result="allowed",route="",status="200"} 1`)
}

func TestToolsNameTheEngineThatTheyCannotSeeInto(t *testing.T) {
	p := withGuests(t, guestList{"ann"}, "a")
	wantText(t, "who-can", fmt.Sprint(whocan.List(p, getParties).Incomplete), "the engine Guests may allow others")
	wantText(t, "the console's matrix", fmt.Sprint(testkit.Must(matrix.Of(t.Context(), p, matrix.Query{})).Incomplete), "The engine Guests may allow more")
	wantText(t, "diff", fmt.Sprint(diff.Between(p, withGuests(t, guestList{"bob"}, "b")).Other), "the engine Guests does not list its grants")
	if d := diff.Between(p, p); !d.Empty() {
		t.Errorf("a policy differs from itself: %+v", d)
	}
}

func TestToolsAnswerForAnEngineThatListsItsGrants(t *testing.T) {
	p := withGuests(t, openGuestList{guestList{"ann"}}, "a")
	audience := whocan.List(p, getParties)
	if got := audience.Allowed; len(got) != 1 || got[0].Name != "User ann" || got[0].Engine != "Guests" || audience.Incomplete != nil {
		t.Errorf("who-can: %+v", audience)
	}
	if rule := explain.Answer(t.Context(), p, annGetsParties(t, p)).Checks[0].Rule; rule == nil || rule.Source != guestSource {
		t.Errorf("explain names the rule %+v", rule)
	}
	d := diff.Between(p, withGuests(t, openGuestList{guestList{"bob"}}, "b"))
	gains := map[string]bool{}
	for _, change := range d.Access {
		gains[change.Subject] = change.Gained
	}
	if fmt.Sprint(gains) != "map[User ann:false User bob:true]" || len(d.Other) > 0 {
		t.Errorf("diff: %+v", d)
	}
	if _, listed := review.NewDiscovery(p.Authorizer)["fun.example"]["parties"]; !listed {
		t.Error("discovery lacks the engine's resource")
	}
}
