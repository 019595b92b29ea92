package webhook_test

import (
	"context"
	"io"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/webhook"
)

// failing allows once it has failed some times. header is a name and a value.
func failing(times int64, code int, body string, header ...string) *service {
	return &service{reply: func(call int64, w http.ResponseWriter) error {
		if call > times {
			_, err := io.WriteString(w, allowed)
			return err
		}
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(code)
		_, err := io.WriteString(w, body)
		return err
	}}
}

func TestWhatIsRetried(t *testing.T) {
	const status = `{"kind":"Status","apiVersion":"v1","status":"Failure",`
	broken := func(err error) *service {
		return &service{reply: func(int64, http.ResponseWriter) error { return err }}
	}
	for name, c := range map[string]struct {
		service *service
		calls   int64
	}{
		"400":                   {failing(9, 400, ""), 1},
		"401":                   {failing(9, 401, ""), 1},
		"404":                   {failing(9, 404, ""), 1},
		"429":                   {failing(9, 429, ""), 5},
		"500":                   {failing(9, 500, ""), 5},
		"502":                   {failing(9, 502, ""), 5},
		"503":                   {failing(9, 503, ""), 1},
		"504":                   {failing(9, 504, ""), 5},
		"503, retry now":        {failing(9, 503, "", "Retry-After", "0"), 5},
		"403, retry after 1s":   {failing(9, 403, "", "Retry-After", "1"), 5},
		"retry past timeout":    {failing(9, 429, "", "Retry-After", "60"), 1},
		"Status with a delay":   {failing(9, 503, status+`"details":{"retryAfterSeconds":1}}`), 5},
		"Status over HTTP code": {failing(9, 500, status+`"reason":"BadRequest","code":400}`), 1},
		"connection reset":      {broken(syscall.ECONNRESET), 5},
		"connection refused":    {broken(syscall.ECONNREFUSED), 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				expect(t.Context(), t, c.service.engine(t, caching()), question("alice"), engines.NoOpinion, true)
				c.service.expectCalls(t, c.calls)
			})
		})
	}
}

func TestTwoRetriesFitInEnvoysDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := failing(2, http.StatusInternalServerError, "").engine(t, caching())
		ctx, cancel := context.WithTimeout(t.Context(), envoyTimeout)
		defer cancel()
		expect(ctx, t, engine, question("alice"), engines.Allow, false)
		if calls := engine.Stats().Calls; calls != (webhook.Outcomes{Failed: 2, Allowed: 1}) {
			t.Errorf("%+v", calls)
		}
	})
}

func TestRetryAfterIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		expect(t.Context(), t, failing(1, http.StatusTooManyRequests, "", "Retry-After", "7").engine(t, caching()), question("alice"), engines.Allow, false)
		if waited := time.Since(started); waited != 7*time.Second {
			t.Errorf("waited %s", waited)
		}
	})
}
