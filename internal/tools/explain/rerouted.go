package explain

import (
	"net/http"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// A replay of a whole log makes do with the recorded checks, and with a likely guess at what a line lacks.
// An explanation is taken for the server's own answer, so it does neither.

func wasRouted(line *decisionlog.Line) bool { return line.Route != "" || line.Cause == cause.NoRoute }

// withoutRoutes returns the line as a server without a route map would have written it, or nil for a URL that it refuses.
func withoutRoutes(line *decisionlog.Line) *decisionlog.Line {
	plan, err := planOf(nil, line, false)
	if err != nil {
		return nil
	}
	plain := *line
	plain.Checks, plain.Alternatives = decisionlog.ChecksOf(plan.Checks), 0
	return &plain
}

// planOf reads the URL as Kubernetes does if there is no map.
func planOf(m *routes.Map, line *decisionlog.Line, preflight bool) (decide.Plan, error) {
	return m.Reroute(routes.Recorded{Method: line.Method, Host: line.Host, Path: line.Path, Preflight: preflight, Values: line.Values})
}

// hangsOnWhatIsNotLogged tells whether these routes ask if the request was a preflight, or read a query that nothing read at the time.
func hangsOnWhatIsNotLogged(m *routes.Map, line *decisionlog.Line) bool {
	if !m.Maps(line.Host) && !wasRouted(line) {
		return false
	}
	plan, _ := planOf(m, line, false) // The replay meets the same error.
	if line.Method == http.MethodOptions {
		if preflight, _ := planOf(m, line, true); preflight.Route != plan.Route || preflight.Public != plan.Public {
			return true
		}
	}
	// The query can make such a request a watch, or narrow it to one name.
	if plan.Discreet || !slices.ContainsFunc(plan.Checks, onCollection) {
		return false
	}
	then, now := line.Questions(), &plan.Checks[0]
	readAlike := len(then) == 1 && len(plan.Checks) == 1 && then[0].APIVersion == now.APIVersion && then[0].Resource == now.Resource
	return !readAlike || line.Route != "" && line.Route != plan.Route
}

func onCollection(a attributes.Attributes) bool {
	return a.Verb == "list" || a.Verb == "watch" || a.Verb == "deletecollection"
}

// mayLackSelector is for a route that reads selectors now. Under another revision it may have had "selectors: false".
func mayLackSelector(t *access.Table, line *decisionlog.Line, plan *decide.Plan) bool {
	readsSelectors := func(r *routes.Route) bool {
		return r.Name == plan.Route && r.Kubernetes != nil && r.Kubernetes.Selectors
	}
	hasNone := func(a attributes.Attributes) bool {
		return onCollection(a) && a.Name == "" && len(a.FieldSelector)+len(a.LabelSelector) == 0
	}
	return t.Revision != line.Revision && line.Route != "" && slices.ContainsFunc(routes.Of(t.Routes), readsSelectors) && slices.ContainsFunc(plan.Checks, hasNone)
}
