package tokenreview_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokencache"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokenreview"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	yes = `{"status": {"authenticated": true, "user": {"username": "ann", "uid": "1", "groups": ["dev"], "extra": {"k": ["v"]}}}}`
	ann = "{ann 1 [dev system:authenticated] map[k:[v]]}"
)

// service answers in memory, so that tests can run on a fake clock.
type service struct {
	code   int
	answer string
	delay  time.Duration
	calls  atomic.Int64
	asked  atomic.Pointer[string]
}

func (s *service) RoundTrip(r *http.Request) (*http.Response, error) {
	s.calls.Add(1)
	s.asked.Store(new(r.URL.String() + " " + string(testkit.Must(io.ReadAll(r.Body)))))
	select {
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case <-time.After(s.delay):
		return &http.Response{StatusCode: s.code, Body: io.NopCloser(strings.NewReader(s.answer))}, nil
	}
}

func (s *service) reviewer(audiences ...string) *tokenreview.Reviewer {
	connection := &rest.Config{Host: "https://127.0.0.1/review", WrapTransport: func(http.RoundTripper) http.RoundTripper { return s }}
	return testkit.Must(tokenreview.New(tokenreview.Config{Connection: connection, Version: "v1", Audiences: audiences, TTL: tokencache.DefaultTTL}))
}

func identify(ctx context.Context, r *tokenreview.Reviewer, token string) string {
	user, err := r.IdentifyToken(ctx, token)
	switch {
	case errors.Is(err, decide.ErrUnavailable):
		return "503 " + err.Error()
	case err != nil:
		return "401 " + err.Error()
	}
	return fmt.Sprintf("{%s %s %s %s}", user.Name, user.UID, user.Groups, user.Extra)
}

func TestAnswers(t *testing.T) {
	const token = "HEAD.BODY.MARK"
	for _, test := range []struct {
		code         int
		answer, want string
		// kept is how long the answer is cached, and calls how many attempts it takes.
		kept  time.Duration
		calls int64
	}{
		{201, yes, ann, tokencache.DefaultTTL, 1},
		{200, `{"status": {"user": {"username": "ann"}}}`, "401", tokencache.DefaultTTL, 1},
		{200, `{"status": {"Authenticated": true, "user": {"username": "ann"}}}`, "401", tokencache.DefaultTTL, 1},
		{200, `{"status": {"authenticated": true}}`, "401 TokenReview named no user", tokencache.DefaultTTL, 1},
		{200, `{"status": {"error": "bad ` + token + ` at MARK"}}`, "401 TokenReview refused the token: bad [token] at [token]", 10 * time.Second, 1},
		{200, `{"kind": "Status",` + yes[1:], "503", 0, 1},
		{200, `{}`, "503", 0, 1},
		{200, token, "503", 0, 1},
		{403, yes, "503", 0, 1},
		{500, token, "503", 0, 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &service{code: test.code, answer: test.answer}
			r := s.reviewer()
			expect := func(calls int64) {
				t.Helper()
				if got := identify(t.Context(), r, token); !strings.HasPrefix(got, test.want) || strings.Contains(got, "MARK") || s.calls.Load() != calls {
					t.Errorf("%d %s: got %s after %d calls, want %s after %d", test.code, test.answer, got, s.calls.Load(), test.want, calls)
				}
			}
			expect(test.calls)
			if test.kept > 0 {
				time.Sleep(test.kept - 1)
				expect(test.calls)
				time.Sleep(time.Nanosecond)
			}
			expect(2 * test.calls)
		})
	}
}

func TestAudiencesMustBeConfirmed(t *testing.T) {
	for confirmed, want := range map[string]string{`["b"]`: ann, `["c"]`: "401", `[]`: "401"} {
		s := &service{code: 200, answer: strings.Replace(yes, `"user"`, `"audiences": `+confirmed+`, "user"`, 1)}
		if got := identify(t.Context(), s.reviewer("a", "b"), "x"); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", confirmed, got, want)
		}
		const question = `https://127.0.0.1/review {"apiVersion":"authentication.k8s.io/v1","kind":"TokenReview","spec":{"token":"x","audiences":["a","b"]}}`
		if got := *s.asked.Load(); got != question {
			t.Errorf("asked %s, want %s", got, question)
		}
	}
}

func TestAJWTIsNotKeptPastItsExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{code: 200, answer: yes}
		r := s.reviewer()
		token := testkit.NewSigningKey("", "ES256").Sign(testkit.Claims{"exp": time.Now().Add(time.Second).Unix()})
		identify(t.Context(), r, token)
		s.answer = `{"status": {}}`
		before := identify(t.Context(), r, token)
		time.Sleep(time.Second)
		if after := identify(t.Context(), r, token); before != ann || !strings.HasPrefix(after, "401") {
			t.Errorf("got %s, then %s", before, after)
		}
	})
}

func TestASlowCallIsSharedAndOutlivesItsCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{code: 200, answer: yes, delay: time.Second}
		r := s.reviewer()
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				if got := identify(ctx, r, "x"); !strings.HasPrefix(got, "503") || ctx.Err() != nil {
					t.Errorf("got %s with the context at %v, want 503 in time", got, ctx.Err())
				}
			})
		}
		callers.Wait()
		time.Sleep(time.Second)
		got := identify(t.Context(), r, "x")
		if stats := r.Stats(); got != ann || stats.Accepted != 1 || stats.Shared != 49 || stats.Cache.Hits != 1 {
			t.Errorf("got %s and %+v", got, stats)
		}
	})
}

func TestAStalledServiceHoldsBoundedCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := (&service{delay: time.Hour}).reviewer()
		var callers sync.WaitGroup
		for i := range 300 {
			callers.Go(func() { identify(t.Context(), r, strconv.Itoa(i)) })
		}
		callers.Wait()
		if stats := r.Stats(); stats.Failed != 256 || stats.Overloaded != 44 {
			t.Errorf("got %+v", stats)
		}
	})
}

func FuzzAnswer(f *testing.F) {
	f.Add(yes)
	f.Add(`{"status": {"error": "SECRET"}}`)
	f.Fuzz(func(t *testing.T, answer string) {
		user, err := (&service{code: 200, answer: answer}).reviewer().IdentifyToken(t.Context(), "SECRET")
		if (user.Name == "") == (err == nil) || err == nil && !strings.Contains(answer, "true") || err != nil && strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v, %v", user, err)
		}
	})
}
