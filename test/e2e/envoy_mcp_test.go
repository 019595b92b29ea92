//go:build e2e

package e2e_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// toolServer is the official SDK's server, with three tools that note their calls.
type toolServer struct {
	address string
	mu      sync.Mutex
	called  []string
}

func startToolServer(t *testing.T, stateless bool) *toolServer {
	s, server := new(toolServer), mcp.NewServer(&mcp.Implementation{Name: "issues", Version: "1"}, nil)
	for _, name := range []string{"search", "comment", "delete"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, map[string]string) (*mcp.CallToolResult, any, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.called = append(s.called, name)
			return &mcp.CallToolResult{}, nil, nil
		})
	}
	backend := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: stateless}))
	t.Cleanup(backend.Close)
	s.address = backend.Listener.Addr().String()
	return s
}

func (s *toolServer) wantCalled(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.called, want) {
		t.Errorf("the server ran the tools %q, want %q", s.called, want)
	}
}

type withToken string

func (token withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func connectAsAnn(t *testing.T, g *gateway, revision string) *mcp.ClientSession {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: "http://" + g.address + "/mcp", HTTPClient: &http.Client{Transport: withToken("ann-token")}},
		&mcp.ClientSessionOptions{ProtocolVersion: revision})
	testkit.Check(t, err)
	t.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("client and server agreed on revision %s, want %s", got, revision)
	}
	return session
}

func callTool(t *testing.T, session *mcp.ClientSession, name string) error {
	_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: map[string]string{"text": "Größe!"}})
	return err
}

func forMCP() shipped { return shipped{file: "mcp.yaml"} }

// moduleForMCP leaves it to each test to give the flags, as it does to a server.
func moduleForMCP() shipped {
	return shipped{file: "mcp-module.yaml"}.with("- --routes=preset:mcp", "", "- "+metadataFlag, "")
}

const (
	mcpSite      = "https://mcp.example.com"
	metadataPath = "/.well-known/oauth-protected-resource/mcp"
	metadataFlag = "--resource-metadata-url=" + mcpSite + metadataPath
)

func startMCPGateway(t *testing.T, backend, policy string, args ...string) *gateway {
	return forMCP().startBeforeMCP(t, backend, policy, args...)
}

func (s shipped) startBeforeMCP(t *testing.T, backend, policy string, args ...string) *gateway {
	return s.start(t, backend, append(args, "--routes=preset:mcp", "--whole-bodies",
		"--policy="+testkit.File(t, "rbac.yaml", policy), "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))...)
}

func annMaySearch() string {
	return testkit.ClusterRole("agent", `{apiGroups: [mcp], resources: [servers, tools], verbs: [connect, list]},
  {apiGroups: [mcp], resources: [tools], verbs: [call], resourceNames: [search]}`) + testkit.Bind("ann", "agent", "")
}

func TestEnvoyLetsAnMCPClientCallOnlyItsTools(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		for _, revision := range []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"} {
			t.Run(revision, func(t *testing.T) {
				server := startToolServer(t, revision >= "2026")
				session := connectAsAnn(t, s.startBeforeMCP(t, server.address, annMaySearch()), revision)
				if listed := testkit.Must(session.ListTools(t.Context(), nil)); len(listed.Tools) != 3 {
					t.Errorf("the list has %d tools, but the docs say that it is not filtered", len(listed.Tools))
				}
				testkit.Check(t, callTool(t, session, "search"))
				if err := callTool(t, session, "delete"); err == nil || !strings.Contains(err.Error(), `"delete" is forbidden`) {
					t.Errorf("calling delete: %v", err)
				}
				testkit.Check(t, callTool(t, session, "search"))
				server.wantCalled(t, "search", "search")
			})
		}
	}, forMCP(), moduleForMCP())
}

func TestEnvoyPassesNoMCPMessageThatCouldBeReadAsAnother(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		server := startToolServer(t, true)
		g := s.startBeforeMCP(t, server.address, annMaySearch())
		message := func(params string) string {
			return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + "}"
		}
		search, headers := message(`{"name":"search"}`), []string{asAnn, "Content-Type: application/json", "Accept: application/json, text/event-stream"}
		inProject := message(`{"name":"search","arguments":{"project_id":"a"}}`)
		for name, row := range map[string]struct {
			body   string
			header []string
			status int
		}{
			"a plain call":            {search, nil, 200},
			"no id":                   {`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"delete"}}`, nil, 403},
			"an unknown method":       {`{"jsonrpc":"2.0","method":"tools/run"}`, nil, 403},
			"a repeated name":         {message(`{"name":"search","name":"delete"}`), nil, 400},
			"a name in capitals":      {message(`{"name":"search","NAME":"delete"}`), nil, 400},
			"a batch":                 {"[" + message(`{"name":"delete"}`) + "]", nil, 400},
			"two messages":            {search + message(`{"name":"delete"}`), nil, 400},
			"a byte that is no UTF-8": {message(`{"name":"search","x":"` + "\xff" + `"}`), nil, 400},
			"a header that disagrees": {search, []string{"Mcp-Name: delete"}, 400},
			"a mirrored argument":     {inProject, []string{"Mcp-Param-project_id: a"}, 200},
			"another project":         {inProject, []string{"Mcp-Param-project_id: b"}, 400},
			"a forged user":           {search, []string{"X_Remote_User: root"}, 400},
			"a forged address":        {search, []string{"X_Forwarded_For: 192.0.2.1"}, 400},
		} {
			if reply := g.send("POST /mcp", row.body, slices.Concat(headers, row.header)...); reply.status != row.status || row.status != 200 && reply.decisionID() == "" {
				t.Errorf("%s: got %+v, want %d from us", name, reply, row.status)
			}
		}
		large := message(`{"name":"search","arguments":{"text":"` + strings.Repeat("x", 4<<20-200) + `"}}`)
		if reply := g.send("POST /mcp", large, headers...); reply.status != 200 {
			t.Errorf("a message just under the limit: %d %s", reply.status, reply.body)
		}
		server.wantCalled(t, "search", "search", "search")
	}, forMCP(), moduleForMCP())
}

func TestEnvoyLeadsAnMCPClientFromA401ToTheMetadata(t *testing.T) {
	t.Parallel()
	eachBootstrap(t, func(t *testing.T, s shipped) {
		g := s.startBeforeMCP(t, startToolServer(t, true).address, annMaySearch(), metadataFlag)
		for _, c := range []struct{ body, header, wantError string }{
			{`{"jsonrpc":"2.0","id":1,"method":"server/discover"}`, "Accept: */*", ""},
			{"{}", "Accept: */*", ""},
			{"", "Content-Length: 0", ""},
			{"{}", testkit.Bearer("expired"), "invalid_token"},
		} {
			reply := g.send("POST /mcp", c.body, "Content-Type: application/json", c.header)
			challenges, err := oauthex.ParseWWWAuthenticate(reply.header.Values("WWW-Authenticate"))
			if reply.status != 401 || err != nil || len(challenges) != 1 || challenges[0].Params["error"] != c.wantError {
				t.Fatalf("%+v: got %+v, error %v", c, reply, err)
			}
			// This Envoy stands at the site's address.
			url := "http://" + g.address + strings.TrimPrefix(challenges[0].Params["resource_metadata"], mcpSite)
			metadata, err := oauthex.GetProtectedResourceMetadata(t.Context(), url, mcpSite+"/mcp", http.DefaultClient)
			if err != nil || !slices.Equal(metadata.AuthorizationServers, []string{"https://issuer.example.com"}) {
				t.Errorf("got %+v, error %v", metadata, err)
			}
		}
	}, forMCP(), moduleForMCP())
}

const fromPage = "Origin: https://app.example.com"

func TestEnvoyLetsOnlyTheListedPageCallAnMCPServer(t *testing.T) {
	t.Parallel()
	const (
		elsewhere = "Origin: https://app.example.com.other.example"
		asksPost  = "Access-Control-Request-Method: POST"
		asked     = "authorization,content-type,mcp-param-project_id"
		search    = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search"}}`
	)
	eachBootstrap(t, func(t *testing.T, s shipped) {
		server := startToolServer(t, true)
		g := s.startBeforeMCP(t, server.address, annMaySearch())
		for _, c := range []struct {
			request, body string
			headers       []string
			status        int
			// origin may read the answer, whose Access-Control-<header> holds value.
			origin, header, value string
		}{
			{"OPTIONS /mcp", "", []string{fromPage, asksPost, "Access-Control-Request-Headers: " + asked}, 200, "https://app.example.com", "Allow-Headers", asked},
			{"POST /mcp", search, []string{fromPage}, 401, "https://app.example.com", "Expose-Headers", "www-authenticate"},
			{"POST /mcp", search, []string{fromPage, asAnn}, 200, "https://app.example.com", "Expose-Headers", "mcp-session-id"},
			{"OPTIONS " + metadataPath, "", []string{elsewhere, "Access-Control-Request-Method: GET"}, 200, "*", "Allow-Headers", "*"},
			{"GET " + metadataPath, "", []string{elsewhere}, 200, "*", "", ""},
			{"OPTIONS /mcp", "", []string{elsewhere, asksPost}, 403, "", "", ""},
			{"POST /mcp", search, []string{elsewhere, asAnn}, 403, "", "", ""},
			{"POST /mcp", search, []string{fromPage, elsewhere, asAnn}, 403, "", "", ""},
		} {
			reply := g.send(c.request, c.body, append(c.headers, "Content-Type: application/json", "Accept: application/json, text/event-stream")...)
			if reply.status != c.status || reply.header.Get("Access-Control-Allow-Origin") != c.origin ||
				!strings.Contains(reply.header.Get("Access-Control-"+c.header), c.value) {
				t.Errorf("%s with %q: got %+v", c.request, c.headers, reply)
			}
		}
		server.wantCalled(t, "search")
	}, forMCP(), moduleForMCP())
}

func TestEnvoyInDryRunYieldsARoleForTheMCPToolsThatWereUsed(t *testing.T) {
	t.Parallel()
	const revision = "2025-11-25"
	recording := startMCPGateway(t, startToolServer(t, false).address, testkit.ClusterRole("unused", `{apiGroups: [mcp], resources: [tools], verbs: [list]}`), "--dry-run")
	session := connectAsAnn(t, recording, revision)
	testkit.Check(t, callTool(t, session, "search"))
	testkit.Check(t, callTool(t, session, "comment"))
	testkit.Check(t, session.Close())
	recording.authz.Stop()
	suggested, stderr, code := testkit.Run(t, "suggest", testkit.File(t, "decisions.jsonl", recording.authz.Stdout.String()))
	if code != 0 {
		t.Fatal(stderr)
	}

	server := startToolServer(t, false)
	session = connectAsAnn(t, startMCPGateway(t, server.address, suggested), revision)
	testkit.Check(t, callTool(t, session, "search"))
	testkit.Check(t, callTool(t, session, "comment"))
	if err := callTool(t, session, "delete"); err == nil {
		t.Errorf("the suggested role allows a tool that was never used:\n%s", suggested)
	}
	server.wantCalled(t, "search", "comment")
}
