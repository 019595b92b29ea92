//go:build e2e

package e2e_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const filterRoutes = `apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- name: models
  match: {methods: [GET], path: "/models/{case}"}
  require: [{verb: list, resource: models}]
  filter: {items: data, keep: [{verb: use, resource: models, name: "{item.id}"}], pass: [object]}
`

const (
	wholeList = `{"object":"list","total":"secret","data":[{"id":"small"},{"id":"secret"}]}`
	annsList  = `{"data":[{"id":"small"}],"object":"list"}`
)

func annMayUseSmall() string {
	return testkit.ClusterRole("small", `{apiGroups: [""], resources: [models], verbs: [use], resourceNames: [small]}`) + testkit.Bind("ann", "small", "") +
		testkit.ClusterRole("lister", `{apiGroups: [""], resources: [models], verbs: [list]}`) + testkit.Bind("bob", "lister", "")
}

func (s shipped) startBeforeLists(t *testing.T, backend http.HandlerFunc, policyFile string) *gateway {
	server := httptest.NewUnstartedServer(backend)
	server.Config.Protocols = protocols(2)
	server.Start()
	t.Cleanup(server.Close)
	return s.below("connect_timeout: 1s", http2Options).start(t, server.Listener.Addr().String(),
		"--routes="+testkit.File(t, "routes.yaml", filterRoutes), "--policy="+policyFile, "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))
}

func serveListCases(w http.ResponseWriter, r *http.Request) {
	body, header := wholeList, w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("ETag", `"secret"`)
	switch strings.TrimPrefix(r.URL.Path, "/models/") {
	case "asked":
		body = strings.Replace(body, `"list"`, fmt.Sprintf("%q", r.Header.Get("Accept-Encoding")+r.Header.Get("Range")+r.Header.Get("If-None-Match")), 1)
	case "trickle":
		for i := range len(body) - 1 {
			_, _ = io.WriteString(w, body[i:i+1])
			w.(http.Flusher).Flush()
		}
		body = "}"
	case "trailers":
		header.Set("Trailer", "Total")
		defer header.Set("Total", "secret")
	case "large":
		body = `{"object":"list","data":[` + strings.Repeat(`{"id":"secret","text":"`+strings.Repeat("x", 1000)+`"},`, 3000) + `{"id":"small"}]}`
	case "endless":
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, strings.Repeat(" ", 1<<20))
		}
	case "compressed":
		header.Set("Content-Encoding", "gzip")
	case "page":
		header.Set("Content-Type", "text/html")
	case "cut":
		body = body[:len(body)-1]
	case "twice":
		body = `{"data":[],"Data":[{"id":"secret"}]}`
	case "empty":
		body = ""
	case "failing":
		w.WriteHeader(http.StatusInternalServerError)
	case "moved":
		header.Set("Location", "/secret")
		w.WriteHeader(http.StatusFound)
	}
	_, _ = io.WriteString(w, body)
}

func TestEnvoyModuleFiltersAList(t *testing.T) {
	t.Parallel()
	policy := testkit.File(t, "rbac.yaml", annMayUseSmall())
	direct := `- match: {path: /models/direct}
  direct_response: {status: 200, body: {inline_string: '` + wholeList + `'}}
  response_headers_to_add: [{header: {key: content-type, value: application/json}, append_action: OVERWRITE_IF_EXISTS_OR_ADD}]`
	g := module().inPlaceOf("routes:", "routes:\n"+direct).startBeforeLists(t, serveListCases, policy)
	const ann = "Authorization: Bearer ann-token"
	for _, c := range []struct {
		name   string
		status int
		body   string
	}{
		{"plain", 200, annsList}, {"trickle", 200, annsList}, {"trailers", 200, annsList}, {"large", 200, annsList}, {"direct", 200, annsList},
		{"asked", 200, strings.Replace(annsList, "list", "identity", 1)}, {"failing", 500, ""}, {"moved", 302, ""},
		{"endless", 502, "is larger than"}, {"compressed", 502, "is compressed"}, {"page", 502, "is neither JSON"},
		{"cut", 502, "is not one JSON"}, {"twice", 502, "is repeated"}, {"empty", 502, "is not one JSON"},
	} {
		reply := g.send("GET /models/"+c.name, "", ann, "Accept-Encoding: gzip", "Range: bytes=0-9", `If-None-Match: "secret"`)
		if reply.status != c.status || strings.Contains(fmt.Sprint(reply), "secret") {
			t.Errorf("%s: got %.300v", c.name, reply)
		} else if c.status != 502 && (reply.body != c.body || reply.header.Get("Cache-Control") != "no-store") {
			t.Errorf("%s: got %.300v", c.name, reply)
		} else if c.status == 502 {
			line := g.logged(reply)
			if admitted := g.authz.Logged(testkit.Answer{ID: line.EndsStream}); line.User != "ann" || !strings.Contains(line.Reason, c.body) || !admitted.Filtered {
				t.Errorf("%s: the log has %+v after %+v", c.name, line, admitted)
			}
		}
	}
	if reply := g.send("GET /models/plain", "", "Authorization: Bearer bob-token"); reply.body != wholeList {
		t.Errorf("a caller with list got %v", reply)
	}
	for _, other := range [][]string{{ann, "Upgrade: websocket", "Connection: upgrade"}, {ann, "X-HTTP-Method-Override: DELETE"}, {}} {
		if reply := g.send("GET /models/plain", "", other...); reply.decisionID() == "" {
			t.Errorf("with %q: got %v", other, reply)
		}
	}
	if reply := sidecar().startBeforeLists(t, serveListCases, policy).send("GET /models/plain", "", ann); reply.status != http.StatusForbidden {
		t.Errorf("over gRPC: got %v", reply)
	}
}

func TestEnvoyModuleFiltersEachEventOfAStream(t *testing.T) {
	t.Parallel()
	texts, policy := make(chan string), testkit.File(t, "rbac.yaml", annMayUseSmall())
	g := module().startBeforeLists(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for text := ": secret\n\n"; r.Context().Err() == nil; {
			_, _ = io.WriteString(w, text)
			w.(http.Flusher).Flush()
			select {
			case text = <-texts:
			case <-r.Context().Done():
			}
		}
	}, policy)
	events := openEvents(t, g, "/models/live", nil)
	want := func(event string) {
		t.Helper()
		if got, err := nextEvent(events); got != event {
			t.Fatalf("got %q and %v, want %q", got, err, event)
		}
	}
	want(":\n")
	// The backend falls silent after each burst, and no event may wait for the next.
	for burst := range 30 {
		for range 3 {
			texts <- strings.Repeat("id: secret\r\nevent: models\r\ndata: "+wholeList+"\r\n\r\n", burst)
		}
		for range 3 * burst {
			want("event: models\ndata: " + annsList + "\n")
		}
	}
	testkit.Write(t, policy, strings.Replace(annMayUseSmall(), "resourceNames: [small]", "resourceNames: [other]", 1))
	testkit.Eventually(t, "the list is empty", func() bool {
		texts <- "data: " + wholeList + "\n\n"
		return strings.Contains(testkit.Must(nextEvent(events)), `"data":[]`)
	})
	texts <- "data: secret\n\n"
	if got, err := nextEvent(events); got != "" || err == nil {
		t.Errorf("an event that is no list gave %q and %v", got, err)
	}
}

func openEvents(t *testing.T, g *gateway, path string, header http.Header) *bufio.Reader {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	t.Cleanup(cancel)
	request := testkit.Must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+g.address+path, nil))
	if header != nil {
		request.Header = header
	}
	if request.Header.Set("Accept", "text/event-stream"); request.Header.Get("Authorization") == "" {
		request.Header.Set("Authorization", "Bearer ann-token")
	}
	response := testkit.Must(http.DefaultClient.Do(request)) //nolint:bodyclose // The cleanup does.
	t.Cleanup(func() { _ = response.Body.Close() })
	return bufio.NewReader(response.Body)
}

func nextEvent(events *bufio.Reader) (event string, _ error) {
	for {
		line, err := events.ReadString('\n')
		if err != nil || line == "\n" {
			return event, err
		}
		event += line
	}
}

func annMayOnlySearch() string {
	return strings.Replace(annMaySearch(), "verbs: [connect, list]", "verbs: [connect]", 1) +
		testkit.ClusterRole("lister", `{apiGroups: [mcp], resources: [servers, tools], verbs: [connect, list]}`) + testkit.Bind("bob", "lister", "")
}

func TestEnvoyModuleShowsAnMCPClientOnlyItsTools(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "issues", Version: "1"}, &mcp.ServerOptions{PageSize: 1})
	for _, name := range []string{"comment", "search", "wipe"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, map[string]string) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{}, nil, nil
		})
	}
	for revision, options := range map[string]mcp.StreamableHTTPOptions{
		"2025-06-18": {JSONResponse: true}, "2025-11-25": {EventStore: mcp.NewMemoryEventStore(nil)}, "2026-07-28": {Stateless: true},
	} {
		backend := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options))
		t.Cleanup(backend.Close)
		session := connectAsAnn(t, moduleForMCP().startBeforeMCP(t, backend.Listener.Addr().String(), annMayOnlySearch()), revision)
		var names []string
		for tool, err := range session.Tools(t.Context(), nil) {
			testkit.Check(t, err)
			names = append(names, tool.Name)
		}
		if !slices.Equal(names, []string{"search"}) {
			t.Errorf("%s: the pages have %q", revision, names)
		}
	}
}

func TestEnvoyModuleLetsNoMCPListComeByAnotherWay(t *testing.T) {
	t.Parallel()
	const list, result = `{"jsonrpc":"2.0","id":7,"result":{"tools":[{"name":"search"},{"name":"secret"}]}}`, `{"jsonrpc":"2.0","id":8,"result":{"content":[]}}`
	calls := make(chan string, 1)
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		if r.Method == http.MethodPost {
			calls <- string(testkit.Must(io.ReadAll(r.Body)))
		}
		_, _ = io.WriteString(w, `data: {"jsonrpc":"2.0","method":"notifications/message"}`+"\n\nid: 1\ndata: "+list+"\n\n")
		if r.Method == http.MethodGet {
			_, _ = io.WriteString(w, "id: 2\ndata: "+result+"\n\n")
		}
	}))
	t.Cleanup(backend.Close)
	g := moduleForMCP().startBeforeMCP(t, backend.Listener.Addr().String(), annMayOnlySearch())

	// A body that is parsed on a worker, and one that is not.
	for _, padding := range []int{0, 100_000} {
		params := `"params":{"cursor":"` + strings.Repeat("x", padding) + `"}`
		reply := g.send("POST /mcp", `{"jsonrpc":"2.0","id":7,"method":"tools/list",`+params+`}`, "Authorization: Bearer ann-token", "Content-Type: application/json")
		if want := `data: {"id":7,"jsonrpc":"2.0","result":{"tools":[{"name":"search"}]}}` + "\n\n"; reply.body != want {
			t.Fatalf("got %v", reply)
		}
		if call := <-calls; strings.Contains(call, `"id":7`) || !strings.HasSuffix(call, params+"}") {
			t.Errorf("the server got %.200s", call)
		}
	}
	for token, seesList := range map[string]bool{"ann-token": false, "bob-token": true} {
		events := openEvents(t, g, "/mcp", http.Header{"Last-Event-Id": {"0"}, "Authorization": {"Bearer " + token}})
		got := string(testkit.Must(io.ReadAll(events)))
		if strings.Contains(got, "secret") != seesList || strings.Contains(got, `"id":7,"error"`) == seesList || !strings.HasSuffix(got, "id: 2\ndata: "+result+"\n\n") {
			t.Errorf("%s resumes to %s", token, got)
		}
	}
}
