//go:build e2e

package e2e_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

func TestEnvoyComposeStackPassesItsWalkthrough(t *testing.T) {
	envoy.NeedModule(t)
	const dir = "../../examples/compose"
	examples, work := t.TempDir(), t.TempDir()
	testkit.Check(t, os.CopyFS(examples, os.DirFS("../../examples")))
	stack := composeUp(t, dir, "DEMO_DIR="+examples, "DEMO_PORT=18080", "DEMO_TLS_PORT=18443", "DEMO_MODULE_PORT=18081")

	// The script gives an order on descriptor 3, and waits for a line that says it is done.
	script := exec.CommandContext(t.Context(), "bash", "-c", `
		stop_service() { echo "stop $1" >&3; read -r; }
		service_log() { echo "log $1" >&3; read -r; cat "$work/$1.log"; }
		source ./assertions.sh`)
	script.Dir, script.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "work=" + work, "DEMO_DIR=" + examples,
		"DEMO_PORT=" + strings.TrimPrefix(stack.published["18080"], "127.0.0.1:"),
		"DEMO_TLS_PORT=" + strings.TrimPrefix(stack.published["18443"], "127.0.0.1:"),
		"DEMO_MODULE_PORT=" + strings.TrimPrefix(stack.published["18081"], "127.0.0.1:"),
		"DEMO_CERTIFICATE=" + stack.process(t, "edge").localPaths("/etc/envoy/tls/tls.crt"),
	}
	orders, scriptsEnd, err := os.Pipe()
	testkit.Check(t, err)
	defer orders.Close() //nolint:errcheck // It is only read.
	var output testkit.Output
	script.Stdout, script.Stderr, script.ExtraFiles = &output, &output, []*os.File{scriptsEnd}
	done := testkit.Must(script.StdinPipe())
	testkit.Check(t, script.Start())
	testkit.Check(t, scriptsEnd.Close())
	for lines := bufio.NewScanner(orders); lines.Scan(); {
		if order, name, _ := strings.Cut(lines.Text(), " "); order == "stop" {
			stack.running[name].stop()
		} else {
			testkit.Write(t, filepath.Join(work, name+".log"), stack.running[name].output.String())
		}
		testkit.Must(fmt.Fprintln(done))
	}
	if err := script.Wait(); err != nil || !strings.HasSuffix(output.String(), "Every answer was as expected.\n") {
		t.Errorf("assertions.sh did not reach its end: %v", err)
	}
	t.Log(output.String())
}

// exampleRow is a request to a shipped example. It passes as user, or is refused if that is empty.
type exampleRow struct {
	token, request string
	status         int
	user, groups   string
}

// sendExampleRows sends each row with a forged identity, to an Envoy before startWhoami.
func sendExampleRows(t *testing.T, address string, rows []exampleRow) {
	t.Helper()
	g := &gateway{t: t, address: address}
	testkit.Eventually(t, "Envoy asks us", func() bool {
		reply, err := g.try("GET /;", "")
		return err == nil && reply.decisionID() != ""
	})
	for i, row := range rows {
		headers := []string{"X-Remote-User: admin", "X-Remote-Group: system:masters", "X-Remote-Extra-Scopes: all"}
		if row.token != "" {
			headers = append(headers, testkit.Bearer(row.token))
		}
		reply := g.send(row.request, "", headers...)
		lines := strings.Split(reply.body, "\r\n")
		arrived := lines[0] == row.request+" HTTP/1.1"
		identity := slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "X-Remote-") })
		switch {
		case reply.status != row.status:
			t.Errorf("row %d, %s: got %+v, want %d", i, row.request, reply, row.status)
		case row.user == "" && (arrived || reply.decisionID() == ""):
			t.Errorf("row %d, %s: the refusal is not ours: %+v", i, row.request, reply)
		case row.user != "" && (!arrived || !slices.Equal(identity, []string{"X-Remote-Group: " + row.groups, "X-Remote-User: " + row.user})):
			t.Errorf("row %d, %s: want %s in %s, but the backend saw:\n%s", i, row.request, row.user, row.groups, reply.body)
		}
	}
}

func TestEnvoyRunsWhatInitWrites(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "authz")
	printedBy(t, testkit.Command(t, "init", dir))
	tokenOf := map[string]string{}
	for line := range strings.Lines(string(testkit.Must(os.ReadFile(filepath.Join(dir, "tokens.csv"))))) {
		fields := strings.Split(line, ",")
		tokenOf[fields[1]] = fields[0]
	}
	reader, writer, notes := tokenOf["reader"], tokenOf["writer"], " /v1/teams/blue/notes"
	// 8080 is the port in the starter's README.
	sendExampleRows(t, composeUp(t, dir).published["8080"], []exampleRow{
		{reader, "GET" + notes + "/1", http.StatusOK, "reader", "readers,system:authenticated"},
		{writer, "DELETE" + notes + "/1", http.StatusOK, "writer", "writers,system:authenticated"},
		{token: reader, request: "DELETE" + notes + "/1", status: http.StatusForbidden},
		{token: reader, request: "GET /v1/teams/red/notes/1", status: http.StatusForbidden},
		{token: writer, request: "DELETE" + notes + "/charter", status: http.StatusForbidden},
		{token: writer, request: "GET /unlisted", status: http.StatusForbidden},
		{request: "GET" + notes + "/1", status: http.StatusUnauthorized},
		{token: "unknown", request: "GET" + notes + "/1", status: http.StatusUnauthorized},
	})
}

func TestEnvoyRunsTheKubernetesSidecar(t *testing.T) {
	example := renderExample(t, "sidecar")
	server := example.serve(t)
	app, _ := example.container(t, "app")
	listen := strings.TrimPrefix(app.Args[0], "-listen=")
	if !strings.HasPrefix(listen, "127.0.0.1:") || len(app.Ports) > 0 {
		t.Errorf("the application can be reached around Envoy: %v", app.Args)
	}
	proxy, process := example.container(t, "envoy")
	_, ports := process.runEnvoy(t, map[string]string{listen: startWhoami(t)})
	address, open := ports[portNumber(proxy, example.service.Ports[0].TargetPort)]
	if !open || address != ports[portNumber(proxy, proxy.ReadinessProbe.TCPSocket.Port)] {
		t.Fatalf("the Service or the probe misses Envoy, which listens on %v", ports)
	}

	const pods = "GET /api/v1/namespaces/dev/pods"
	sendExampleRows(t, address, []exampleRow{
		{"dana-token", pods, http.StatusOK, "dana", "developers,system:authenticated"},
		{token: "dana-token", request: "GET /api/v1/namespaces/prod/pods", status: http.StatusForbidden},
		{request: pods, status: http.StatusForbidden},
		{token: "unknown", request: pods, status: http.StatusUnauthorized},
	})
	server.Stop()
	if reply := (&gateway{t: t, address: address}).send(pods, "", testkit.Bearer("dana-token")); reply.status != http.StatusServiceUnavailable {
		t.Errorf("with the server stopped: got %+v, want 503", reply)
	}
}
