//go:build e2e

package e2e_test

import (
	"encoding/json"
	"flag"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gorilla/handlers"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

var otherServer = flag.String("server", "", "a build of kube-extauthz to put before the backends, in place of this one")

// frontEnd is a way to put us before a backend.
type frontEnd struct {
	name        string
	sendsBodies bool
	start       startProxy
}

func frontEnds() []frontEnd {
	return []frontEnd{
		{"sidecar", false, throughEnvoy(sidecar())},
		{"mcp", true, throughEnvoy(forMCP(), "--whole-bodies")},
		{"http-service", false, throughEnvoy(httpService())},
		{"http-service-with-bodies", true, throughEnvoy(httpService().inFilter(sendingBodies))},
		{"module", false, module().start},
		{"module-with-method-in-body", true, module().inModule("methodInBody: true").start},
	}
}

func throughEnvoy(s shipped, flags ...string) startProxy {
	return func(t *testing.T, backend string, serveArgs ...string) *gateway {
		if serveArgs = append(serveArgs, flags...); *otherServer == "" {
			return s.start(t, backend, serveArgs...)
		}
		dir := testkit.SocketDir(t)
		listeners := []string{"serve", "--admin-addr=unix:" + dir + "/admin", "--grpc-addr=unix:" + dir + "/grpc.sock", "--http-addr=unix:" + dir + "/http.sock"}
		testkit.StartDaemon(t, *otherServer, append(listeners, serveArgs...)...)
		g := s.run(t, backend, dir)
		g.waitUntilItAsks()
		return g
	}
}

// reading is what an echo server made of a request. Each of the last three is a tree of parameters, as its framework parsed them.
type reading struct {
	Handler, Method, ID, Tenant string
	Query, Body, Merged         json.RawMessage
}

// echoServer answers /orders/export, /orders/{id} and /do/{id} with its reading. start returns its address.
type echoServer struct {
	name  string
	start func(t *testing.T) string
}

func echoServers() []echoServer {
	return []echoServer{
		{"express4", program("node SOURCES/express.js express4 HOST PORT")},
		{"express5", program("node SOURCES/express.js express5 HOST PORT")},
		{"fastapi", program("python -m uvicorn fastapi_echo:app --host HOST --port PORT --log-level critical")},
		{"django", program("python -m gunicorn django_echo --bind HOST:PORT --log-level critical")},
		{"go", startGoEcho},
		{"rack", program("ruby SOURCES/rack_echo.rb HOST PORT")},
		{"php", program("php -q -d display_errors=0 -d error_reporting=1 -d opcache.enable_cli=1 -d include_path=LIBRARIES/php -S HOST:PORT SOURCES/laravel.php")},
	}
}

// withLibraries returns the arguments of "env" for a command of the backends directory.
func withLibraries(t *testing.T, command string, pairs ...string) []string {
	t.Helper()
	libraries := os.Getenv("BACKEND_LIBRARIES")
	if libraries == "" {
		t.Fatal(`BACKEND_LIBRARIES is not set; "make e2e-backends" installs them`)
	}
	fill := strings.NewReplacer(append(pairs, "SOURCES", testkit.Must(filepath.Abs("backends")), "LIBRARIES", libraries)...)
	words := strings.Fields("NODE_PATH=LIBRARIES/node_modules RUBYLIB=LIBRARIES/ruby PYTHONPATH=LIBRARIES/python:SOURCES PYTHONDONTWRITEBYTECODE=1 " + command)
	for i := range words {
		words[i] = fill.Replace(words[i])
	}
	return words
}

func program(command string) func(*testing.T) string {
	return func(t *testing.T) string {
		address := testkit.FreeAddress()
		host, port, _ := net.SplitHostPort(address)
		testkit.StartDaemon(t, "env", withLibraries(t, command, "HOST", host, "PORT", port)...).WaitUntil("answers", func() bool {
			reply, err := (&gateway{address: address}).try("GET /orders/7", "")
			return err == nil && reply.status == http.StatusOK
		})
		return address
	}
}

func startGoEcho(t *testing.T) string {
	asJSON := func(values map[string][]string) json.RawMessage { return testkit.Must(json.Marshal(values)) }
	mux := http.NewServeMux()
	for pattern, handler := range map[string]string{"/orders/export": "export", "/orders/{id}": "order", "/do/{id}": "do"} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			_ = r.ParseMultipartForm(1 << 20) // As FormValue does, it goes on with what it could read.
			got := reading{handler, r.Method, r.PathValue("id"), r.Header.Get("X-Tenant"), asJSON(r.URL.Query()), asJSON(r.PostForm), asJSON(r.Form)}
			// A Go handler decodes into a struct, whatever the type, and merges nothing.
			var body struct {
				Namespace string `json:"namespace,omitempty"`
				Params    struct {
					Name string `json:"name,omitempty"`
				} `json:"params,omitzero"`
			}
			if json.NewDecoder(r.Body).Decode(&body) == nil {
				got.Body = testkit.Must(json.Marshal(body))
			}
			_ = json.NewEncoder(w).Encode(got)
		})
	}
	server := httptest.NewServer(handlers.HTTPMethodOverrideHandler(mux))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
