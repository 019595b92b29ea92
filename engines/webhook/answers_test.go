package webhook_test

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/webhook"
)

func TestAnswersExpire(t *testing.T) {
	for _, c := range []struct {
		body    string
		verdict engines.Verdict
		ttl     time.Duration
	}{
		{allowed, engines.Allow, 5 * time.Minute},
		{denied, engines.Deny, 30 * time.Second},
		{noOpinion, engines.NoOpinion, 30 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := replying(c.body)
			engine := s.engine(t, caching())
			for i, pause := range []time.Duration{0, c.ttl - 1, 1} {
				time.Sleep(pause)
				expect(t.Context(), t, engine, question("alice"), c.verdict, false)
				s.expectCalls(t, int64(1+i/2))
			}
			uncached := s.engine(t, webhook.Config{})
			for range 2 {
				expect(t.Context(), t, uncached, question("alice"), c.verdict, false)
			}
			s.expectCalls(t, 4)
		})
	}
}

func TestCacheKeepsTheLast8192(t *testing.T) {
	s := replying(allowed)
	engine := s.engine(t, caching())
	for i := range 8193 {
		expect(t.Context(), t, engine, question(strconv.Itoa(i)), engines.Allow, false)
	}
	expect(t.Context(), t, engine, question("1"), engines.Allow, false)
	s.expectCalls(t, 8193)
	expect(t.Context(), t, engine, question("0"), engines.Allow, false)
	s.expectCalls(t, 8194)
	if stats := engine.Stats(); stats.CacheEntries != 8192 || stats.CacheHits != 1 || stats.CacheMisses != 8194 {
		t.Errorf("%+v", stats)
	}
}

func TestLargeQuestionsAreNotCached(t *testing.T) {
	for size, calls := range map[int]int64{9999: 1, 10000: 2} {
		s, a := replying(allowed), question("alice")
		a.Path = strings.Repeat("/", size-len(a.Verb))
		engine := s.engine(t, caching())
		for range 2 {
			expect(t.Context(), t, engine, a, engines.Allow, false)
		}
		s.expectCalls(t, calls)
	}
}

func TestNoTwoQuestionsShareAnAnswer(t *testing.T) {
	type (
		a      = attributes.Attributes
		user   = attributes.User
		extra  = map[string][]string
		fields = []metav1.FieldSelectorRequirement
		labels = []metav1.LabelSelectorRequirement
	)
	x, y, xy := []string{"x"}, []string{"y"}, []string{"x", "y"}
	questions := []a{
		{}, {Verb: "x"}, {Path: "x"}, {Path: "\xff"}, {Path: "\xfe"}, {Path: "\ufffd"},
		{User: user{Name: "x"}}, {User: user{UID: "x"}}, {User: user{Name: "x", UID: "y"}}, {User: user{Name: "xy"}},
		{User: user{Groups: x}}, {User: user{Groups: xy}}, {User: user{Groups: []string{"x,y"}}}, {User: user{Groups: []string{""}}},
		{User: user{Extra: extra{"x": nil}}}, {User: user{Extra: extra{"x": y}}}, {User: user{Extra: extra{"x": x}}},
		{User: user{Extra: extra{"x": nil, "y": nil}}}, {User: user{Extra: extra{"a": x, "b": y, "c": x, "d": y}}},
	}
	for _, q := range []a{
		{}, {Namespace: "x"}, {APIGroup: "x"}, {APIVersion: "x"}, {Resource: "x"}, {Subresource: "x"}, {Name: "x"},
		{Resource: "x", Subresource: "y"}, {Resource: "x/y"},
		{FieldSelector: fields{{Key: "x"}}}, {FieldSelector: fields{{Operator: "x"}}}, {FieldSelector: fields{{Values: x}}},
		{LabelSelector: labels{{Key: "x"}}}, {LabelSelector: labels{{Operator: "x"}}}, {LabelSelector: labels{{Values: x}}},
		{FieldSelector: fields{{}}}, {LabelSelector: labels{{}}}, {LabelSelector: labels{{Values: xy}}},
		{LabelSelector: labels{{Values: x}, {Values: y}}},
	} {
		q.ResourceRequest = true
		questions = append(questions, q)
	}
	s := replying(allowed)
	engine := s.engine(t, caching())
	for i := range questions {
		for range 10 {
			expect(t.Context(), t, engine, &questions[i], engines.Allow, false)
		}
		if calls := s.calls.Swap(0); calls != 1 {
			t.Errorf("%+v: %d calls, want 1", questions[i], calls)
		}
	}
}

func TestCallersShareACallThatOutlivesTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := replying(allowed)
		s.delay = time.Second
		engine := s.engine(t, webhook.Config{})
		var callers sync.WaitGroup
		first, cancel := context.WithCancel(t.Context())
		callers.Go(func() { expect(first, t, engine, question("alice"), engines.Deny, true) })
		synctest.Wait()
		for range 50 {
			callers.Go(func() { expect(t.Context(), t, engine, question("alice"), engines.Allow, false) })
		}
		synctest.Wait()
		cancel()
		callers.Wait()
		s.expectCalls(t, 1)
		want := webhook.Stats{CacheMisses: 51, Shared: 50, Abandoned: 1, Calls: webhook.Outcomes{Allowed: 1}, CallTime: time.Second}
		if got := engine.Stats(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestASlowAnswerStillFillsTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := replying(allowed)
		s.delay = time.Second
		engine := s.engine(t, caching())
		ctx, cancel := context.WithTimeout(t.Context(), envoyTimeout)
		defer cancel()
		started := time.Now()
		expect(ctx, t, engine, question("alice"), engines.Deny, true)
		if waited := time.Since(started); waited != 180*time.Millisecond {
			t.Errorf("waited %s", waited)
		}
		time.Sleep(time.Second)
		expect(t.Context(), t, engine, question("alice"), engines.Allow, false)
		s.expectCalls(t, 1)
	})
}

func TestAChainOfStalledWebhooksEndsBeforeTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{delay: time.Hour}
		ctx, cancel := context.WithTimeout(t.Context(), envoyTimeout)
		defer cancel()
		expect(ctx, t, engines.Union{s.engine(t, caching()), s.engine(t, caching()), s.engine(t, caching())}, question("alice"), engines.Deny, true)
		if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
			t.Error("the answer came too late")
		}
	})
}

func TestOnlyAWebhookThatIsDownLeavesTheRequestToTheNextEngine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := replying(denied)
		slow.delay = 1500 * time.Millisecond
		down := &service{reply: func(_ int64, w http.ResponseWriter) error {
			w.WriteHeader(http.StatusInternalServerError)
			return nil
		}}
		for s, want := range map[*service]engines.Verdict{slow: engines.Deny, down: engines.Allow} {
			ctx, cancel := context.WithTimeout(t.Context(), envoyTimeout)
			expect(ctx, t, engines.Union{s.engine(t, caching()), engines.AlwaysAllow{}}, question("alice"), want, want == engines.Deny)
			cancel()
		}
	})
}

func TestCallsInFlightAreBoundedAndTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{delay: time.Hour}
		engine := s.engine(t, webhook.Config{Timeout: 3 * time.Second})
		// Its own timeout is the webhook's failure, and the bound is ours.
		for i := range 1024 {
			go expect(t.Context(), t, engine, question(strconv.Itoa(i)), engines.NoOpinion, true)
		}
		synctest.Wait()
		for i := range 76 {
			expect(t.Context(), t, engine, question(strconv.Itoa(-1-i)), engines.Deny, true)
		}
		if stats := engine.Stats(); stats.InFlight != 1024 || stats.Overloaded != 76 {
			t.Errorf("%+v", stats)
		}
		time.Sleep(3 * time.Second)
		synctest.Wait()
		if stats := engine.Stats(); stats.InFlight != 0 || stats.Calls != (webhook.Outcomes{TimedOut: 1024}) {
			t.Errorf("%+v", stats)
		}
	})
}

func TestCloseEndsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{delay: time.Hour}
		engine := s.engine(t, caching())
		var caller sync.WaitGroup
		caller.Go(func() {
			if _, err := engine.Authorize(t.Context(), question("alice")); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		})
		synctest.Wait()
		engine.Close()
		caller.Wait()
		expect(t.Context(), t, engine, question("bob"), engines.Deny, true)
		s.expectCalls(t, 1)
	})
}

func BenchmarkCacheHit(b *testing.B) {
	engine := replying(allowed).engine(b, caching())
	a := &attributes.Attributes{
		User: attributes.User{Name: "alice", Groups: []string{"dev", attributes.AllAuthenticated}},
		Verb: "get", ResourceRequest: true, Namespace: "dev", APIVersion: "v1", Resource: "pods", Name: "web",
	}
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if decision, err := engine.Authorize(b.Context(), a); decision.Verdict != engines.Allow {
				b.Error(decision, err)
				return
			}
		}
	})
}
