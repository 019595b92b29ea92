package decide

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

// Plan is what a request needs in order to pass. The zero value refuses.
type Plan struct {
	// Route and Source name the route that matched, if there are routes.
	Route  string
	Source engines.Source
	// Team is the one whose routes serve the request, if any team's do.
	Team string
	// Public lets the request pass with no check, and without a credential.
	Public bool
	// IgnoreOtherCredentials takes an Authorization header of a scheme that we do not read
	// for no credential, and leaves it to the backend.
	IgnoreOtherCredentials bool
	// KeepCredential passes a credential that we accepted on to the backend, which reads it too.
	KeepCredential bool
	// Stream tells that the answer may stay open, whatever the request looks like.
	Stream bool
	// StreamsOutlive lets a stream go on after what admitted it has ended.
	StreamsOutlive bool
	// IgnoreBody tells that the backend takes no parameter from a body, so one that we cannot read names no other method.
	IgnoreBody bool
	// Checks must all be allowed. The pipeline fills in the User of a copy.
	Checks []attributes.Attributes
	// Scopes must all be among the User's, on top of the Checks.
	Scopes []string
	// Audience, if set, is that of the identity token, in place of the host.
	Audience string
	// Filter, if set, is for a caller whom the Checks do not allow, though nothing denies.
	Filter Filter
	// Lists are those that a resumed MCP stream could replay without their Filter.
	Lists []List
	// Refusal, if set, is what to tell the caller when there are no Checks.
	Refusal string
	// Alternatives, if above 1, puts Checks in groups of that many, of which one each is enough.
	Alternatives int
	// Values are what the routes read elsewhere than in the path and host, by placeholder.
	// An empty list stands for a key that was there, and whose value is not for the log.
	Values map[string][]string
	// Discreet is for an API that is not Kubernetes'. A refusal then leaves out
	// the engines' reasons, and asks an anonymous caller to sign in with a 401.
	Discreet bool
	// SignInFirst gives an anonymous caller 401 even for a request that is malformed, or fits no route.
	// An MCP client sends such a one to learn where to sign in.
	SignInFirst bool
	// CallID is the id of a JSON-RPC call, as JSON. The policy's refusal is then a JSON-RPC error.
	CallID string
	// OpenAIErrors gives a refusal the shape that the clients of OpenAI's API show.
	OpenAIErrors bool
	// DryRun is the snapshot's DryRun, for this request.
	DryRun bool
	// SetHeaders are overwritten for the backend, and RemoveHeaders kept from it.
	SetHeaders    attributes.Headers
	RemoveHeaders []string
	// UserHeaders join one of those lists once the caller is known.
	UserHeaders []HeaderFromUser
}

// KubernetesPlan reads a request by the Kubernetes URL grammar, as a snapshot
// without a Router does.
func KubernetesPlan(method, target string) (Plan, error) {
	a, err := attributes.Parse(method, target)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Checks: []attributes.Attributes{a}}
	if opensStream(&a) {
		a.Verb = "create"
		plan.Checks = append(plan.Checks, a)
	}
	return plan, nil
}

// RouteKubernetes is KubernetesPlan in the shape of a Router's method.
func RouteKubernetes(r *attributes.Request) (Plan, error) { return KubernetesPlan(r.Method, r.Target) }

// opensStream tells whether a GET runs or reaches into a container. As a
// WebSocket upgrade it does what a POST does, so reading is not enough.
func opensStream(a *attributes.Attributes) bool {
	return a.Verb == "get" && a.APIGroup == "" && a.Resource == "pods" && reachesIntoContainer(a.Subresource)
}

func reachesIntoContainer(subresource string) bool {
	return subresource == "exec" || subresource == "attach" || subresource == "portforward"
}

// Routing is what one Router made of a request. It spares reading a stream's body again at each check.
type Routing struct {
	router Router
	plan   Plan
}

// route returns a copy of the Router's plan, as a Router may give one plan to many requests.
// Without a Router it returns an empty one.
func (e *evaluation) route() (Plan, error) {
	if e.decider.Router == nil {
		return Plan{}, nil
	}
	if e.earlier != nil && e.earlier.router == e.decider.Router {
		plan := e.earlier.plan
		plan.Checks = slices.Clone(plan.Checks)
		return plan, nil
	}
	plan, err := PlanFor(&e.Request, e.decider.Router.Route)
	plan.Checks, plan.SetHeaders = slices.Clone(plan.Checks), InLowerCase(plan.SetHeaders)
	for _, header := range plan.SetHeaders {
		if err == nil && (!httpguts.ValidHeaderFieldName(header.Name) || !httpguts.ValidHeaderFieldValue(header.Value)) {
			err = errors.New("the route would set a header that is not valid")
		}
	}
	return plan, err
}

// InLowerCase returns the headers themselves if their names are already so.
func InLowerCase(headers attributes.Headers) attributes.Headers {
	if !slices.ContainsFunc(headers, func(h attributes.Header) bool { return h.Name != strings.ToLower(h.Name) }) {
		return headers
	}
	headers = slices.Clone(headers)
	for i := range headers {
		headers[i].Name = strings.ToLower(headers[i].Name)
	}
	return headers
}
