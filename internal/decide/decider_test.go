package decide_test

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

var expiry = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// byName believes the header x-name until expiry.
func byName(_ context.Context, r *attributes.Request) (attributes.User, error) {
	switch name, _ := r.Headers.Get("x-name"); name {
	case "":
		return attributes.User{}, decide.ErrNoCredential
	case "elsewhere":
		return attributes.User{}, decide.ErrCrossOrigin
	case "down":
		return attributes.User{}, decide.ErrUnavailable
	case "panic":
		panic(name)
	default:
		return attributes.User{Name: name, Expires: expiry}, nil
	}
}

type authorizerFunc func(context.Context, *attributes.Attributes) (engines.Decision, error)

func (f authorizerFunc) Authorize(ctx context.Context, a *attributes.Attributes) (engines.Decision, error) {
	return f(ctx, a)
}

func allowsAnn(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
	if a.User.Name == "ann" {
		return engines.Decision{Verdict: engines.Allow}, nil
	}
	return engines.Decision{Verdict: engines.NoOpinion}, nil
}

func newDecider(t *testing.T, authorize authorizerFunc) *decide.Decider {
	var problems problem.List
	m := routes.ParseFor(0, "routes.yaml", []byte(`{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [
  {name: plain, match: {path: /plain}, require: [{verb: get, resource: orders}]},
  {name: field, match: {path: /field}, require: [{verb: get, resource: orders, name: "{body.id}"}]},
  {name: form, match: {path: /form}, require: [{verb: get, resource: orders, name: "{query.id}"}]}]}`), &problems)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return testkit.Must(decide.New(decide.Snapshot{Authenticator: decide.AuthenticatorFunc(byName), Authorizer: authorize, Router: m}))
}

func post(name, target string, more ...attributes.Header) *decide.Question {
	return &decide.Question{Request: attributes.Request{Method: "POST", Target: target, Headers: append(more, attributes.Header{Name: "x-name", Value: name})}}
}

func TestARefusalHasItsCause(t *testing.T) {
	d := newDecider(t, allowsAnn)
	barred := post("ann", "/plain", attributes.Header{Name: "impersonate-user", Value: "bob"})
	barred.ImpersonationBarred = true
	for _, c := range []struct {
		question *decide.Question
		status   int
		cause    cause.Cause
	}{
		{post("ann", "/plain"), 200, ""},
		{post("bob", "/plain"), 403, ""},
		{post("ann", "/other"), 403, cause.NoRoute},
		{post("ann", "//plain"), 400, cause.Malformed},
		{post("", "/plain"), 401, cause.Unauthenticated},
		{post("elsewhere", "/plain"), 403, cause.CrossOrigin},
		{post("down", "/plain"), 503, cause.Unavailable},
		{post("panic", "/plain"), 403, cause.Internal},
		{barred, 403, cause.ImpersonationBarred},
	} {
		got := d.Decide(t.Context(), c.question)
		if set, _ := got.BackendHeaders(); got.Status != c.status || got.Cause != c.cause || (len(set) > 0) != got.Passes() {
			t.Errorf("%v: got %d, %q and %v", c.question.Request, got.Status, got.Cause, set)
		}
	}
}

func TestAQuestionCanBeAskedAgain(t *testing.T) {
	d := newDecider(t, allowsAnn)
	q := post("ann", "/plain", attributes.Header{Name: "x-remote-uid", Value: "0"})
	before := *q
	before.Request.Headers = slices.Clone(q.Request.Headers)
	first, second := d.Decide(t.Context(), q), d.Decide(t.Context(), q)
	if !first.Allowed() || !first.Until.Equal(expiry) || first.ID == second.ID || !reflect.DeepEqual(*q, before) {
		t.Errorf("got %+v, and the question is now %+v", first, q)
	}
	if second.ID = first.ID; !reflect.DeepEqual(first, second) {
		t.Errorf("the second answer is %+v", second)
	}
}

func TestAnAnswerAsksForTheBodyThatItsRouteReads(t *testing.T) {
	d := newDecider(t, allowsAnn)
	labelled := []attributes.Header{{Name: "content-type", Value: "application/json"}, {Name: "content-length", Value: "10"}}
	for target, want := range map[string]decide.Need{"/plain": 0, "/field": decide.NeedsBody, "/form?id=7": decide.NeedsBody} {
		q, stranger := post("ann", target, labelled...), post("", target, labelled...)
		if got := d.Decide(t.Context(), q); got.Needs != 0 {
			t.Errorf("%s: asked a front end that has no body for it", target)
		}
		q.BodyFollows, stranger.BodyFollows = true, true
		if got := d.Decide(t.Context(), q); got.Needs != want || got.Passes() != (want == 0) {
			t.Errorf("%s: got %d, which needs %d", target, got.Status, got.Needs)
		}
		if got := d.Decide(t.Context(), stranger); got.Needs != want || got.Passes() { // The body may select a public route.
			t.Errorf("%s: a stranger got %d, which needs %d", target, got.Status, got.Needs)
		}
		q.Request.Body, q.Request.BodyKnown, q.BodyFollows = `{"id":"7"}`, true, false
		if got := d.Decide(t.Context(), q); !got.Allowed() {
			t.Errorf("%s: with the body, got %d: %s", target, got.Status, got.Decision.Reason)
		}
	}
}

func TestAnAnswerThatWouldHaveToWaitIsNoAllow(t *testing.T) {
	calls := remote.Calls[bool]{Timeout: time.Minute, MaxInFlight: 1}
	defer calls.Close()
	var asked atomic.Int32
	// Like a chain whose webhook has the failure policy NoOpinion, this allows if it gets no answer.
	d := newDecider(t, func(ctx context.Context, _ *attributes.Attributes) (engines.Decision, error) {
		denies, err := calls.Do(ctx, remote.Key{}, nil, func(context.Context) (bool, error) { return asked.Add(1) > 0, nil })
		if _, gaveUp := errors.AsType[remote.GaveUpError](err); gaveUp || !denies {
			return engines.Decision{Verdict: engines.Allow}, nil
		}
		return engines.Decision{Verdict: engines.Deny}, nil
	})
	q := post("ann", "/plain")
	q.CannotWait = true
	if got := d.Decide(t.Context(), q); got.Passes() || got.Needs != decide.NeedsToWait || asked.Load() != 0 {
		t.Errorf("got %d, which needs %d, after %d calls", got.Status, got.Needs, asked.Load())
	}
	if got := newDecider(t, allowsAnn).Decide(t.Context(), q); !got.Allowed() || got.Needs != 0 {
		t.Errorf("with no server to ask, got %d, which needs %d", got.Status, got.Needs)
	}
	q.CannotWait = false
	if got := d.Decide(t.Context(), q); got.Status != http.StatusForbidden || got.Needs != 0 {
		t.Errorf("after waiting, got %d, which needs %d", got.Status, got.Needs)
	}
}
