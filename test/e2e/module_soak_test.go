//go:build e2e

package e2e_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

var soakTime = flag.Duration("soak", 4*time.Second, "how long TestEnvoyModuleSoak keeps up its load")

const soakTimeout = time.Second

// soak is an Envoy under load, whose policy and listener keep changing.
type soak struct {
	*updating
	webhook, app *httptest.Server
	policy       string
	flags        []string
	// counts are of the requests that went as they must, by name. late are those that outlasted their listener or the timeout.
	counts map[string]*atomic.Int64
	late   atomic.Int64
}

// soakRequest is a request whose answer no change bears on.
type soakRequest struct {
	// A "%d" in user is one of 50.
	user, target, body string
	// status is 0 if the client leaves before it can have one.
	status int
	// leaves has the client go after a moment. If the body is unfinished, it never sends the rest.
	leaves, unfinished bool
}

func soakRequests() map[string]soakRequest {
	small, large := orderFor("a", 100), orderFor("a", 100<<10)
	return map[string]soakRequest{
		"allowed":                  {user: "steady", target: "/upload", status: 200},
		"refused":                  {user: "stranger%d", target: "/upload", status: 403},
		"allowed by the webhook":   {user: "guest%d", target: "/upload", body: large, status: 200},
		"timed out":                {user: "stalled%d", target: "/upload", status: 503},
		"allowed by a body":        {user: "steady", target: "/rpc", body: small, status: 200},
		"allowed by a large body":  {user: "steady", target: "/rpc", body: large, status: 200},
		"refused by a body":        {user: "steady", target: "/rpc", body: orderFor("b", 100<<10), status: 403},
		"left mid-body":            {user: "steady", target: "/rpc", body: large, leaves: true, unfinished: true},
		"left while waiting":       {user: "stalled%d", target: "/rpc", body: small, leaves: true},
		"left mid-upload, waiting": {user: "stalled%d", target: "/upload", body: large, leaves: true, unfinished: true},
		"left mid-stream":          {user: "steady", target: "/upload?watch=1", status: 200, leaves: true},
		"left a webhook's stream":  {user: "guest%d", target: "/upload?watch=1", status: 200, leaves: true},
	}
}

// It is not parallel, since its load would hold up the others.
func TestEnvoyModuleSoak(t *testing.T) {
	s := &soak{webhook: httptest.NewServer(http.HandlerFunc(kube.AnswerOrStall)), policy: testkit.File(t, "policy.yaml", soakPolicy(0)), counts: map[string]*atomic.Int64{}}
	t.Cleanup(s.webhook.Close)
	s.app = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		w.Header().Set("X-Echo", fmt.Sprint(r.Header.Get("X-Remote-User"), " ", size))
		if r.URL.Query().Has("watch") {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(s.app.Close)
	s.flags = testkit.TrustHeaders("--policy="+s.policy, "--routes="+testkit.File(t, "routes.yaml", bodyRoutes), "--decision-log="+os.DevNull, "--console-addr="+testkit.FreeAddress(),
		"--authorization-config="+testkit.File(t, "authz.yaml", fmt.Sprintf(`{apiVersion: apiserver.config.k8s.io/v1, kind: AuthorizationConfiguration, authorizers: [
  {type: RBAC, name: rbac}, {type: Webhook, name: w, webhook: {timeout: 2s, authorizedTTL: 100ms, unauthorizedTTL: 100ms, subjectAccessReviewVersion: v1,
    failurePolicy: Deny, connectionInfo: {type: KubeConfigFile, kubeConfigFile: %q}}}]}`, kubeconfigOf(t, s.webhook))))
	s.updating = startUpdating(t, module().withItsTimeout().inModule(fmt.Sprint("timeout: ", soakTimeout)), s.app.Listener.Addr().String(), s.flagsOf(1)...)
	for name := range soakRequests() {
		s.counts[name] = new(atomic.Int64)
	}

	s.run(*soakTime / 4)
	warm := s.rest()
	s.run(*soakTime * 3 / 4)
	end := s.rest()
	var total int64
	for _, name := range slices.Sorted(maps.Keys(s.counts)) {
		count := s.counts[name].Load()
		total += count
		if t.Logf("%7d %s", count, name); count == 0 {
			t.Errorf("want some of %q", name)
		}
	}
	if s.late.Load() > total/100 {
		t.Error("too many requests had no answer")
	}
	started, _ := s.services()
	t.Logf("%d were late; %d listener updates, each with a reload and a stream that it ended; %d services", s.late.Load(), s.generation-1, started)
	t.Logf("warm: %+v", warm)
	t.Logf("end:  %+v", end)
	// The allocators take longer than a short run to reach their size.
	grewResident := *soakTime >= time.Minute && end.residentKiB > warm.residentKiB*5/4
	if end.goroutines > warm.goroutines+2 || end.descriptors > warm.descriptors+2 || end.heapKiB > warm.heapKiB+2048 || grewResident {
		t.Error("something leaks")
	}
	if log := s.authz.Stderr.String(); strings.Contains(log, "panic") || strings.Contains(log, "answers 503 until") {
		t.Error("the module has had to start again")
	}
}

// soakPolicy has other members in each generation, so whatever keeps an old one grows.
func soakPolicy(generation int) string {
	var text strings.Builder
	text.WriteString(testkit.ClusterRole("orders", `{apiGroups: [""], resources: [orders], verbs: ['*']}`) + testkit.Bind("steady", "orders", "a"))
	for i := range 300 {
		text.WriteString(testkit.Bind(fmt.Sprint("member", generation, "-", i), "orders", "a"))
	}
	return text.String()
}

// flagsOf changes with every second listener.
func (s *soak) flagsOf(generation int) []string {
	return append([]string{fmt.Sprintf("--max-stream-duration=%dh", 1+generation/2)}, s.flags...)
}

func (s *soak) run(length time.Duration) {
	ctx, cancel := context.WithTimeout(s.t.Context(), length)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer cancel()
	for name, request := range soakRequests() {
		for _, version := range []int{1, 2} {
			clients.Go(func() {
				transport := &http.Transport{Protocols: protocols(version)}
				defer transport.CloseIdleConnections()
				for ctx.Err() == nil && !s.t.Failed() {
					sent := time.Now()
					switch err := s.ask(transport, request); {
					case err == nil:
						s.counts[name].Add(1)
					case errors.Is(err, errWrongAnswer) || time.Since(sent) < soakTimeout/2:
						s.t.Errorf("%s, over HTTP/%d: %v", name, version, err)
					default: // On a busy machine, a request can outlast its listener or the timeout.
						s.late.Add(1)
					}
				}
			})
		}
	}
	for ctx.Err() == nil && !s.t.Failed() {
		s.change()
	}
}

var errWrongAnswer = errors.New("a wrong answer")

func (s *soak) ask(transport *http.Transport, r soakRequest) error {
	ctx, cancel := context.WithTimeout(s.t.Context(), testkit.Patience)
	defer cancel()
	leave := func() { time.AfterFunc(rand.N(200*time.Millisecond), cancel) }
	user, method := strings.Replace(r.user, "%d", strconv.Itoa(rand.IntN(50)), 1), http.MethodGet
	if r.body != "" {
		method = http.MethodPost
	}
	request := testkit.Must(http.NewRequestWithContext(ctx, method, "http://"+s.address+r.target, strings.NewReader(r.body)))
	// With that key, the client sends a POST again if Envoy has just closed its idle connection.
	request.Header = http.Header{"X-Remote-User": {user}, "Content-Type": {"application/json"}, "Idempotency-Key": nil}
	if r.unfinished {
		rest, never := io.Pipe()
		context.AfterFunc(ctx, func() { never.CloseWithError(ctx.Err()) })
		request.Body, request.GetBody, request.ContentLength = io.NopCloser(io.MultiReader(request.Body, rest)), nil, -1
	}
	if r.status == 0 {
		leave()
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		if r.status == 0 {
			return nil
		}
		return err
	}
	defer response.Body.Close() //nolint:errcheck // It was only read.
	echo := ""
	if r.status == http.StatusOK {
		echo = fmt.Sprint(user, " ", len(r.body))
	}
	switch got := response.Header.Get("X-Echo"); {
	case response.StatusCode == r.status && got == echo:
	case response.StatusCode == http.StatusServiceUnavailable && strings.HasPrefix(user, "stalled"):
		return nil // It has joined a call that was about to time out.
	case response.StatusCode == http.StatusServiceUnavailable:
		return errors.New(response.Status)
	default:
		return fmt.Errorf("%w: %s, and the backend saw %q", errWrongAnswer, response.Status, got)
	}
	if r.leaves {
		leave()
	}
	_, err = io.Copy(io.Discard, response.Body)
	if r.leaves && ctx.Err() != nil {
		return nil
	} else if r.leaves {
		return fmt.Errorf("the stream was ended: %w", cmp.Or(err, io.EOF))
	}
	return err
}

// change reloads the policy, which must end a member's stream, and then replaces the listener.
func (s *soak) change() {
	member := fmt.Sprint("member", s.generation-1, "-0")
	request := testkit.Must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+s.address+"/upload?watch=1", nil))
	request.Header.Set("X-Remote-User", member)
	transport := &http.Transport{Protocols: protocols(2)}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK {
		s.t.Fatalf("%s got %+v, %v", member, response, err)
	}
	defer response.Body.Close() //nolint:errcheck // It was only read.

	testkit.Write(s.t, s.policy, soakPolicy(s.generation))
	receive(s.t, "the member's stream ends", endOf(func() { _, _ = io.Copy(io.Discard, response.Body) }))
	if reply := s.send("GET /upload", "", testkit.As(member)...); reply.status != http.StatusForbidden && reply.status != http.StatusServiceUnavailable {
		s.t.Errorf("%s got %d, though the stream has ended", member, reply.status)
	}
	s.update(s.flagsOf(s.generation + 1)...)
}

type footprint struct{ goroutines, descriptors, heapKiB, residentKiB int }

// rest returns what Envoy holds once the old listeners have gone, and all calls have run out.
func (s *soak) rest() footprint {
	time.Sleep(drainTime + soakTimeout/2)
	s.proxy.WaitUntil("has one service left", func() bool {
		started, stopped := s.services()
		return started == stopped+1
	})
	s.authz.WaitForMetric("open_streams", 0)
	s.webhook.CloseClientConnections()
	s.app.CloseClientConnections()
	// What a pool holds goes with the second collection.
	const profile = "/debug/pprof/heap?gc=1&debug=1"
	s.fromConsole(profile)
	heap := numberAfter(s.fromConsole(profile), "# HeapAlloc =")
	time.Sleep(100 * time.Millisecond)
	status := string(testkit.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.authz.Pid()))))
	return footprint{int(s.authz.Metric("go_goroutines")), int(s.authz.Metric("process_open_fds")), heap >> 10, numberAfter(status, "VmRSS:")}
}

func numberAfter(text, label string) (number int) {
	_, rest, _ := strings.Cut(text, label)
	testkit.Must(fmt.Sscan(rest, &number))
	return number
}
