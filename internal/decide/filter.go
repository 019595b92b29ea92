package decide

import (
	"context"
	"errors"
	"net/http"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

// Filter cuts a backend's list down to what a caller may use.
type Filter interface {
	// Checks returns what a caller needs for even a part of the list.
	Checks() []attributes.Attributes
	// Apply writes a JSON document anew, with the items for whose checks keep returns true. It
	// returns nothing for a message that is no answer. Its error follows the words "the backend's answer".
	Apply(document string, keep func([]attributes.Attributes) bool) (string, error)
	// String says what an item needs.
	String() string
}

// List is an MCP method that has a Filter, and the field in which its answer has the items.
type List struct{ Method, Items string }

// sifting is a document on its way through a snapshot's Filter, and its Candidate's.
type sifting struct {
	document string
	applied  bool
}

// Sift decides a request again that was Filtered, and returns what its caller may see of a document of the backend's.
// It returns nothing unless the answer Passes.
func (d *Decider) Sift(ctx context.Context, q *Question, document string) (string, *Answer) {
	s := &sifting{document: document}
	answer := d.run(q, func(e *evaluation) {
		e.filters, e.sifting = true, s
		if e.decide(d.budgeted(ctx)); e.Passes() && !s.applied {
			e.refuse(cause.Unavailable, "the route has lost its filter since the request began")
		}
	})
	if !answer.Passes() {
		return "", answer
	}
	return s.document, answer
}

// filter lets a refused request pass, if the front end can hold its answer to the plan's Filter.
func (e *evaluation) filter(ctx context.Context) {
	e.Filtered = e.Status == http.StatusForbidden && e.mayFilter(ctx)
	if e.sifting != nil && (e.Filtered || e.Allowed()) {
		e.sift(ctx)
	}
}

func (e *evaluation) mayFilter(ctx context.Context) bool {
	_, upgrades := e.Request.Headers.Get("upgrade")
	if e.User.Name == attributes.Anonymous || upgrades > 0 || e.Plan.CallID != "" && !isCallID(e.Plan.CallID) {
		return false
	}
	// The first refusal has ended the search, and a later check may be denied.
	trial := *e
	for i := range e.Plan.Checks {
		decision, err := e.decider.Authorizer.Authorize(ctx, &e.Plan.Checks[i])
		if decision.Verdict == engines.Deny || err != nil {
			return false
		}
		trial.Until = engines.Earlier(trial.Until, decision.Until)
	}
	if needed := e.Plan.Filter.Checks(); len(needed) > 0 && !trial.authorize(ctx, needed, 1) {
		return false
	}
	e.Until = trial.Until
	return true
}

// sift fails if an engine does, since a list that is silently shorter would pass for the truth.
func (e *evaluation) sift(ctx context.Context) {
	s := e.sifting
	if s.applied && s.document == "" {
		return
	}
	var failure, unreadable error
	trial := *e
	s.applied = true
	s.document, unreadable = e.Plan.Filter.Apply(s.document, func(checks []attributes.Attributes) bool {
		if e.Allowed() || failure != nil {
			return failure == nil
		}
		for i := range checks {
			checks[i].Listing = true
		}
		allowed := trial.authorize(ctx, checks, 1)
		if !allowed {
			failure = trial.Err
		}
		return allowed
	})
	if failure != nil {
		e.refuse(cause.Unavailable, "an item of the list could not be checked")
		e.Err = failure
	} else if unreadable != nil {
		RefuseUnreadable(&e.Answer, unreadable)
	}
}

// RefuseUnreadable is Refuse for a backend's answer that cannot be filtered. The error follows the words "the backend's answer".
func RefuseUnreadable(a *Answer, err error) {
	Refuse(a, cause.UnreadableAnswer, errors.New("the backend's answer must be filtered, and "+err.Error()))
}
