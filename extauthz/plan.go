package extauthz

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/override"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/contract"
)

// Router finds out what a request needs. An error means that the request is
// malformed, and is shown to the caller. It must not change r. If a request asks the backend for
// another method, as with X-HTTP-Method-Override, Route is called for each, and both plans apply.
type Router interface {
	Route(r *attributes.Request) (Plan, error)
}

// Plan is what a request needs in order to pass. The zero value refuses. Its fields are:
//
//   - Checks: the attributes that must all be allowed. The pipeline fills in the User of a copy.
//   - Alternatives: if above 1, Checks come in groups of that many, and one of each group is enough.
//   - Refusal: what to tell the caller when there are no Checks.
//   - Public: the request passes with no check, and without a credential.
//   - IgnoreOtherCredentials: an Authorization header whose scheme is not among the snapshot's
//     Challenges is hidden from the Authenticator, and goes on to the backend.
//   - SetHeaders and RemoveHeaders: what to overwrite for the backend, and what to keep from it.
//   - KeepCredential: the credential that was accepted goes on to the backend.
//   - Stream: the answer may stay open. StreamsOutlive: it may do so after what admitted it has expired.
//   - IgnoreBody: the backend takes no parameter from a body, so one that cannot be searched for _method passes.
//   - Discreet: a refusal leaves out the engines' reasons, and an anonymous caller gets 401 for 403.
//   - DryRun: the request passes even if a check is refused.
//   - Route, Source and Values: the route's name, where it is written, and what it read, for the log.
type Plan = contract.Plan

// KubernetesPlan reads a request by the Kubernetes URL grammar, as a snapshot
// without a Router does.
func KubernetesPlan(method, target string) (Plan, error) {
	return contract.KubernetesPlan(method, target)
}

// route returns a copy of the Router's plan, as a Router may give one plan to many requests.
// Without a Router it returns an empty one.
func (r *Result) route() (Plan, error) {
	if r.snapshot.Router == nil {
		return Plan{}, nil
	}
	plan, err := override.Plan(&r.Request, r.snapshot.Router.Route)
	plan.Checks, plan.SetHeaders = slices.Clone(plan.Checks), inLowerCase(plan.SetHeaders)
	for _, header := range plan.SetHeaders {
		if err == nil && (!httpguts.ValidHeaderFieldName(header.Name) || !httpguts.ValidHeaderFieldValue(header.Value)) {
			err = errors.New("the route would set a header that is not valid")
		}
	}
	return plan, err
}

// inLowerCase returns the headers themselves if their names are already so.
func inLowerCase(headers attributes.Headers) attributes.Headers {
	if !slices.ContainsFunc(headers, func(h attributes.Header) bool { return h.Name != strings.ToLower(h.Name) }) {
		return headers
	}
	headers = slices.Clone(headers)
	for i := range headers {
		headers[i].Name = strings.ToLower(headers[i].Name)
	}
	return headers
}
