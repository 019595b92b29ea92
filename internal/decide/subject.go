package decide

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
)

// Inquiry is one call in which an application asks about its users. It can ask only about
// a Subject, which takes either a token that we signed or a Reviewer.
type Inquiry struct {
	// Decider and Catalog are of one snapshot.
	Decider *Decider
	Catalog Catalog
	// Question is the call itself.
	Question Question
}

// Query is what is asked about a Subject: a check, or else a request for the route map.
type Query struct {
	// Check has no user. If it is no ResourceRequest, its Verb is a method and its Path a target on Host.
	Check attributes.Attributes
	Host  string
}

// Reviewer is a caller who may ask about anyone.
type Reviewer struct {
	inquiry *Inquiry
	caller  *Answer
}

// Subject is a user about whom the caller may ask.
type Subject struct {
	inquiry *Inquiry
	user    attributes.User
	// caller is nil if the subject is a token's. Only a token has the fields after it.
	caller   *Answer
	address  netip.Addr
	audience string
	// team, if set, has the only namespaces and hosts that may be asked about.
	team string
}

// Reject refuses the whole call with that status.
func (i *Inquiry) Reject(status int, reason string) *Answer {
	return i.Decider.run(&i.Question, func(e *evaluation) {
		e.Review = decisionlog.AuthZENCall
		e.refuseCall(status, reason)
	})
}

// Reviewer returns the caller, if that one may create a SubjectAccessReview, and else the refusal of the call.
func (i *Inquiry) Reviewer(ctx context.Context) (*Reviewer, *Answer) {
	caller := i.Decider.run(&i.Question, func(e *evaluation) {
		e.Review = decisionlog.AuthZENCall
		e.admitReviewer(i.Decider.budgeted(ctx))
	})
	if !caller.Allowed() {
		return nil, caller
	}
	return &Reviewer{i, caller}, nil
}

func (e *evaluation) admitReviewer(ctx context.Context) {
	second := e.forCandidate()
	if !e.holdsRequest() || !e.identify(ctx, false) || !e.impersonateForReview(ctx) {
		return
	}
	e.Reviewer = e.User.Name
	if !e.authorize(ctx, []attributes.Attributes{decisionlog.ReviewOfOthers()}, 1) {
		return
	}
	e.Status = http.StatusOK
	if second == nil || !e.concernsCandidate("") {
		return
	}
	second.admitReviewer(ctx)
	if second.Allowed() {
		e.isSameCaller(e, second)
	} else {
		e.takeRefusal(second)
	}
}

// About returns the user as a subject, who has no address and no scopes.
func (r *Reviewer) About(user attributes.User) *Subject {
	return &Subject{inquiry: r.inquiry, user: builtin.WithStanding(user), caller: r.caller}
}

// Bearer returns the subject of a token from X-Remote-Identity, or else the refusal of the call.
func (i *Inquiry) Bearer(token string) (*Subject, *Answer) {
	var subject *Subject
	refusal := i.Decider.run(&i.Question, func(e *evaluation) {
		e.Review = decisionlog.AuthZENCall
		if e.decider.Identities == nil {
			e.refuse(cause.Unauthenticated, "the server has no --identity-token-key, so it knows no subject of the type identity")
			return
		}
		identity, err := e.decider.Identities.Verify(token, e.Time)
		switch {
		case err != nil:
			e.refuse(cause.Unauthenticated, "the subject's token is not valid: "+err.Error())
		case identity.Impersonator != "":
			// The leave to impersonate may have been for that request's verb and resource, or for one team's namespaces.
			e.User = identity.User
			e.refuse(cause.ImpersonationBarred, "the subject's token is of a request by an impersonator, and says nothing about other requests")
			e.explain("the impersonator is " + identity.Impersonator)
		default:
			subject = &Subject{
				inquiry: i, user: builtin.WithStanding(identity.User), address: identity.ClientAddress,
				audience: identity.Audience, team: i.Catalog.TeamOwning(identity.Audience),
			}
		}
	})
	if subject == nil {
		return nil, refusal
	}
	return subject, nil
}

// Name is the user's.
func (s *Subject) Name() string { return s.user.Name }

// Evaluate gives the policy's answer. No dry run applies to it.
func (s *Subject) Evaluate(ctx context.Context, query *Query) *Answer {
	return s.evaluate(ctx, query, nil)
}

// Malformed answers for a query that could not be read.
func (s *Subject) Malformed(err error) *Answer {
	return s.run(decisionlog.AuthZENEvaluation, nil, func(e *evaluation) { e.refuse(cause.Malformed, err.Error()) })
}

func (s *Subject) evaluate(ctx context.Context, query *Query, space *Workspace) *Answer {
	return s.run(decisionlog.AuthZENEvaluation, space, func(e *evaluation) {
		ctx := e.decider.budgeted(ctx)
		switch err := checkIdentity(&s.user); {
		case err != nil:
			e.refuse(cause.Malformed, err.Error())
		case !query.Check.ResourceRequest:
			s.decideRoute(ctx, e, query)
		case !s.mayBeAskedIn(query.Check.Namespace):
			e.refuse("", fmt.Sprintf("the token is for the team %s, which does not own the namespace %q", s.team, query.Check.Namespace))
		default:
			e.decideCheck(ctx, &query.Check)
		}
	})
}

// run starts an evaluation that is about the subject.
func (s *Subject) run(review string, space *Workspace, steps func(*evaluation)) *Answer {
	q := s.inquiry.Question
	q.Workspace = space
	return s.inquiry.Decider.run(&q, func(e *evaluation) {
		e.Review, e.User, e.ClientAddress = review, s.user, s.address
		steps(e)
		if caller := s.caller; caller != nil {
			e.Reviewer, e.Impersonator, e.ImpersonationChecks = caller.Reviewer, caller.Impersonator, caller.ImpersonationChecks
		}
	})
}

func (s *Subject) mayBeAskedIn(namespace string) bool {
	teamOf := s.inquiry.Decider.TeamOf
	return s.team == "" || teamOf != nil && teamOf(namespace) == s.team
}

// decideCheck is decide for a user and a check that are already known.
func (e *evaluation) decideCheck(ctx context.Context, check *attributes.Attributes) {
	second := e.forCandidate()
	checks := []attributes.Attributes{*check}
	// As in a review, whoever asks would not keep the user to the team's namespaces afterwards.
	checks[0].Review, checks[0].WithoutTeams = true, impersonate.NamesIdentity(check.Verb)
	if e.authorize(ctx, checks, 1) {
		e.Status = http.StatusOK
	}
	if second == nil || !e.concernsCandidate("") {
		return
	}
	if !e.Allowed() {
		e.explainWait()
		return
	}
	second.decideCheck(ctx, check)
	if !second.Allowed() {
		e.takeRefusal(second)
	}
}

// decideRoute takes the steps of a check, for a request with no headers from a proxy that sends no body.
func (s *Subject) decideRoute(ctx context.Context, e *evaluation, query *Query) {
	request := attributes.Request{Method: query.Check.Verb, Host: query.Host, Target: query.Check.Path}
	if _, isHost := hosts.Normalize(s.audience); isHost && request.Host == "" {
		request.Host = s.audience
	}
	if s.address.IsValid() {
		request.SourceAddress = s.address.String()
	}
	team := s.inquiry.Catalog.Mark(&request)
	asked := e.decider.knowing(s.user).run(&Question{Request: request, Time: e.Time}, func(check *evaluation) {
		if s.team != "" && s.team != team {
			check.refuse("", fmt.Sprintf("the token is for the team %s, whose routes do not serve the host %q", s.team, request.Host))
			return
		}
		check.decide(ctx)
	})

	e.Status, e.Cause, e.Decision, e.Err = asked.Status, asked.Cause, asked.Decision, asked.Err
	e.Attributes, e.UpToGrant = asked.Attributes, asked.UpToGrant
	// The route is only noted, so that the question does not count as its traffic. A query may hold a credential.
	path, _, _ := strings.Cut(request.Target, "?")
	e.Plan.Values = map[string][]string{decisionlog.AskedRequest: {request.Method, request.Host, path}}
	if asked.Plan.Route != "" {
		e.Plan.Values[decisionlog.AskedRoute] = []string{asked.Plan.Route}
	}
	if asked.Cause == "" || asked.Cause == cause.Unavailable {
		e.Plan.Checks, e.Plan.Alternatives = asked.Plan.Checks, asked.Plan.Alternatives
	} else {
		e.Attributes = nil // The checks did not decide it, and a replay would go by them alone.
	}
	if e.Status == http.StatusUnauthorized {
		e.Status = http.StatusForbidden // The anonymous user would be asked to sign in. The caller need not.
	}
}

// knowing returns a Decider that takes every request for the user's, from its SourceAddress.
func (d Decider) knowing(user attributes.User) *Decider {
	d.Authenticator = AuthenticatorFunc(func(context.Context, *attributes.Request) (attributes.User, error) { return user, nil })
	d.ClientAddressHeader, d.Proxies = "", nil
	if d.second != nil {
		d.second = d.second.knowing(user)
	}
	return &d
}

// PublicReason returns what an application may learn of why an evaluation is not allowed, which may be nothing.
func (a *Answer) PublicReason() string {
	if a.Attributes != nil && a.Decision.Engine != deny.Name {
		return "" // As at the gateway: other engines' reasons name roles and hosts.
	}
	return quote.Cut(a.Decision.Reason, maxEchoedBytes)
}
