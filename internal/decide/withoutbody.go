package decide

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// valueRouter is a Router that can do without a request's body, given the Values of an earlier plan for that request.
// It fails if its routes read more than those.
type valueRouter interface {
	RouteByValues(r *attributes.Request, values map[string][]string) (Plan, error)
}

// OutlastsBody tells whether a stream's Routing can stand in for its body from now on, and how many bytes of text it has from there.
// That is so for a call to a model, which is large and slow. It is not while a Candidate may have read more of the body.
func (d *Decider) OutlastsBody(a *Answer) (bytes int, ok bool) {
	if _, ok := d.Router.(valueRouter); !ok || d.Candidate != nil || a.Routing == nil || !a.Routing.plan.OpenAIErrors {
		return 0, false
	}
	for _, values := range a.Routing.plan.Values {
		for _, value := range values {
			bytes += len(value)
		}
	}
	return bytes, true
}

// routeWithoutBody takes what a new Router made of a stream for want of its body.
func (e *evaluation) routeWithoutBody(bare Plan, needsBody error) (Plan, error) {
	router, ok := e.decider.Router.(valueRouter)
	if !ok || !e.earlier.plan.OpenAIErrors {
		return bare, needsBody
	}
	plan, err := router.RouteByValues(&e.Request, e.earlier.plan.Values)
	plan.Checks, plan.SetHeaders = slices.Clone(plan.Checks), InLowerCase(plan.SetHeaders)
	return plan, err
}
