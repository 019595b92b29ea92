package extauthz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/check"
	"github.com/kube-extauthz/kube-extauthz/internal/format/override"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/contract"
)

const (
	// maxIdentityBytes bounds a user's name and groups together.
	maxIdentityBytes = 32 << 10
	// maxEncodedIdentityBytes bounds them as the backend's headers hold them, where a byte can take
	// three. Envoy answers 500 to an allowed request whose headers pass its limit, by default 60 KiB.
	maxEncodedIdentityBytes = 56 << 10
)

// Decide runs one request through the pipeline, for a front end of your own. If the result
// Passes, apply its BackendHeaders and forward the request. Otherwise answer with its Status
// and Refusal. Decide changes nothing in the request, and keeps only a copy.
func (s *Service) Decide(ctx context.Context, request attributes.Request) *Result {
	return s.run(ctx, func(r *Result) {
		r.Request = request
		r.Request.Headers = inLowerCase(slices.Clone(request.Headers))
		r.Request.Context, r.Request.Metadata = maps.Clone(request.Context), slices.Clone(request.Metadata)
		r.decide(ctx)
	})
}

// run gives an empty result to steps, and observes it. Whatever steps does not allow
// is refused, even if it panics: under failure_mode_allow, Envoy forwards the
// request when the call itself fails.
func (s *Service) run(ctx context.Context, steps func(*Result)) (r *Result) {
	r = &Result{ID: newDecisionID(), Status: http.StatusForbidden, snapshot: s.current.Load()}
	defer func() {
		r.refuseOnPanic(recover())
		r.snapshot = nil // A result that is kept must not keep a whole policy in memory.
		if s.Observe != nil {
			defer func() { r.refuseOnPanic(recover()) }()
			s.Observe(ctx, r)
		}
	}()
	if r.Time = s.now(); r.snapshot == nil {
		r.refuse(http.StatusServiceUnavailable, "no policy is loaded yet")
		return r
	}
	r.Revision, r.credentials = r.snapshot.Revision, r.snapshot.credentials
	steps(r)
	return r
}

func (s *Service) now() time.Time {
	if s.Now != nil {
		return s.Now()
	}
	return time.Now()
}

func (r *Result) refuseOnPanic(value any) {
	if value != nil {
		r.refuse(http.StatusForbidden, "internal error")
		r.Err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
	}
}

func (r *Result) decide(ctx context.Context) {
	second := r.forCandidate()
	r.decideAlone(ctx)
	if second == nil {
		return
	}
	if !r.Passes() {
		r.explain(additionsWait)
		return
	}
	second.decide(ctx)
	r.join(second)
}

// decideAlone decides by the snapshot, without its Candidate.
func (r *Result) decideAlone(ctx context.Context) {
	if !r.holdsRequest() {
		return
	}
	r.ClientAddress, r.hasRouter = r.clientAddress(), r.snapshot.Router != nil
	// A Router comes first only to say whether the route is public: a bad credential outranks a bad path.
	plan, malformed := r.route()
	r.otherCredential = (plan.IgnoreOtherCredentials || r.snapshot.IgnoreOtherCredentials) && r.credentials.isOther(r.Request.Headers)
	identified := r.identify(ctx, plan.Public && malformed == nil)
	if identified && r.snapshot.Router == nil {
		plan, malformed = override.Plan(&r.Request, contract.RouteKubernetes)
	}
	asked := &plan
	if malformed != nil {
		asked = &Plan{}
	}
	if !identified || !r.impersonate(ctx, asked) {
		r.Plan.Route, r.Plan.Discreet = plan.Route, plan.Discreet
		r.askAnonymousToSignIn()
		return
	}
	r.Plan = plan
	switch {
	case malformed != nil:
		r.refuse(http.StatusBadRequest, malformed.Error())
		return
	case plan.Public:
		r.Status, r.Decision = http.StatusOK, engines.Decision{Verdict: engines.Allow, Reason: "the route is public", Source: plan.Source}
	case len(plan.Checks) == 0:
		r.refuse(http.StatusForbidden, cmp.Or(plan.Refusal, "no route matches the request"))
		r.Decision.Source = plan.Source
	case r.authorize(ctx, plan.Checks, max(plan.Alternatives, 1)):
		r.Status = http.StatusOK
	default:
		r.askAnonymousToSignIn()
	}
	r.DryRun = r.snapshot.DryRun || plan.DryRun
	r.keepsCredential = plan.KeepCredential || r.DryRun
	if r.Allowed() && !r.DryRun && !plan.StreamsOutlive && isStream(&r.Request, &plan) {
		r.StreamEnds = r.streamEnd()
	}
}

func (r *Result) askAnonymousToSignIn() {
	if r.Plan.Discreet && r.Status == http.StatusForbidden && r.User.Name == attributes.Anonymous {
		r.Status = http.StatusUnauthorized
	}
}

// holdsRequest refuses what no Router or Authenticator need see, and then returns false.
func (r *Result) holdsRequest() bool {
	switch {
	case r.Request.Method == "" && r.Request.Target == "":
		r.refuse(http.StatusBadRequest, "the check holds no HTTP request")
	case len(r.Request.Headers) > check.MaxHeaders:
		r.refuse(http.StatusBadRequest, fmt.Sprintf("the request has more than %d headers", check.MaxHeaders))
	default:
		return true
	}
	return false
}

// identify sets User, or refuses the request and returns false.
func (r *Result) identify(ctx context.Context, public bool) bool {
	user, err := r.snapshot.Authenticator.Authenticate(ctx, r.withOurCredentials())
	if err == nil {
		// Deny rules count on these groups, whoever wrote the Authenticator.
		user = builtin.WithStanding(user)
		err = checkIdentity(&user)
	} else if public && (errors.Is(err, ErrNoCredential) || errors.Is(err, ErrUnavailable)) {
		user, err = builtin.Anonymous(), nil
	}
	switch {
	case errors.Is(err, ErrUnavailable):
		r.refuse(http.StatusServiceUnavailable, "the credential could not be checked")
		r.Err = err
		return false
	case errors.Is(err, ErrCrossOrigin):
		r.refuse(http.StatusForbidden, err.Error())
		return false
	case err != nil:
		r.refuse(http.StatusUnauthorized, err.Error())
		return false
	}
	r.User, r.until = user, user.Expires
	return true
}

func checkIdentity(user *attributes.User) error {
	size := len(user.Name)
	for _, group := range user.Groups {
		size += len(group) + len(",")
	}
	switch {
	case user.Name == "":
		return errors.New("the user has no name")
	case size > maxIdentityBytes:
		return fmt.Errorf("the user's name and groups are longer than %d bytes", maxIdentityBytes)
	case 3*size > maxEncodedIdentityBytes && len(joinNames(user.Name))+len(joinNames(user.Groups...)) > maxEncodedIdentityBytes:
		return fmt.Errorf("the user's name and groups are longer than %d bytes once percent-encoded", maxEncodedIdentityBytes)
	}
	return nil
}

// authorize puts the checks to the authorizer as User. They come in groups of
// that many alternatives, and it tells whether one of each group is allowed.
// If not, the request is refused.
func (r *Result) authorize(ctx context.Context, checks []attributes.Attributes, alternatives int) bool {
	r.asAsked(checks)
	for start := 0; start < len(checks); start += alternatives {
		if start > 0 && ctx.Err() != nil {
			r.Status, r.Attributes, r.Decision, r.Err = http.StatusServiceUnavailable, &checks[start], engines.Decision{}, ctx.Err()
			return false
		}
		a, decision, err := r.authorizeAny(ctx, checks[start:min(start+alternatives, len(checks))])
		allowed := decision.Verdict == engines.Allow
		if start == 0 || !allowed {
			r.Attributes, r.Decision, r.Err = a, decision, err
		}
		if !allowed {
			if err != nil {
				r.Status = http.StatusServiceUnavailable
			}
			return false
		}
		r.until = engines.Earlier(r.until, decision.Until)
	}
	return len(checks) > 0
}

// authorizeAny returns the first check that is allowed, else the first with the error of any.
func (r *Result) authorizeAny(ctx context.Context, checks []attributes.Attributes) (*attributes.Attributes, engines.Decision, error) {
	first, failure := r.snapshot.Authorizer.Authorize(ctx, &checks[0])
	for i := 1; i < len(checks) && first.Verdict != engines.Allow; i++ {
		if err := ctx.Err(); err != nil {
			return &checks[0], first, err
		}
		decision, err := r.snapshot.Authorizer.Authorize(ctx, &checks[i])
		if decision.Verdict == engines.Allow {
			return &checks[i], decision, err
		}
		if failure == nil {
			failure = err
		}
	}
	return &checks[0], first, failure
}

// asAsked puts the request's user, time and address into each check, and returns the same slice.
func (r *Result) asAsked(checks []attributes.Attributes) []attributes.Attributes {
	for i := range checks {
		checks[i].User, checks[i].Time, checks[i].ClientAddress = r.User, r.Time, r.ClientAddress
	}
	return checks
}
