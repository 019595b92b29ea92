package decide

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
)

const (
	impersonatePrefix = "impersonate-"
	// maxImpersonated bounds groups and extras together, as each is a check.
	maxImpersonated = 1024
)

// impersonate makes User the one that the request asks to act as, if it asks
// and may. Otherwise it refuses the request and returns false. Constrained
// impersonation is for the plan's checks, so without any only the old verb applies.
func (e *evaluation) impersonate(ctx context.Context, plan *Plan) bool {
	if !slices.ContainsFunc(e.Request.Headers, func(h attributes.Header) bool { return strings.HasPrefix(h.Name, impersonatePrefix) }) {
		return true
	}
	if e.impersonationBarred {
		e.refuse(cause.ImpersonationBarred, "Impersonate-* headers cannot be used through this proxy")
		return false
	}
	wanted, err := readImpersonation(&e.Request)
	if err != nil {
		e.refuse(cause.Malformed, err.Error())
		return false
	}
	caller := e.User
	ways := impersonate.Ways(e.decider.EmulatedVersion, caller, wanted)
	if plan.Public || len(plan.Checks) == 0 {
		ways = ways[len(ways)-1:]
	}
	var first *evaluation
	var failure error
	for i := range ways {
		attempt := *e
		needed, allowed := attempt.tryWay(ctx, &ways[i], plan)
		if allowed {
			e.Impersonator, e.User, e.ImpersonationChecks, e.Until = &caller, ways[i].User, needed, attempt.Until
			e.UpToGrant, e.User.Scopes = attempt.UpToGrant, caller.Scopes // The token is still the caller's.
			return true
		}
		if first == nil {
			first = &attempt
		}
		// The log and the tools show the first way that a grant could open.
		if e.ImpersonationChecks == nil && ways[i].Possible() {
			e.ImpersonationChecks = needed
		}
		if failure == nil {
			failure = attempt.Err
		}
	}
	// As in kube-apiserver, the caller is told why the first way failed.
	if e.Attributes, e.Decision, e.Err = first.Attributes, first.Decision, failure; failure != nil {
		e.fail()
	}
	if len(ways) > 1 {
		e.Plan = *plan // The answer depended on it, so a replay needs it.
	}
	return false
}

// tryWay tells whether the caller has the way's permissions, and returns them.
func (e *evaluation) tryWay(ctx context.Context, way *impersonate.Way, plan *Plan) (needed []attributes.Attributes, allowed bool) {
	e.User, allowed = way.Caller, true
	if way.Mode != "" {
		for group := range slices.Chunk(way.On(plan.Checks), max(plan.Alternatives, 1)) {
			chosen := &group[0]
			if allowed {
				allowed = e.authorize(ctx, group, len(group))
				chosen = e.Attributes
			}
			needed = append(needed, *chosen)
		}
	}
	for _, step := range way.Steps {
		ConfineImpersonation(e.decider.TeamOf, step.Checks, plan)
		allowed = allowed && e.passes(ctx, &step)
	}
	return e.asAsked(append(needed, way.Checks()...)), allowed
}

// ConfineImpersonation keeps a team from letting anyone act as its ServiceAccount in a request
// that may do something outside the team's namespaces. teamOf may be nil.
func ConfineImpersonation(teamOf func(string) string, checks []attributes.Attributes, plan *Plan) {
	for i := 0; teamOf != nil && i < len(checks); i++ {
		team := teamOf(checks[i].Namespace)
		checks[i].WithoutTeams = team != "" && (plan.Public || len(plan.Checks) == 0 || (plan.Team != "" || plan.Filter != nil) && plan.Team != team ||
			slices.ContainsFunc(plan.Checks, func(a attributes.Attributes) bool { return teamOf(a.Namespace) != team }))
	}
}

func (e *evaluation) passes(ctx context.Context, step *impersonate.Step) bool {
	if step.Barred != "" {
		e.refuse("", step.Barred)
		e.Attributes, e.Err = &e.asAsked(step.Checks)[0], nil
		return false
	}
	// If the shortcut is refused, or fails, the checks alone decide.
	if trial := *e; step.Shortcut != nil && trial.authorize(ctx, []attributes.Attributes{*step.Shortcut}, 1) {
		e.Until, e.UpToGrant = trial.Until, trial.UpToGrant
		return true
	}
	return len(step.Checks) == 0 || e.authorize(ctx, step.Checks, 1)
}

// impersonateForReview constrains impersonation by the call to the review API, and not by what it asks about.
func (e *evaluation) impersonateForReview(ctx context.Context) bool {
	plan, _ := KubernetesPlan(e.Request.Method, e.Request.Target) //nolint:errcheck // A malformed call has no checks, and is refused next.
	return e.impersonate(ctx, &plan)
}

func readImpersonation(request *attributes.Request) (attributes.User, error) {
	var user attributes.User
	count := 0
	for _, header := range request.Headers {
		what, ok := strings.CutPrefix(header.Name, impersonatePrefix)
		if !ok {
			continue
		}
		values := []string{header.Value}
		if request.HeadersJoined {
			values = strings.SplitN(header.Value, ",", maxImpersonated+2)
		}
		if count += len(values); count > maxImpersonated {
			return user, fmt.Errorf("the request impersonates more than %d values", maxImpersonated)
		}
		key, isExtra := strings.CutPrefix(what, "extra-")
		switch {
		case slices.Contains(values, ""):
			return user, errors.New("an Impersonate-* header is empty")
		case what == "user" && len(values) == 1 && user.Name == "":
			user.Name = values[0]
		case what == "uid" && len(values) == 1 && user.UID == "":
			user.UID = values[0]
		case what == "group":
			user.Groups = append(user.Groups, values...)
		case isExtra && key != "":
			// As in kube-apiserver, a key that does not decode is taken as it is.
			if decoded, err := url.PathUnescape(key); err == nil {
				key = decoded
			}
			if user.Extra == nil {
				user.Extra = map[string][]string{}
			}
			user.Extra[key] = append(user.Extra[key], values...)
		default:
			return user, errors.New("an Impersonate-* header is unknown, or names more than one user or uid")
		}
	}
	if user.Name == "" {
		return user, errors.New("impersonating groups, a uid or extras needs Impersonate-User too")
	}
	return user, checkIdentity(&user)
}
