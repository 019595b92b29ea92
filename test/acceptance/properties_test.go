package acceptance_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func TestBothLogsHoldAChecksPropertiesForTheTools(t *testing.T) {
	t.Parallel()
	routesWith := func(properties string) string {
		return "--routes=" + testkit.File(t, "routes.yaml", "{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: "+
			"[{name: refund, match: {path: /refunds}, require: [{resource: refunds, properties: {"+properties+"}}]}]}")
	}
	upTo := func(amount string) string {
		return "--policy=" + testkit.File(t, "grant.yaml", "{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: small}, spec: {subjects: [{kind: User, name: ann}], "+
			"rules: [{apiGroups: [''], resources: [refunds], verbs: [create]}], namespaces: ['*'], condition: '!has(properties.force) && properties.amount <= "+amount+"'}}")
	}
	routes := routesWith(`amount: "{body.amount}", force: "{body.force}"`)
	decisions, audit := filepath.Join(t.TempDir(), "decisions"), filepath.Join(t.TempDir(), "audit")
	server := testkit.Start(t, testkit.TrustHeaders(routes, upTo("100"), "--whole-bodies", "--decision-log", decisions, "--audit-log-path", audit)...)
	ids := map[string]string{}
	for body, want := range map[string]int{
		`{"amount": 19.99, "card": "secret"}`: http.StatusOK, `{"amount": 100}`: http.StatusOK,
		`{"amount": 250}`: http.StatusForbidden, `{"amount": 1, "force": false}`: http.StatusForbidden, `{"amount": "1"}`: http.StatusForbidden,
	} {
		request := testkit.Request("POST", "/refunds", append(testkit.As("ann"), "content-type: application/json")...)
		request.Attributes.Request.Http.RawBody = []byte(body)
		answer := server.Send(request)
		if ids[body] = answer.ID; answer.Status != want {
			t.Errorf("%s gets %d %s", body, answer.Status, answer.Body)
		}
	}
	server.Stop()
	if text := read(t, decisions); !strings.Contains(text, `"properties":{"amount":19.99},"absentProperties":["force"]`) || strings.Contains(text, "secret") {
		t.Errorf("got:\n%s", text)
	}

	for _, log := range []string{decisions, audit} {
		for _, c := range []struct {
			args []string
			want replayCounts
		}{
			{[]string{routes, upTo("100")}, replayCounts{Replayed: 5}},
			{[]string{routes, upTo("20")}, replayCounts{Replayed: 5, NowRefused: 1}},
			{[]string{upTo("300")}, replayCounts{Replayed: 5, NowAllowed: 1}},
		} {
			if got := replayOf(t, append([]string{log}, c.args...)...); got != c.want {
				t.Errorf("%s with %q gives %+v, want %+v", log, c.args, got, c.want)
			}
		}
		// The log cannot say whether a field that no route read was there.
		if _, _, code := testkit.Run(t, "replay", log, routesWith(`amount: "{body.amount}", force: "{body.override}"`), upTo("100")); code != 2 {
			t.Errorf("a replay that can use no line exits with %d", code)
		}
		if text, _ := command(t, "explain", "--id", ids[`{"amount": 250}`], "--log", log, routes, upTo("100")); !strings.Contains(string(text), "with amount = 250, no force") {
			t.Errorf("got:\n%s", text)
		}
	}
}
