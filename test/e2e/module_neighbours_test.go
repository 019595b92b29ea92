//go:build e2e

package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// holdsTheRest passes an answer on up to its first event's end, and then holds the rest for a call of its own.
const holdsTheRest = `function envoy_on_response(handle)
  local passed = false
  for chunk in handle:bodyChunks() do
    if passed then handle:httpCall("app", {[":method"] = "GET", [":path"] = "/slow", [":authority"] = "app"}, "", 20000) end
    passed = passed or chunk:getBytes(0, chunk:length()):find("\n") ~= nil
  end
end`

// Envoy's filters share one buffer, and the one that goes on first sends all that is in it.
func TestEnvoyModuleSendsNothingThatAnotherFilterHolds(t *testing.T) {
	t.Parallel()
	const router = "- name: envoy.filters.http.router"
	lua := fmt.Sprintf(`- name: lua
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
    default_source_code: {inline_string: %q}
`, holdsTheRest)
	g := module().inPlaceOf(router, lua+router).startBeforeLists(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			time.Sleep(500 * time.Millisecond)
			return
		}
		// The second event comes while the first is being filtered.
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, `data: {"object":"list","data":[`+strings.Repeat(`{"id":"secret"},`, 20_000)+`{"id":"small"}]}`+"\n\n")
		w.(http.Flusher).Flush()
		time.Sleep(10 * time.Millisecond)
		_, _ = io.WriteString(w, "data: "+wholeList+"\n\n")
	}, testkit.File(t, "rbac.yaml", annMayUseSmall()))
	if reply := g.send("GET /models/live", "", "Authorization: Bearer ann-token"); reply.body != strings.Repeat("data: "+annsList+"\n\n", 2) {
		t.Errorf("got %d with %q", reply.status, reply.body)
	}
}
