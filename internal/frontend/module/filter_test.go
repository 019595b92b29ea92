package module_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const asJSON = "content-type: application/json"

// webhook asks a server with no cache, which takes that long, unless the user is "quick".
func webhook(delay *atomic.Int64, policy authorizer) authorizer {
	calls := &remote.Calls[engines.Decision]{Timeout: 10 * time.Second, MaxInFlight: 1024}
	return func(ctx context.Context, a *attributes.Attributes) (engines.Decision, error) {
		if a.User.Name == "quick" {
			return verdict(true), nil
		}
		asked := *a
		return calls.Do(ctx, sha256.Sum256([]byte(a.User.Name)), nil, func(ctx context.Context) (engines.Decision, error) {
			if !remote.Sleep(ctx, time.Duration(delay.Load())) {
				return engines.Decision{}, ctx.Err()
			}
			return policy(ctx, &asked)
		})
	}
}

func delayOf(delay time.Duration) *atomic.Int64 {
	var d atomic.Int64
	d.Store(int64(delay))
	return &d
}

func TestAnOrdinaryRequestIsAnsweredInOneHook(t *testing.T) {
	inWorld(t, allows("ann"), func(w *world) {
		allowed := w.send("ann", "GET /plain", "x-remote-uid: 0", "x.remote.user: root").expect(module.Pass, 0)
		if user, _ := allowed.order.Headers.Get("x-remote-user"); user != "ann" || !slices.Equal(allowed.order.Remove, []string{"x-remote-uid", "x.remote.user"}) {
			t.Errorf("got %+v", allowed.order)
		}
		upload := w.send("ann", "POST /plain", asJSON, "content-length: 999999999").expect(module.Pass, 0)
		refused := w.send("bob", "GET /plain").expect(module.Refuse, 403)
		if allowed.call != nil || upload.call != nil || refused.call != nil || len(w.lines()) != 3 {
			t.Errorf("a call was kept, or the log has %d lines", len(w.lines()))
		}
	})
}

func TestWithoutACoreRequestsGet503(t *testing.T) {
	inWorld(t, allows("ann"), func(w *world) {
		w.Attach(nil)
		w.send("ann", "GET /plain").expect(module.Refuse, 503)
	})
}

func TestAPanicRefusesOneRequest(t *testing.T) {
	inWorld(t, func(context.Context, *attributes.Attributes) (engines.Decision, error) { panic("bug") }, func(w *world) {
		w.send("ann", "GET /plain").expect(module.Refuse, 403)
		w.behind.Store(true)
		w.send("ann", "GET /plain").after(time.Second).expect(module.Refuse, 403)
	})
}

func TestARefusedGRPCCallDoesNotSucceed(t *testing.T) {
	inWorld(t, allows("ann"), func(w *world) {
		for name, want := range map[string]string{"bob": "7", "": "16"} {
			headers := w.send(name, "POST /plain", "content-type: application/grpc+proto").expect(module.RefuseCall, map[string]int{"7": 403, "16": 401}[want]).order.Headers
			message, _ := headers.Get("grpc-message")
			if got, _ := headers.Get("grpc-status"); got != want || !strings.HasSuffix(message, "}%0A") {
				t.Errorf("%q got %v", name, headers)
			}
		}
		w.send("bob", "POST /plain", "content-type: application/grpc-web").expect(module.Refuse, 403)
	})
}

func TestTheConnectionAndTheRouteReachThePipeline(t *testing.T) {
	ca := testkit.NewCA()
	own, other := ca.Client("ann"), ca.Client("root")
	in := module.Incoming{
		Peer: "[2001:db8::1]:4000", Principal: "spiffe://shop/ann", CertificateDigest: fmt.Sprintf("%x", sha256.Sum256(own.TLS().Certificate[0])),
		Route: testkit.Must(module.ParseRouteConfig([]byte(`{"context": {"tenant": "north"}}`))),
	}
	inWorld(t, allows("ann"), func(w *world) {
		w.sendWith(in, "ann", "GET /tenant", "x-forwarded-for: 10.0.0.1", `x-forwarded-client-cert: Cert="`+own.Escaped()+`"`)
		w.sendWith(in, "ann", "GET /tenant", `x-forwarded-client-cert: Cert="`+other.Escaped()+`"`)
		w.send("ann", "GET /plain", `x-forwarded-client-cert: Cert="`+other.Escaped()+`"`)
		lines := w.lines()
		if l := lines[0]; l.ClientAddress.String() != "2001:db8::1" || l.Request.Principal != in.Principal || l.Request.Certificate != own.Escaped() || !l.Allowed() {
			t.Errorf("got %+v", l)
		}
		if r := lines[1].Request; r.Certificate != "" || !r.CertificateWithheld {
			t.Errorf("with another's certificate in the header, got %+v", r)
		}
		if l := lines[2]; l.Request.Certificate != "" || l.Request.CertificateWithheld || l.ClientAddress.IsValid() {
			t.Errorf("without TLS or an address, got %+v", l)
		}
	})
}

func TestADecisionThatWaitsLeavesTheWorker(t *testing.T) {
	delay := delayOf(time.Second)
	inWorld(t, webhook(delay, allows("ann")), func(w *world) {
		ann, bob := w.send("ann", "GET /plain").expect(module.Wait, 0), w.send("bob", "GET /plain").expect(module.Wait, 0)
		w.send("quick", "GET /plain").expect(module.Pass, 0)
		// There is one turn, and neither keeps it while it waits.
		ann.after(time.Second).expect(module.Pass, 0)
		bob.after(0).expect(module.Refuse, 403)
		if len(w.lines()) != 3 {
			t.Errorf("the log has %d lines for three requests", len(w.lines()))
		}

		delay.Store(int64(time.Hour))
		w.send("ann", "GET /plain").after(w.Timeout).expect(module.Refuse, 503)
		gone := w.send("ann", "GET /plain?watch=1")
		gone.call.Close()
		if time.Sleep(time.Minute); gone.wakes.Load() > 0 || w.Counts.Open.Load() > 0 {
			t.Error("a request that is over woke its worker, or is a stream")
		}
	})
}

func TestLongWorkLeavesTheWorker(t *testing.T) {
	inWorld(t, func(ctx context.Context, _ *attributes.Attributes) (engines.Decision, error) {
		// A deny rule's condition that is cut short must not count as one that does not hold.
		return verdict(!remote.Sleep(ctx, time.Second)), nil
	}, func(w *world) {
		r, began := &request{w: w}, time.Now()
		w.Begin(r, &module.Incoming{Ended: true, Headers: attributes.Headers{{Name: ":method", Value: "GET"}, {Name: ":path", Value: "/plain"}, {Name: "x-name", Value: "ann"}}})
		if took := time.Since(began); took != 5*time.Millisecond {
			t.Errorf("the worker spent %s", took)
		}
		r.expect(module.Wait, 0).after(time.Second).expect(module.Refuse, 403)
	})
}

func TestALogThatIsBehindHoldsUpNoWorker(t *testing.T) {
	inWorld(t, allows("ann"), func(w *world) {
		w.behind.Store(true)
		w.send("ann", "GET /plain").expect(module.Wait, 0).after(time.Second).expect(module.Pass, 0)
		w.send("ann", "POST /field", asJSON).after(0).body(`{"id":"7"}`).after(time.Second).expect(module.Pass, 0)
	})
}

func TestABodyIsReadOnlyWhereARouteReadsIt(t *testing.T) {
	inWorld(t, func(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
		return verdict(a.Name == "7"), nil
	}, func(w *world) {
		w.send("ann", "POST /field", asJSON).body(`{"id"`, `:"7"}`).expect(module.Pass, 0)
		w.send("ann", "POST /field", asJSON).body(`{"id":"8"}`).expect(module.Refuse, 403)
		w.send("ann", "POST /field", asJSON).body().expect(module.Refuse, 400)
		w.send("ann", "POST /field", asJSON, "upgrade: websocket").expect(module.Refuse, 400)
		w.sendWith(module.Incoming{Ended: true}, "ann", "POST /field", asJSON).expect(module.Refuse, 400)
		w.send("", "POST /rpc", asJSON).body(`{"method":"hello"}`).expect(module.Pass, 0)

		padded := func(size int) string { return fmt.Sprintf("%-*s", size, `{"id":"7"}`) }
		w.send("ann", "POST /field", asJSON).body(padded(64<<10)).expect(module.Wait, 0).after(0).expect(module.Pass, 0)
		w.send("ann", "POST /field", asJSON).body(padded(64<<10+1)).after(0).expect(module.Refuse, 413)
		w.send("ann", "POST /field", asJSON, "content-length: 65537").expect(module.Refuse, 413)
		if len(w.lines()) != 9 {
			t.Errorf("the log has %d lines for nine requests", len(w.lines()))
		}
	})
}

func TestMethodInBodyReadsWhatCouldOverrideTheMethod(t *testing.T) {
	const asForm = "content-type: application/x-www-form-urlencoded"
	inWorld(t, func(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
		return verdict(a.Verb == "create"), nil
	}, func(w *world) {
		w.MethodInBody = true
		w.send("ann", "POST /plain", asForm).body("a=1").expect(module.Pass, 0)
		w.send("ann", "POST /plain", asForm).body("_method=DELETE").expect(module.Refuse, 403)
		w.send("ann", "POST /plain", asForm, "content-length: 65537").expect(module.Refuse, 413)
		w.send("ann", "POST /plain", "content-type: image/png").expect(module.Pass, 0)
	})
}

func TestHeldBodiesAreBoundedAndGivenBack(t *testing.T) {
	inWorld(t, allows("ann"), func(w *world) {
		w.MaxBodyBytes = 32 << 20
		body := strings.Repeat(" ", w.MaxBodyBytes)
		send := func() *request { return w.send("ann", "POST /field", "content-type: text/plain").body(body).after(0) }
		held := []*request{send(), send(), send(), send().expect(module.Refuse, 400)}
		send().expect(module.Refuse, 503)
		held[0].call.Close()
		send().expect(module.Refuse, 400)
	})
}

func TestOnlyAStreamKeepsItsBodyWhileTheBackendAnswers(t *testing.T) {
	inWorld(t, allows("ann"), func(w *world) {
		w.MaxBodyBytes = 4 << 20
		body := `{"id":"7"}` + strings.Repeat(" ", w.MaxBodyBytes-10)
		send := func(headers ...string) *request {
			return w.send("ann", "POST /field", append(headers, asJSON)...).body(body).after(0)
		}
		send().expect(module.Pass, 0)
		for range 32 {
			send("accept: text/event-stream").expect(module.Pass, 0)
		}
		send().expect(module.Refuse, 503)
	})
}

func TestAFaultInTheConfigurationIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		``:                                      "unexpected end",
		`{}`:                                    "it has no flags",
		`{"flag": []}`:                          `unknown field "flag"`,
		`{"flags": "--policy=p"}`:               "cannot unmarshal string",
		`{"flags": [], "timeout": "0s"}`:        "timeout must be above zero",
		`{"flags": [], "maxBodyBytes": "33Mi"}`: "from 1 to 32Mi",
		`{"flags": [], "maxBodyBytes": "1m"}`:   "from 1 to 32Mi",
	} {
		if _, err := module.ParseConfig([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	if got, err := module.ParseConfig([]byte(`{"flags": [], "maxBodyBytes": 1e+07}`)); err != nil || got.MaxBodyBytes != 10_000_000 {
		t.Errorf("with a number as Envoy may write it, got %+v and %v", got, err)
	}
	if _, err := module.ParseRouteConfig([]byte(`{"tenant": "north"}`)); err == nil || !strings.Contains(err.Error(), `unknown field "tenant"`) {
		t.Errorf("got %v", err)
	}
}
