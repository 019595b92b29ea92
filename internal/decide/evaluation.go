package decide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/peer"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
)

const (
	// MaxHeaders is the most that a request may have. It is far above the 100 that Envoy accepts by default.
	MaxHeaders = 4096
	// maxIdentityBytes bounds a user's name and groups together.
	maxIdentityBytes = 32 << 10
	// maxEncodedIdentityBytes bounds them as the backend's headers hold them, where a byte can take
	// three. Envoy answers 500 to an allowed request whose headers pass its limit, by default 60 KiB.
	maxEncodedIdentityBytes = 56 << 10
)

// evaluation is an answer in the making.
type evaluation struct {
	Answer
	decider                                                           *Decider
	space                                                             *Workspace
	earlier                                                           *Routing
	sifting                                                           *sifting
	bodyFollows, checksAgain, hasGoneOn, filters, impersonationBarred bool
	// otherCredential tells that the Authorization header is the backend's, and not ours.
	otherCredential bool
	keepsCredential bool
	// credentialEnds is zero for never. identityToken is empty unless the backend gets one.
	credentialEnds time.Time
	identityToken  string
	// teamsHeld tells that the Candidate is there for teams' errors, and not for the platform's.
	teamsHeld bool
}

func (e *evaluation) decide(ctx context.Context) {
	second := e.forCandidate()
	e.decideAlone(ctx)
	if second == nil || !e.concernsCandidate("") {
		return
	}
	if !e.Passes() {
		e.explainWait()
		return
	}
	second.decide(ctx)
	e.join(second)
}

// decideAlone decides by the snapshot, without its Candidate.
func (e *evaluation) decideAlone(ctx context.Context) {
	if !e.holdsRequest() {
		return
	}
	e.ClientAddress, e.hasRouter = e.clientAddress(), e.decider.Router != nil
	// A Router comes first only to say whether the route is public: a bad credential outranks a bad path.
	plan, malformed := e.route()
	if e.earlier != nil && errors.As(malformed, new(BodyNeededError)) {
		plan, malformed = e.routeWithoutBody(plan, malformed)
	}
	if e.bodyFollows && malformed != nil && errors.As(malformed, new(BodyNeededError)) {
		e.refuse(cause.Malformed, malformed.Error())
		e.Plan.Route, e.Plan.OpenAIErrors, e.Needs = plan.Route, plan.OpenAIErrors, NeedsBody
		return
	}
	e.otherCredential = (plan.IgnoreOtherCredentials || e.decider.IgnoreOtherCredentials) && e.decider.credentials.isOther(e.Request.Headers)
	identified := e.identify(ctx, plan.Public && malformed == nil)
	if !identified && e.hasRouter && (plan.Discreet || len(plan.Checks) == 0) {
		e.challenge = e.decider.credentials.challengeFor(e.Request.Headers)
	}
	if identified && e.decider.Router == nil {
		plan, malformed = PlanFor(&e.Request, RouteKubernetes)
	}
	asked := &plan
	if malformed != nil {
		asked = &Plan{}
	}
	if !identified || !e.impersonate(ctx, asked) {
		e.Plan.Route, e.Plan.Team, e.Plan.Discreet, e.Plan.OpenAIErrors = plan.Route, plan.Team, plan.Discreet, plan.OpenAIErrors
		e.Plan.Scopes = plan.Scopes
		e.askAnonymousToSignIn()
		return
	}
	e.Plan = plan
	mustSignIn := plan.SignInFirst && e.User.Name == attributes.Anonymous && e.Impersonator == nil
	switch {
	case malformed != nil && mustSignIn:
		e.refuse(cause.Unauthenticated, ErrNoCredential.Error()+", and "+malformed.Error())
		e.User = attributes.User{} // The tools then know that the policy was not asked.
		return
	case malformed != nil:
		e.refuse(cause.Malformed, malformed.Error())
		return
	case plan.Public:
		e.Status, e.Decision = http.StatusOK, engines.Decision{Verdict: engines.Allow, Reason: "the route is public", Source: plan.Source}
	case len(plan.Checks) == 0:
		e.refuse(cause.NoRoute, cmp.Or(plan.Refusal, "no route matches the request"))
		e.Decision.Source = plan.Source
		if mustSignIn {
			e.Status = http.StatusUnauthorized
		}
	case e.authorize(ctx, plan.Checks, max(plan.Alternatives, 1)):
		e.Status = http.StatusOK
	default:
		e.askAnonymousToSignIn()
	}
	e.finish(ctx, &plan)
}

// finish takes the policy's answer, and the plan as the Router gave it.
func (e *evaluation) finish(ctx context.Context, plan *Plan) {
	dryRun := e.decider.DryRun || plan.DryRun
	if plan.Filter != nil && e.filters && !dryRun {
		e.filter(ctx)
	}
	e.requireScopes()
	e.DryRun, e.keepsCredential = dryRun, plan.KeepCredential || dryRun
	if len(plan.UserHeaders) > 0 && e.Passes() {
		e.fillUserHeaders()
	}
	e.Stream = e.Passes() && !e.DryRun && !plan.StreamsOutlive && isStream(&e.Request, plan)
	switch {
	case !e.Stream:
	case !e.checksAgain:
		e.StreamEnds = e.streamEnd()
	case e.earlier != nil && e.earlier.router == e.decider.Router:
		e.Routing = e.earlier
	case e.decider.Router != nil:
		e.Routing = &Routing{e.decider.Router, *plan}
		e.Routing.plan.Checks = slices.Clone(plan.Checks)
	}
}

func (e *evaluation) askAnonymousToSignIn() {
	if e.Plan.Discreet && e.Status == http.StatusForbidden && e.User.Name == attributes.Anonymous {
		e.Status = http.StatusUnauthorized
	}
}

// holdsRequest refuses what no Router or Authenticator need see, and then returns false.
func (e *evaluation) holdsRequest() bool {
	switch {
	case e.Request.Method == "" && e.Request.Target == "":
		e.refuse(cause.Malformed, "the check holds no HTTP request")
	case len(e.Request.Headers) > MaxHeaders:
		e.refuse(cause.Malformed, fmt.Sprintf("the request has more than %d headers", MaxHeaders))
	default:
		return true
	}
	return false
}

// identify sets User, or refuses the request and returns false.
func (e *evaluation) identify(ctx context.Context, public bool) bool {
	user, err := e.decider.Authenticator.Authenticate(ctx, e.withOurCredentials())
	if err == nil {
		// Deny rules count on these groups, whoever wrote the Authenticator.
		user = builtin.WithStanding(user)
		err = checkIdentity(&user)
	} else if public && (errors.Is(err, ErrNoCredential) || errors.Is(err, ErrUnavailable)) {
		user, err = builtin.Anonymous(), nil
	}
	switch {
	case errors.Is(err, ErrUnavailable):
		e.refuse(cause.Unavailable, "the credential could not be checked")
		e.Err = err
		return false
	case errors.Is(err, ErrCrossOrigin):
		e.refuse(cause.CrossOrigin, err.Error())
		return false
	case err != nil:
		e.refuse(cause.Unauthenticated, err.Error())
		return false
	}
	e.User, e.Until, e.credentialEnds = user, user.Expires, user.Expires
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
func (e *evaluation) authorize(ctx context.Context, checks []attributes.Attributes, alternatives int) bool {
	e.asAsked(checks)
	for start := 0; start < len(checks); start += alternatives {
		if start > 0 && ctx.Err() != nil {
			e.Attributes, e.Decision, e.Err = &checks[start], engines.Decision{}, ctx.Err()
			e.fail()
			return false
		}
		a, decision, err := e.authorizeAny(ctx, checks[start:min(start+alternatives, len(checks))])
		allowed := decision.Verdict == engines.Allow
		if start == 0 || !allowed {
			e.Attributes, e.Decision, e.Err = a, decision, err
		}
		e.UpToGrant = e.UpToGrant || decision.Engine == inspect.GrantEngine
		if !allowed {
			e.UpToGrant = e.UpToGrant || len(checks) > 1 && e.decider.grantBearsOn(checks[start:])
			if err != nil {
				e.fail()
			}
			return false
		}
		e.Until = engines.Earlier(e.Until, decision.Until)
	}
	return len(checks) > 0
}

// authorizeAny returns the first check that is allowed, else the first with the error of any.
func (e *evaluation) authorizeAny(ctx context.Context, checks []attributes.Attributes) (*attributes.Attributes, engines.Decision, error) {
	first, failure := e.decider.Authorizer.Authorize(ctx, &checks[0])
	for i := 1; i < len(checks) && first.Verdict != engines.Allow; i++ {
		if err := ctx.Err(); err != nil {
			return &checks[0], first, err
		}
		decision, err := e.decider.Authorizer.Authorize(ctx, &checks[i])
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
func (e *evaluation) asAsked(checks []attributes.Attributes) []attributes.Attributes {
	for i := range checks {
		checks[i].User, checks[i].Time, checks[i].ClientAddress = e.User, e.Time, e.ClientAddress
	}
	return checks
}

// clientAddress returns the zero address where a client could have chosen it, or where it is a proxy's.
func (e *evaluation) clientAddress() netip.Addr {
	text := e.Request.SourceAddress
	if name := e.decider.ClientAddressHeader; name != "" {
		var lines int
		if text, lines = e.Request.Headers.Get(name); lines != 1 {
			return netip.Addr{}
		}
	} else if slices.Contains(e.decider.Proxies, e.Request.Principal) {
		return netip.Addr{}
	}
	if text == "" {
		return netip.Addr{}
	}
	address, _ := peer.ParseAddress(strings.Trim(text, " \t")) //nolint:errcheck // Anything else leaves the address unknown.
	return address
}
