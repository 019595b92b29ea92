package decide

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/override"
	"github.com/kube-extauthz/kube-extauthz/internal/format/payload"
)

// Overridden is the entry of a plan's Values that has the other method.
const Overridden = "override"

// PlanFor asks route what the request needs, and asks again if it names another method.
// Only some backends then act on that one, so the request needs all that either method needs.
func PlanFor(request *attributes.Request, route func(*attributes.Request) (Plan, error)) (Plan, error) {
	plan, err := route(request)
	if err != nil {
		return plan, err
	}
	method, err := override.Method(request, plan.IgnoreBody)
	if err == nil && method == "" {
		return plan, nil
	}
	both := plan
	if err == nil {
		both, err = alsoAs(method, *request, plan, route)
	}
	if err != nil {
		return Plan{Route: plan.Route, Source: plan.Source, Team: plan.Team, IgnoreOtherCredentials: plan.IgnoreOtherCredentials, OpenAIErrors: plan.OpenAIErrors}, err
	}
	return both, nil
}

func alsoAs(method string, request attributes.Request, plan Plan, route func(*attributes.Request) (Plan, error)) (Plan, error) {
	// Rack would still read this body as a form, which the other method's route does not expect.
	if t, _ := request.Headers.Get(payload.TypeHeader); t == "" && strings.EqualFold(request.Method, http.MethodPost) && !payload.IsEmpty(&request) {
		if payload.IsAnnounced(&request) {
			return plan, errors.New("a request that overrides its method needs a Content-Type for its body")
		}
		if _, typed := plan.SetHeaders.Get(payload.TypeHeader); typed == 0 {
			plan.SetHeaders = append(slices.Clip(plan.SetHeaders), attributes.Header{Name: payload.TypeHeader, Value: payload.OpaqueType})
		}
	}
	return plan.AlsoAs(method, func(method string) (Plan, error) {
		request.Method = method
		return route(&request)
	})
}

// AlsoAs adds what the request needs with the method that it names. With an error, the plan only names the route.
func (p Plan) AlsoAs(method string, routeAs func(method string) (Plan, error)) (Plan, error) {
	both, err := routeAs(method)
	if err == nil {
		both.Refusal = cmp.Or(both.Refusal, "no route matches the request as "+method+", with which it overrides its method")
		both, err = p.And(both)
	}
	if err != nil {
		return Plan{Route: p.Route}, fmt.Errorf("the request overrides its method with %s, and then %w", method, err)
	}
	values := map[string][]string{Overridden: {method}}
	maps.Copy(values, both.Values)
	both.Values = values
	return both, nil
}
