package module_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
)

const (
	watch = "GET /plain?watch=1"
	// inTime leaves Envoy a second to close the connection.
	inTime = 900 * time.Millisecond
)

func TestOnlyTheStreamThatLosesItsAccessEnds(t *testing.T) {
	inWorld(t, allows("ann", "bob"), func(w *world) {
		ann, bob, lasting := w.send("ann", watch), w.send("bob", watch), w.send("bob", "GET /lasting?watch=1")
		bob.after(2*time.Hour).expect(module.Pass, 0)
		w.publish(allows("ann"))
		bob.after(200*time.Millisecond).expect(module.Reset, 0)
		ann.after(time.Minute).expect(module.Pass, 0)

		lines := w.lines()
		if len(lines) != 4 || lines[3].EndsStream != lines[1].ID || lines[3].Status != 403 || lines[3].User.Name != "bob" || !lines[0].StreamEnds.IsZero() {
			t.Errorf("got %+v", lines)
		}
		bob.call.Close()
		if lasting.call != nil || w.Counts.Open.Load() != 1 || w.Counts.Ended.Load() != 1 {
			t.Errorf("%d are open, and %d have ended", w.Counts.Open.Load(), w.Counts.Ended.Load())
		}
		ann.call.Close()
		w.publish(allows())
		if ann.after(time.Minute).expect(module.Pass, 0); w.Counts.Open.Load() != 0 || len(w.lines()) != 4 {
			t.Error("a stream that its client has closed is still checked")
		}
	})
}

func TestAStreamEndsWhenTheAnswerChangesWithNoSign(t *testing.T) {
	var closes time.Time
	inWorld(t, func(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
		return verdict(a.Time.Before(closes)), nil
	}, func(w *world) {
		closes = time.Now().Add(time.Minute)
		ann, bob := w.send("ann", watch), w.send("bob", watch)
		w.aliases.Store("bob", "root")
		bob.after(inTime).expect(module.Reset, 0)
		if last := w.lines()[2]; last.Status != 401 || last.Decision.Reason != "the credential now stands for another user" {
			t.Errorf("got %+v", last)
		}
		ann.after(time.Until(closes)-time.Millisecond).expect(module.Pass, 0).after(inTime).expect(module.Reset, 0)
	})
}

func TestAStreamsBodyIsReadAgainOnlyByANewRouteMap(t *testing.T) {
	policy := func(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
		return verdict(a.Name == "7" && a.Resource == "orders"), nil
	}
	inWorld(t, policy, func(w *world) {
		call := w.send("ann", "POST /field", asJSON, "accept: text/event-stream").body(`{"id":"7"}`)
		before := w.router.calls.Load()
		w.publish(policy)
		if call.after(time.Minute).expect(module.Pass, 0); w.router.calls.Load() != before {
			t.Errorf("it was read %d more times", w.router.calls.Load()-before)
		}
		w.router = newRouter(usualRoutes)
		w.publish(policy)
		call.after(time.Minute).expect(module.Pass, 0)
		w.router = newRouter(`{name: field, match: {path: /field}, require: [{verb: get, resource: refunds, name: "{body.id}"}]}`)
		w.publish(policy)
		call.after(inTime).expect(module.Reset, 0)
	})
}

func TestAWebhookCanEndAStream(t *testing.T) {
	var closes time.Time
	policy := func(context.Context, *attributes.Attributes) (engines.Decision, error) {
		return verdict(time.Now().Before(closes)), nil
	}
	inWorld(t, webhook(delayOf(10*time.Millisecond), policy), func(w *world) {
		closes = time.Now().Add(time.Minute)
		var all []*request
		for i := range 200 {
			all = append(all, w.send(fmt.Sprint(i), watch))
		}
		time.Sleep(time.Until(closes) - time.Millisecond)
		for _, r := range all {
			r.after(0).expect(module.Pass, 0)
		}
		time.Sleep(inTime)
		for _, r := range all {
			r.after(0).expect(module.Reset, 0)
		}
	})
}

func TestAStreamOutlastsAShortOutageUnlessSomethingHasChanged(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world, authorizer)
		expiry time.Duration
		lasts  time.Duration
	}{
		"nothing changes":      {func(*world, authorizer) {}, time.Hour, 30 * time.Second},
		"the policy changes":   {(*world).publish, time.Hour, 0},
		"the allow has lapsed": {func(*world, authorizer) {}, 70 * time.Second, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			var until time.Time
			delay := delayOf(time.Millisecond)
			policy := webhook(delay, func(context.Context, *attributes.Attributes) (engines.Decision, error) {
				return engines.Decision{Verdict: engines.Allow, Until: until}, nil
			})
			inWorld(t, policy, func(w *world) {
				until = time.Now().Add(c.expiry)
				ann, quick := w.send("ann", watch).after(time.Second), w.send("quick", watch)
				delay.Store(int64(time.Hour))
				ann.after(15 * time.Second)
				delay.Store(int64(time.Millisecond))
				ann.after(44*time.Second).expect(module.Pass, 0)

				delay.Store(int64(time.Hour))
				c.change(w, policy)
				ann.after(c.lasts).expect(module.Pass, 0).after(1500*time.Millisecond).expect(module.Reset, 0)
				if last := w.lines()[2]; last.Status != 503 || last.EndsStream == "" {
					t.Errorf("got %+v", last)
				}
				quick.after(time.Minute).expect(module.Pass, 0)
			})
		})
	}
}

func TestAReloadLeavesStreamsThatASlowWebhookAllows(t *testing.T) {
	policy := webhook(delayOf(800*time.Millisecond), func(context.Context, *attributes.Attributes) (engines.Decision, error) {
		return engines.Decision{Verdict: engines.Allow, Engine: "Webhook"}, nil
	})
	inWorld(t, policy, func(w *world) {
		ann := w.send("ann", watch).after(5 * time.Second)
		w.publish(policy)
		ann.after(time.Minute).expect(module.Pass, 0)
		w.publish(allows())
		ann.after(inTime).expect(module.Reset, 0)
	})
}

func TestAStreamOnAPublicRouteOutlastsAShortOutageOfIdentity(t *testing.T) {
	inWorld(t, allows(), func(w *world) {
		ann := w.send("ann", "GET /open?watch=1")
		w.aliases.Store("ann", "unreachable")
		ann.after(20*time.Second).expect(module.Pass, 0).after(20*time.Second).expect(module.Reset, 0)
		if last := w.lines()[1]; last.Status != 503 {
			t.Errorf("got %+v", last)
		}
	})
}
