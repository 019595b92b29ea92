// Package decide turns a request into an answer, and knows no transport:
//
//	question -> route -> identity -> impersonation -> authorizer -> answer
package decide

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/budget"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// Question is a request, and what its front end can do about it.
type Question struct {
	Request attributes.Request
	// Time is when the request is taken to be made. Grants and deny rules expire by it.
	Time time.Time
	// BodyFollows tells that the front end has yet to fetch the body, and can ask again with it.
	BodyFollows bool
	// CannotWait tells that no other server may be asked, and no long work done, as on a proxy's own thread.
	CannotWait bool
	// ChecksAgain tells that the front end goes on asking while a stream is open, so the stream needs no set end.
	ChecksAgain bool
	// Filters tells that the front end can change the backend's answer, so a request may pass as Filtered.
	Filters bool
	// HasGoneOn tells that the request is an open stream, for which no headers are needed.
	HasGoneOn bool
	// Routing may be that of an earlier answer to the same request.
	Routing *Routing
	// ImpersonationBarred is for proxies that cannot keep those headers from the backend.
	ImpersonationBarred bool
	// Workspace, if set, is the memory for the answer.
	Workspace *Workspace
}

// Workspace holds one answer and its usual lists. It can hold the next once nothing refers to that one.
type Workspace struct {
	evaluation evaluation
	impatient  remote.Impatient
	identity   Identity
	set        [4]attributes.Header
	remove     [12]string
}

// Decider decides by one snapshot. It is safe for concurrent use, and changes nothing
// in a Question, so that one can be asked again. A nil Decider answers 503.
type Decider struct {
	Snapshot
	discovery   func() review.Discovery
	credentials *credentialRules
	// second has the parts of the snapshot's Candidate.
	second *Decider
}

// New checks a snapshot, and works out once what every request would need of it.
func New(snapshot Snapshot) (*Decider, error) {
	if snapshot.Authenticator == nil || snapshot.Authorizer == nil {
		return nil, errors.New("a snapshot needs an Authenticator and an Authorizer")
	}
	for _, challenge := range snapshot.Challenges {
		if challenge == "" || !httpguts.ValidHeaderFieldValue(challenge) {
			return nil, fmt.Errorf("the challenge %q cannot stand in a header", challenge)
		}
	}
	snapshot.ClientAddressHeader = strings.ToLower(snapshot.ClientAddressHeader)
	d := &Decider{Snapshot: snapshot, credentials: newCredentialRules(&snapshot)}
	d.discovery = sync.OnceValue(func() review.Discovery { return review.NewDiscovery(snapshot.Authorizer) })
	d.second = d.ofCandidate()
	return d, nil
}

// Decide returns a complete answer, which shares the request's lists and maps.
func (d *Decider) Decide(ctx context.Context, q *Question) *Answer {
	return d.run(q, func(e *evaluation) {
		if ctx := d.budgeted(ctx); q.CannotWait {
			e.answerWithoutWaiting(ctx)
		} else {
			e.answer(ctx)
		}
	})
}

// answer adds to the decision what the backend, or else the caller, is to be told.
func (e *evaluation) answer(ctx context.Context) {
	if e.decide(ctx); e.hasGoneOn {
		return
	}
	if e.decider.Identities != nil {
		e.signIdentity(ctx)
	}
	if e.Passes() {
		e.set, e.remove = e.headerEdits()
	} else if len(e.Plan.Scopes) > 0 {
		e.challengeForScopes()
	}
}

// budgeted bounds what each team's conditions may cost for one request.
func (d *Decider) budgeted(ctx context.Context) context.Context {
	if d.TeamOf == nil {
		return ctx
	}
	return budget.With(ctx)
}

func (e *evaluation) answerWithoutWaiting(ctx context.Context) {
	impatient := &e.space.impatient
	*impatient = remote.Impatient{Context: ctx}
	e.answer(impatient)
	// Whatever came of it, an answer that lacks another server's is not the answer.
	if impatient.Close() {
		e.refuse(cause.Unavailable, "no answer came in time")
		e.Needs = NeedsToWait
	}
}

// Reject answers a request that its front end could not read.
func (d *Decider) Reject(q *Question, why cause.Cause, err error) *Answer {
	return d.run(q, func(e *evaluation) { e.refuse(why, err.Error()) })
}

// run gives steps an evaluation. Whatever steps does not allow is refused, even if it panics:
// under failure_mode_allow, Envoy forwards the request when the call itself fails.
func (d *Decider) run(q *Question, steps func(*evaluation)) (answer *Answer) {
	space := q.Workspace
	if space == nil {
		space = new(Workspace)
	}
	e := &space.evaluation
	*e = evaluation{
		decider: d, space: space, earlier: q.Routing,
		bodyFollows: q.BodyFollows, checksAgain: q.ChecksAgain, filters: q.Filters, hasGoneOn: q.HasGoneOn,
		impersonationBarred: q.ImpersonationBarred,
	}
	e.ID, e.Time, e.Request, e.Status = newDecisionID(), q.Time, q.Request, http.StatusForbidden
	defer func() {
		e.decider = nil // An answer that is kept must not keep a whole policy in memory.
		answer = &e.Answer
		RefuseOnPanic(answer, recover())
	}()
	if d == nil {
		e.refuse(cause.Unavailable, "no policy is loaded yet")
		return
	}
	e.Revision, e.challenge = d.Revision, d.credentials.challenge
	steps(e)
	return
}
