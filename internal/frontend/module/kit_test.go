package module_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

type authorizer func(context.Context, *attributes.Attributes) (engines.Decision, error)

func (f authorizer) Authorize(ctx context.Context, a *attributes.Attributes) (engines.Decision, error) {
	return f(ctx, a)
}

func verdict(allowed bool) engines.Decision {
	if allowed {
		return engines.Decision{Verdict: engines.Allow}
	}
	return engines.Decision{Verdict: engines.NoOpinion}
}

func allows(users ...string) authorizer {
	return func(_ context.Context, a *attributes.Attributes) (engines.Decision, error) {
		return verdict(slices.Contains(users, a.User.Name)), nil
	}
}

// countingRouter counts the requests that it has read.
type countingRouter struct {
	decide.Router
	calls atomic.Int32
}

func (r *countingRouter) Route(request *attributes.Request) (decide.Plan, error) {
	r.calls.Add(1)
	return r.Router.Route(request)
}

func newRouter(list string) *countingRouter {
	var problems problem.List
	m := routes.ParseFor(0, "routes.yaml", []byte("{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: ["+list+"]}"), &problems)
	if len(problems) > 0 {
		panic(problems)
	}
	return &countingRouter{Router: m}
}

const usualRoutes = `{name: plain, match: {path: /plain}, require: [{resource: orders}]},
  {name: field, match: {path: /field}, require: [{verb: get, resource: orders, name: "{body.id}"}]},
  {name: tenant, match: {path: /tenant}, require: [{resource: orders, namespace: "{context.tenant}"}]},
  {name: lasting, match: {path: /lasting}, require: [{resource: orders}], streams: outlive},
  {name: open, match: {path: /open}, public: true},
  {name: hello, match: {path: /rpc, body: {method: hello}}, public: true}`

// world is a filter and its Core, in a bubble of fake time.
type world struct {
	*module.Filter
	t       *testing.T
	router  *countingRouter
	decider atomic.Pointer[decide.Decider]
	behind  atomic.Bool
	// aliases gives names another user.
	aliases sync.Map

	mu     sync.Mutex
	logged []decide.Answer
}

func inWorld(t *testing.T, policy authorizer, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		config := testkit.Must(module.ParseConfig([]byte(`{"flags": [], "maxBodyBytes": "64Ki"}`)))
		w := &world{t: t, router: newRouter(usualRoutes), Filter: &module.Filter{Service: module.NewService(1), Config: config}}
		w.publish(policy)
		w.Attach(w)
		go w.CheckStreams(t.Context())
		test(w)
	})
}

func (w *world) publish(policy authorizer) {
	w.decider.Store(testkit.Must(decide.New(decide.Snapshot{Authenticator: w, Authorizer: policy, Router: w.router})))
	w.Published()
}

func (w *world) Authenticate(_ context.Context, r *attributes.Request) (attributes.User, error) {
	name, _ := r.Headers.Get("x-name")
	if alias, ok := w.aliases.Load(name); ok {
		name = alias.(string)
	}
	if name == "unreachable" {
		return attributes.User{}, decide.ErrUnavailable
	}
	if name == "" {
		return attributes.User{}, decide.ErrNoCredential
	}
	return attributes.User{Name: name}, nil
}

func (w *world) Current() (*decide.Decider, time.Time) { return w.decider.Load(), time.Now() }
func (w *world) ReportMayWait() bool                   { return w.behind.Load() }

func (w *world) Report(_ context.Context, answer *decide.Answer) {
	if w.behind.Load() {
		time.Sleep(100 * time.Millisecond)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.logged = append(w.logged, *answer)
}

func (w *world) lines() []decide.Answer {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.logged)
}

// request is the binding's side of one request.
type request struct {
	w     *world
	order module.Order
	call  *module.Call
	wakes atomic.Int32

	anotherHoldsReply bool
}

func (r *request) Order(order *module.Order) {
	r.order = *order
	r.order.Headers, r.order.Remove = slices.Clone(order.Headers), slices.Clone(order.Remove)
}

func (r *request) Keep(call *module.Call) func() {
	r.call = call
	return func() { r.wakes.Add(1) }
}

// lent is memory that Envoy uses again once a hook has returned.
type lent [][]byte

func (l *lent) text(text string) string {
	*l = append(*l, []byte(text))
	return unsafe.String(unsafe.SliceData((*l)[len(*l)-1]), len(text))
}

func (l *lent) takeBack() {
	for _, bytes := range *l {
		clear(bytes)
	}
}

// onWorker fails the test if the hook waits.
func (w *world) onWorker(hook func(*lent)) {
	var memory lent
	began := time.Now()
	hook(&memory)
	memory.takeBack()
	if waited := time.Since(began); waited > 0 {
		w.t.Errorf("a worker waited for %s", waited)
	}
}

// send takes a method and a target. Any request but a GET has a body to come.
func (w *world) send(name, line string, headers ...string) *request {
	return w.sendWith(module.Incoming{}, name, line, headers...)
}

func (w *world) sendWith(in module.Incoming, name, line string, headers ...string) *request {
	r := &request{w: w}
	method, target, _ := strings.Cut(line, " ")
	w.onWorker(func(memory *lent) {
		in.Ended, in.Peer, in.Principal = in.Ended || method == "GET", memory.text(in.Peer), memory.text(in.Principal)
		for _, header := range append([]string{":method: " + method, ":path: " + target, ":authority: shop", "x-name: " + name}, headers...) {
			name, value, _ := strings.Cut(header, ": ")
			in.Headers = append(in.Headers, attributes.Header{Name: memory.text(name), Value: memory.text(value)})
		}
		w.Begin(r, &in)
		clear(in.Headers)
	})
	return r
}

func (r *request) body(pieces ...string) *request {
	r.w.t.Helper()
	r.expect(module.ReadBody, 0)
	r.w.onWorker(func(memory *lent) {
		for i := range pieces {
			pieces[i] = memory.text(pieces[i])
		}
		r.call.Body(r, pieces)
	})
	return r
}

// after lets time pass, and has the worker fetch the orders that it was woken for.
func (r *request) after(pause time.Duration) *request {
	time.Sleep(pause)
	synctest.Wait()
	for range r.wakes.Swap(0) {
		r.w.onWorker(func(*lent) { r.call.Resume(r, r.anotherHoldsReply) })
	}
	return r
}

func (r *request) expect(action module.Action, status int) *request {
	r.w.t.Helper()
	if r.order.Action != action || r.order.Status != status {
		r.w.t.Fatalf("got the action %d with %d %s, want %d with %d", r.order.Action, r.order.Status, r.order.Body, action, status)
	}
	return r
}
