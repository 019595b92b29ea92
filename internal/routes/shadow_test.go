package routes

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

const (
	lokiEntry = "- preset: loki\n"
	members   = "- {name: mine, match: {path: /memberlist}, require: [{verb: get, resource: members}]}\n"
	catchAll  = "- {name: rest, match: {path: '/{rest...}'}, require: [{resource: pages}]}\n"
	leftOvers = "- {name: rest, match: {path: '/{rest...}'}, require: [{resource: pages}], fallback: true}\n"
)

func TestAPresetTakesNoRequestsFromAUsersRouteInSilence(t *testing.T) {
	for routes, want := range map[string]string{
		lokiEntry + members: "route mine is unreachable, as the preset's route loki/memberlist comes first: move it above the preset",
		"- preset: prometheus\n- {name: mine, match: {methods: [GET], path: /api/v1/query}, public: true}":   "move it above the preset",
		lokiEntry + "- {name: mine, match: {path: /config/tenant/v1/limits}, require: [{resource: limits}]}": "route mine would lose the requests for /config/tenant/v1/limits",
		lokiEntry + catchAll:  `with "fallback: true"`,
		leftOvers + lokiEntry: "put this one below the preset",
		"- {preset: loki, name: a/b, prefix: /logs}\n" + catchAll: "/logs/loki/api/v1/drilldown-limits",
		lokiEntry + "- preset: kubernetes":                        "different hosts or prefixes",
	} {
		if _, problems := parse(routes); len(problems.Errors()) != 1 || !strings.Contains(problems.Errors().Error(), want) {
			t.Errorf("%s\ngot %v, want %q", routes, problems, want)
		}
	}
}

func TestRoutesBesideAPreset(t *testing.T) {
	for routes, want := range map[string]map[string]string{
		members + lokiEntry + leftOvers:                                                    {"/memberlist": "mine", "/partition-ring": "loki/partition-ring", "/other": "rest"},
		"- preset: prometheus\n" + catchAll:                                                {"/api/v1/query": "prometheus/query", "/graph": "rest"},
		"- {name: mine, match: {path: /api/v1/query}, public: true}\n- preset: prometheus": {"/api/v1/query": "mine"},
		leftOvers + members:                                                                {"/memberlist": "mine", "/other": "rest"},
	} {
		m := mustParse(t, routes)
		for path, name := range want {
			if plan, err := m.Route(&attributes.Request{Method: "GET", Target: path}); plan.Route != name {
				t.Errorf("%s\n%s: got %q, %v; want %q", routes, path, plan.Route, err, name)
			}
		}
	}
}
