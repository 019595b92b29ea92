//go:build e2e

package e2e_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

var backendRequests = flag.Int("requests", 300, "how many requests go to each backend through each front end")

// The policy allows everything, so that only our reading of a request can stop it. The decision log then says what was checked.
func TestBackendsReadWhatWasChecked(t *testing.T) {
	for _, server := range echoServers() {
		t.Run(server.name, func(t *testing.T) {
			t.Parallel()
			backend := server.start(t)
			for _, front := range frontEnds() {
				t.Run(front.name, func(t *testing.T) { compareReadings(t, front, backend) })
			}
		})
	}
}

// The module reads only the bodies that it needs, and must still answer as a server that is sent them all.
func TestBackendsGetTheSameThroughTheModuleAsOverGRPC(t *testing.T) {
	t.Parallel()
	backend := startGoEcho(t)
	overGRPC := startBeforeBackend(t, frontEnd{start: throughEnvoy(sidecar().inFilter(sendingBodies), "--whole-bodies")}, backend, "off")
	inside := startBeforeBackend(t, frontEnd{start: module().inModule("methodInBody: true").start}, backend, "off")
	random, statuses := rand.New(rand.NewPCG(*seed, 0)), map[int]int{}
	for i := range 5 * *backendRequests {
		request := makeBackendCase(random).text(strconv.Itoa(i))
		// Only the module can see that nothing follows a form's headers. The server must be told, or it refuses.
		told := request
		if !strings.Contains(request, "\r\nContent-Length:") && !strings.Contains(request, "\r\nTransfer-Encoding:") {
			told = strings.Replace(request, "\r\n", "\r\nContent-Length: 0\r\n", 1)
		}
		got, want := inside.replyTo(request), overGRPC.replyTo(told)
		statuses[want.status]++
		if got.status != want.status || strings.ReplaceAll(got.body, got.decisionID(), want.decisionID()) != want.body {
			t.Fatalf("-seed %d: got %d %s\nwant %d %s\nfor %.600q", *seed, got.status, got.body, want.status, want.body, request)
		}
	}
	if t.Logf("requests by status: %v", statuses); statuses[http.StatusOK] == 0 || statuses[http.StatusBadRequest] == 0 {
		t.Error("want some that are served, and some that are refused")
	}
}

func startBeforeBackend(t *testing.T, front frontEnd, backend, log string) *gateway {
	return front.start(t, backend, "--authorization-mode=AlwaysAllow", "--routes="+testkit.File(t, "routes.yaml", backendRoutes), "--decision-log="+log)
}

// served is a request that reached a handler.
type served struct {
	backendCase
	reading
}

func compareReadings(t *testing.T, front frontEnd, backend string) {
	log := filepath.Join(t.TempDir(), "decisions.jsonl")
	g := startBeforeBackend(t, front, backend, log)
	stream := fnv.New64()
	testkit.Must(stream.Write([]byte(t.Name())))
	random := rand.New(rand.NewPCG(*seed, stream.Sum64()))

	answers := map[string]served{}
	for i := range *backendRequests {
		c, id := makeBackendCase(random), strconv.Itoa(i)
		if got, ok := g.readingOf(c.text(id)); ok {
			answers[id] = served{c, got}
		}
	}
	checked := allowedChecks(t, log, slices.Collect(maps.Keys(answers)))
	wrong := 0
	for _, id := range slices.Sorted(maps.Keys(answers)) {
		s := answers[id]
		if unchecked := s.unchecked(checked[id], front.sendsBodies); unchecked != "" {
			if wrong++; wrong <= 5 {
				t.Errorf("-seed %d: we checked %q, and the backend did %q for\n%.600q", *seed, checked[id], unchecked, s.text(id))
			}
		}
	}
	t.Logf("%d requests, %d allowed, %d served, %d misread", *backendRequests, len(checked), len(answers), wrong)
	if len(answers) < *backendRequests/5 {
		t.Errorf("only %d of %d requests were served, which shows too little", len(answers), *backendRequests)
	}
}

// replyTo has status 0 if no whole answer came.
func (g *gateway) replyTo(request string) proxyReply {
	conn, err := dial(g.address, g.tls)
	testkit.Check(g.t, err)
	defer conn.Close() //nolint:errcheck // The answer is in by then.
	reply, err := conn.exchangeText(request)
	if err != nil {
		return proxyReply{}
	}
	return reply
}

// readingOf returns false if anyone on the way refused the request.
func (g *gateway) readingOf(request string) (got reading, ok bool) {
	reply := g.replyTo(request)
	if reply.status != http.StatusOK {
		return got, false
	}
	if err := json.Unmarshal([]byte(reply.body), &got); err != nil {
		g.t.Fatalf("%q got the answer %q: %v", request, reply.body, err)
	}
	return got, true
}

// allowedChecks returns each allowed request's checks as "VERB RESOURCE NAME", once the log has those of these ids.
func allowedChecks(t *testing.T, path string, ids []string) (checked map[string][]string) {
	testkit.Eventually(t, "each request that was served is logged as allowed", func() bool {
		checked = map[string][]string{}
		for line := range decisionlog.NewReader(strings.NewReader(string(testkit.Must(os.ReadFile(path))))).Lines() {
			for _, a := range line.Questions() {
				if line.Allowed {
					checked[line.RequestID] = append(checked[line.RequestID], a.Verb+" "+a.Resource+" "+a.Name)
					for _, p := range a.Properties {
						checked[line.RequestID] = append(checked[line.RequestID], a.Verb+" "+a.Resource+" "+typedAt([]byte(p.JSON), nil))
					}
				}
			}
		}
		return !slices.ContainsFunc(ids, func(id string) bool { return checked[id] == nil })
	})
	return checked
}

// unchecked returns something that the backend did and we did not check, or "".
func (s served) unchecked(checked []string, sawBody bool) string {
	method := s.Method
	if s.methodInBody && !sawBody {
		method = s.method
	}
	resource, names := s.acted()
	for _, name := range names {
		if did := fmt.Sprint(target.ResourceVerb(method, true), " ", resource, " ", name); !slices.Contains(checked, did) {
			return did
		}
	}
	return ""
}

// acted returns all values that a handler could act on, whichever of its framework's accessors it uses.
func (r reading) acted() (resource string, names []string) {
	i := slices.IndexFunc(actions, func(a action) bool { return a.name == r.ID })
	switch {
	case r.Handler == "export":
		return r.Handler, []string{"-"}
	case r.Handler == "order" || i < 0:
		return r.Handler, []string{r.ID}
	}
	a := actions[i]
	switch a.from {
	case "header":
		for name := range strings.SplitSeq(r.Tenant, ",") {
			names = append(names, strings.TrimSpace(name))
		}
	case "query":
		for _, tree := range []json.RawMessage{r.Query, r.Merged} {
			// A framework may nest a[b], or leave the key as it is written.
			names = append(names, orNone(append(valuesAt(tree, a.key), valuesAt(tree, []string{bracketed(a.key)})...))...)
		}
	case "body":
		if a.name == "pay" {
			return a.name, r.typedValues(a.key)
		}
		names = slices.Concat(valuesAt(r.Body, a.key), valuesAt(r.Merged, a.key))
		// A backend that parsed no body has nothing to act on. One that parsed it must find the field.
		if len(valuesAt(r.Body, nil)) > 0 {
			names = orNone(names)
		}
	}
	return a.name, names
}

// typedValues has one for each tree that the backend parsed.
func (r reading) typedValues(key []string) (values []string) {
	for _, tree := range []json.RawMessage{r.Body, r.Merged} {
		if len(valuesAt(r.Body, nil)) > 0 && len(valuesAt(tree, nil)) > 0 {
			values = append(values, typedAt(tree, key))
		}
	}
	return values
}

// typedAt tells 7 from "7" and from true, and not from 7.0.
func typedAt(tree json.RawMessage, key []string) string {
	var object map[string]json.RawMessage
	var value any
	switch {
	case len(key) > 0 && json.Unmarshal(tree, &object) == nil:
		return typedAt(object[key[0]], key[1:])
	case len(key) > 0 || json.Unmarshal(tree, &value) != nil:
		return "absent"
	case value == 0.0:
		return "0"
	}
	return fmt.Sprintf("%#v", value)
}

func orNone(values []string) []string {
	if len(values) == 0 {
		return []string{"-"}
	}
	return values
}

// valuesAt returns all that lies at or below a key.
func valuesAt(tree json.RawMessage, key []string) (values []string) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	var text string
	switch {
	case len(tree) == 0:
	case json.Unmarshal(tree, &object) == nil && len(key) == 0:
		for _, field := range object {
			values = append(values, valuesAt(field, nil)...)
		}
	case len(key) > 0:
		return valuesAt(object[key[0]], key[1:])
	case json.Unmarshal(tree, &list) == nil:
		for _, item := range list {
			values = append(values, valuesAt(item, nil)...)
		}
	case json.Unmarshal(tree, &text) == nil:
		return []string{text}
	default:
		return []string{string(tree)}
	}
	return values
}
