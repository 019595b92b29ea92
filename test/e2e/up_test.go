//go:build e2e

package e2e_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

// eachWayUp runs a test with the module, if this Envoy takes it, and with the server.
func eachWayUp(t *testing.T, test func(t *testing.T, way string)) {
	for _, way := range []string{"--no-module=false", "--no-module=true"} {
		t.Run(way, func(t *testing.T) { test(t, way) })
	}
}

func (g *gateway) expectStatus(status int, request, body string, headers ...string) {
	g.t.Helper()
	if got := g.send(request, body, headers...); got.status != status {
		g.t.Errorf("%s: got %d, want %d: %s", request, got.status, status, got.body)
	}
}

const asJSON = "content-type: application/json"

func TestEnvoyUpProtectsAServiceAndFollowsEdits(t *testing.T) {
	t.Parallel()
	eachWayUp(t, func(t *testing.T, way string) {
		backend, arrived := startEcho(t)
		f := initFolder(t, strings.Replace(backend, "127.0.0.1", "localhost", 1))
		u := startUp(t, f.command(way, "--token-auth-file", testkit.File(t, "tokens.csv", "a-token,writer,1\n")))
		if inside := strings.Contains(u.output.String(), "as a module"); inside != (way == "--no-module=false" && envoy.TakesModule(t)) {
			t.Errorf("it runs the module: %t", inside)
		}

		large, call := strings.Repeat("x", 2<<20), `{"method": "ping"}`
		u.expectStatus(http.StatusUnauthorized, "GET /api/todos/1", "")
		u.expectStatus(http.StatusOK, "GET /api/todos/1", "", f.reader)
		u.expectStatus(http.StatusOK, "DELETE /api/todos/1", "", "authorization: Bearer a-token")
		u.expectStatus(http.StatusForbidden, "DELETE /api/todos/1", "", f.reader)
		u.expectStatus(http.StatusOK, "POST /login?next=/", "a=b", "content-type: application/x-www-form-urlencoded", f.writer)
		u.expectStatus(http.StatusOK, "GET /socket", "", f.writer, "connection: upgrade", "upgrade: websocket")
		if got := arrived.Load(); !strings.Contains(fmt.Sprint(*got), "Upgrade: websocket") {
			t.Errorf("the upgrade arrived as %v", *got)
		}
		u.expectStatus(http.StatusUnauthorized, "GET /"+strings.Fields(f.reader)[2], "")
		u.awaitOutput("403 DELETE /api/todos/1 by reader: none of this caller's roles has the verb delete on /api/todos/1")
		u.awaitOutput("401 GET /kxa_...: it has no key")

		page, err := http.Get(regexp.MustCompile(`console .*(http://\S+)`).FindStringSubmatch(u.output.String())[1])
		testkit.Check(t, err)
		if testkit.Check(t, page.Body.Close()); page.StatusCode != http.StatusOK {
			t.Errorf("the console answers %d", page.StatusCode)
		}

		editFile(t, filepath.Join(f.dir, "routes.yaml"), "\n- name: root",
			"\n- {name: rpc, match: {methods: [POST], path: /rpc}, require: [{nonResourceURL: '/rpc/{body.method}'}]}\n- name: root")
		testkit.Eventually(t, "the new route has its body", func() bool {
			refused, err := u.try("POST /rpc", call, asJSON, f.reader)
			return err == nil && strings.Contains(refused.body, "/rpc/ping")
		})
		chunked := head("POST /rpc", asJSON, f.writer, "transfer-encoding: chunked") + fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(call), call)
		if got, err := u.connect().exchangeText(chunked); err != nil || got.status != http.StatusOK {
			t.Errorf("a chunked body: got %+v, error %v", got, err)
		}
		u.expectStatus(http.StatusOK, "POST /upload", large, asJSON, f.writer)

		moved := testkit.FreeAddress()
		testkit.Write(t, filepath.Join(f.dir, "up.yaml"), "http2: true\nupstream: "+moved)
		u.awaitOutput("nothing answers at " + moved)
		u.expectStatus(http.StatusServiceUnavailable, "GET /", "", f.reader)
		serveOnlyHTTP2(t, moved)
		u.awaitOutput("answers now")
		u.expectStatus(http.StatusOK, "GET /", "", f.reader)

		editFile(t, filepath.Join(f.dir, "policy/rbac.yaml"), "verbs:", "verb:")
		u.awaitOutput("rbac.yaml:8")
		if code := u.stop(syscall.SIGTERM); code != 0 || u.isListening() || regexp.MustCompile(`kxa_\w|a-token`).MatchString(u.output.String()) {
			t.Errorf("it exited with %d, left Envoy running, or printed a key", code)
		}
	})
}

func serveOnlyHTTP2(t *testing.T, address string) {
	server := &httptest.Server{Listener: testkit.Must(net.Listen("tcp", address)), Config: &http.Server{
		Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), Protocols: new(http.Protocols),
	}}
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
}

// childrenOf needs Linux.
func childrenOf(pid int) (children []int) {
	for _, list := range testkit.Must(filepath.Glob("/proc/[0-9]*/stat")) {
		var child, parent int
		var state string
		text, _ := os.ReadFile(list) // It may have ended.
		_, rest, _ := strings.Cut(string(text), ") ")
		if _, err := fmt.Sscan(filepath.Base(filepath.Dir(list))+" "+rest, &child, &state, &parent); err == nil && parent == pid {
			children = append(children, child)
		}
	}
	return children
}

func commandOf(pid int) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // It is empty once the process has ended.
	return string(text)
}

func TestEnvoyUpRunsTwiceAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux ends the children of a killed process")
	}
	eachWayUp(t, func(t *testing.T, way string) {
		backend, _ := startEcho(t)
		f := initFolder(t, backend)
		killed, bereft := startUp(t, f.command(way)), startUp(t, f.command(way))
		killed.expectStatus(http.StatusOK, "GET /", "", f.reader)
		bereft.expectStatus(http.StatusOK, "GET /", "", f.reader)
		if printed, err := f.command(way, "--listen="+killed.address).CombinedOutput(); err == nil || !strings.Contains(string(printed), "already in use") {
			t.Errorf("on a port that is taken: %v: %s", err, printed)
		}

		children := append(childrenOf(killed.cmd.Process.Pid), childrenOf(bereft.cmd.Process.Pid)...)
		for _, child := range childrenOf(bereft.cmd.Process.Pid) {
			if strings.Contains(commandOf(child), "--config-path") {
				testkit.Check(t, syscall.Kill(child, syscall.SIGKILL))
			}
		}
		bereft.awaitOutput("has ended (signal: killed)")
		if <-bereft.exited; bereft.cmd.ProcessState.ExitCode() != 2 {
			t.Errorf("without its Envoy, up %s", bereft.cmd.ProcessState)
		}
		killed.stop(syscall.SIGKILL)
		for _, child := range children {
			testkit.Eventually(t, "each child has ended", func() bool { return commandOf(child) == "" })
		}
	})
}

func TestEnvoyHoldsOnlyTheBodiesThatRoutesRead(t *testing.T) {
	t.Parallel()
	const routeMap = "../../envoy/testdata/bodies.yaml"
	for shape, listener := range map[string]string{"sidecar": "--grpc-addr=", "http-service": "--http-addr="} {
		t.Run(shape, func(t *testing.T) {
			backend, _ := startEcho(t)
			g, socket := &gateway{t: t, address: testkit.FreeAddress()}, "unix:"+testkit.SocketDir(t)+"/authz"
			g.authz = testkit.Start(t, listener+socket, "--routes", routeMap, "--token-auth-file", testkit.File(t, "tokens.csv", tokens))
			text, _, _ := testkit.Run(t, "envoy-config", "--shape", shape, "--listen", g.address, "--upstream", backend, "--server", socket, "--routes", routeMap)
			g.proxy = envoy.Start(t, envoy.Bootstrap(text).Replace(t, "timeout: 0.5s", "timeout: 20s", "connect_timeout: 0.25s", "connect_timeout: 20s"))
			g.waitUntilItAsks()

			const root = "authorization: Bearer root-token"
			small, large := `{"method": "call", "name": "a"}`, `{"name": "`+strings.Repeat("x", 2<<20)+`"}`
			for _, request := range []string{
				"POST /rpc", "POST /%72p%63/?watch=1", "POST //x/../rpc", "POST /a.b+(c)/caf%c3%A9", "POST /%61%2eb%2B%28c)/caf%C3%A9", "POST /things/7:purge",
				"POST /search?tenant=a", "PATCH /v2/a/b/tags", "POST /v2/a/tags?_method=PUT", "PUT /data/y?tenant=a",
			} {
				g.expectStatus(http.StatusOK, request, small, asJSON, root)
			}
			g.expectStatus(http.StatusOK, "POST /v2/a/tags", small, asJSON, root, "x-http-method-override: PUT")
			g.expectStatus(http.StatusOK, "POST /search?tenant=a", "tenant=b", root)
			for _, request := range []string{"PUT /rpc", "POST /other", "PUT /data/upload/x", "POST /ignored?tenant=a", "PUT /settings"} {
				g.expectStatus(http.StatusOK, request, large, asJSON, root)
			}
		})
	}
}
