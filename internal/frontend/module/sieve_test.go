package module_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	listRoute = `{name: list, match: {methods: [GET], path: /list}, require: [{verb: list, resource: a}, {verb: list, resource: b}],
  filter: {items: ".", keep: [{verb: use, resource: a, name: "{item}"}]}}`
	wholeList = `["x","y","z"]`
)

// mayUse allows those names, and a list if the empty name is among them.
func mayUse(names ...string) authorizer {
	return func(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
		return verdict(slices.Contains(names, a.Name)), nil
	}
}

func inListWorld(t *testing.T, policy authorizer, test func(*world)) {
	inWorld(t, policy, func(w *world) {
		w.router = newRouter(listRoute)
		w.publish(policy)
		test(w)
	})
}

func (r *request) reply(mediaType string) *request {
	r.w.t.Helper()
	r.expect(module.PassAndRead, 0)
	r.w.t.Cleanup(r.call.Close)
	r.w.onWorker(func(memory *lent) {
		r.call.ReplyHeaders(r, attributes.Headers{{Name: ":status", Value: "200"}, {Name: "content-type", Value: memory.text(mediaType)}}, false)
	})
	return r.expect(module.Hold, 0)
}

func (r *request) replyBody(text string, ended bool) *request {
	r.w.onWorker(func(memory *lent) { r.call.ReplyBody(r, []string{memory.text(text)}, ended) })
	return r
}

func (r *request) expectForward(body string) {
	r.w.t.Helper()
	if r.after(0).expect(module.Forward, 0); string(r.order.Body) != body {
		r.w.t.Errorf("forwarded %q, want %q", r.order.Body, body)
	}
}

func TestAListIsFilteredByBothLoadsWhileAFileIsBroken(t *testing.T) {
	for want, policies := range map[string][2]authorizer{
		`["y"]`: {mayUse("x", "y"), mayUse("y", "z")}, `["x"]`: {mayUse(""), mayUse("x")}, `["z"]`: {mayUse("z"), mayUse("")},
	} {
		inListWorld(t, nil, func(w *world) {
			w.decider.Store(testkit.Must(decide.New(decide.Snapshot{
				Authenticator: w, Authorizer: policies[0], Router: w.router, Candidate: &decide.Candidate{Authorizer: policies[1]},
			})))
			w.send("ann", "GET /list").reply("application/json").replyBody(wholeList, true).expectForward(want)
		})
	}
}

func TestNothingIsFilteredAfterADenialOrAFailure(t *testing.T) {
	for _, second := range []struct {
		verdict engines.Verdict
		err     error
	}{{engines.Deny, nil}, {engines.NoOpinion, errors.New("down")}} {
		inListWorld(t, func(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
			if a.Resource == "b" {
				return engines.Decision{Verdict: second.verdict}, second.err
			}
			return verdict(a.Name != ""), nil
		}, func(w *world) { w.send("ann", "GET /list").expect(module.Refuse, http.StatusForbidden) })
	}
}

func TestAnItemThatCannotBeCheckedFailsTheList(t *testing.T) {
	inListWorld(t, func(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
		if a.Name == "y" {
			return verdict(false), errors.New("down")
		}
		return verdict(a.Name != ""), nil
	}, func(w *world) {
		w.send("ann", "GET /list").reply("application/json").replyBody(wholeList, true).after(0).expect(module.Refuse, http.StatusServiceUnavailable)
	})
}

func TestAWholeStreamEndsOnceOnlyAFilteredOneWouldPass(t *testing.T) {
	inListWorld(t, mayUse(""), func(w *world) {
		whole := w.send("ann", "GET /list", "accept: text/event-stream").expect(module.Pass, 0)
		w.publish(mayUse("x"))
		filtered := w.send("ann", "GET /list", "accept: text/event-stream").reply("text/event-stream")
		whole.after(2*time.Second).expect(module.Reset, 0)
		filtered.replyBody("data: "+wholeList+"\n\n", false).expectForward("data: [\"x\"]\n\n")
	})
}

func TestEventsWaitWhileAnotherFilterHoldsAPiece(t *testing.T) {
	inListWorld(t, mayUse("x"), func(w *world) {
		r := w.send("ann", "GET /list").reply("text/event-stream").replyBody("data: "+wholeList+"\n\n", false)
		r.anotherHoldsReply = true
		r.after(time.Second).expect(module.Hold, 0)
		r.anotherHoldsReply = false
		r.replyBody("event: y\n\n", false).expectForward("data: [\"x\"]\n\n:\n\n")
	})
}

func TestAStreamIsResumedUnderAnySpelling(t *testing.T) {
	inWorld(t, allows("ann"), func(w *world) {
		w.router = newRouter("{preset: mcp}")
		w.publish(allows("ann"))
		w.send("ann", "GET /mcp").expect(module.Pass, 0)
		w.send("ann", "GET /mcp", "last.event.id: 1").expect(module.PassAndRead, 0)
	})
}

func TestEventsWaitUntilEnvoyCanBeToldToGoOnForAllOfThem(t *testing.T) {
	inListWorld(t, func(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
		if a.Name == "z" {
			time.Sleep(time.Millisecond)
		}
		return verdict(a.Name != ""), nil
	}, func(w *world) {
		r := w.send("ann", "GET /list").reply("text/event-stream").replyBody("data: [\"x\"]\n\n", false)
		time.Sleep(time.Millisecond)
		r.replyBody("data: [\"z\"]\n\n", false).after(0).expect(module.Hold, 0)
		time.Sleep(time.Millisecond)
		r.expectForward("data: [\"x\"]\n\ndata: [\"z\"]\n\n")
	})
}
