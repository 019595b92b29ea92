//go:build e2e

package e2e_test

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// startFiler runs SeaweedFS, which keeps small files in the filer itself.
func startFiler(t *testing.T) string {
	address := testkit.FreeAddress()
	port := func(address string) string { _, port, _ := net.SplitHostPort(address); return port }
	args := []string{"server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=" + t.TempDir(), "-volume=false", "-master.telemetry=false",
		"-master.electionTimeout=500ms", "-filer", "-filer.saveToFilerLimit=1024", "-filer.port=" + port(address),
		"-filer.localSocket=" + filepath.Join(testkit.SocketDir(t), "filer")}
	for _, flag := range []string{"-master.port", "-master.port.grpc", "-filer.port.grpc"} {
		args = append(args, flag+"="+port(testkit.FreeAddress()))
	}
	testkit.StartDaemon(t, "weed", args...).WaitUntil("stores a file", func() bool {
		reply, err := (&gateway{address: address}).try("PUT /ready", "yes")
		return err == nil && reply.status == 201
	})
	return address
}

func TestEnvoyKeepsTwoTeamsApartOnAFiler(t *testing.T) {
	t.Parallel()
	policy := testkit.ClusterRole("member", `{apiGroups: [""], resources: [files], verbs: [get, create, delete]}`) +
		testkit.Bind("ann", "member", "red") + testkit.Bind("bob", "member", "blue")
	filer := startFiler(t)
	g := sidecar().start(t, filer, "--strict", "--routes=../../examples/filer/routes.yaml",
		"--policy="+testkit.File(t, "rbac.yaml", policy), "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))

	const form, multipart = "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"
	upload := func(name string) string {
		return "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"" + name + "\"\r\n\r\nuploaded\r\n--b--\r\n"
	}
	for _, step := range []struct {
		caller, request, contentType, body string
		status                             int
		holds                              string
	}{
		{asBob, "PUT /teams/blue/plan", "text/plain", "blue's plan", 201, ""},
		{asAnn, "PUT /teams/red/draft", "text/plain", "red's draft", 201, ""},
		{asAnn, "POST /teams/red/", multipart, upload("photo"), 201, ""},
		{asAnn, "GET /teams/red/photo", "", "", 200, "uploaded"},
		{asAnn, "GET /teams/blue/plan", "", "", 403, ""},

		{asAnn, "POST /teams/red/x?mv.from=/teams/blue/plan", "", "", 403, `in the namespace \"blue\"`},
		{asAnn, "PUT /teams/red/x?mv.from=/teams/blue/plan", "", "", 403, ""},
		{asAnn, "POST /teams/red/x?mv%2Efrom=%2Fteams%2Fblue%2Fplan", "", "", 403, ""},
		{asAnn, "POST /teams/red/x?cp.from=/teams/blue/plan", "", "", 403, ""},
		{asAnn, "POST /teams/red/x?cp.from=/teams/red/draft&mv.from=/teams/blue/plan", "", "", 403, ""},
		{asAnn, "POST /teams/red/x?mv.from=/teams", "", "", 403, "mv.from"},
		{asAnn, "POST /teams/red/x?mv.from=/teams/red/../blue/plan", "", "", 400, "mv.from"},
		{asAnn, "POST /teams/red/x?mv.from=//teams/blue/plan", "", "", 400, "mv.from"},
		{asAnn, "POST /teams/red/x?mv.from=/teams/blue/plan&mv.from=/teams/red/draft", "", "", 400, "mv.from"},
		{asAnn, "POST /teams/blue/x?mv.from=/teams/red/draft", "", "", 403, ""},
		// What "form: ignore" says of the filer: to it, these are uploads into red's folder.
		{asAnn, "PUT /teams/red/form", form, "mv.from=/teams/blue/plan", 201, ""},
		{asAnn, "POST /teams/red/", multipart, upload("../blue/plan"), 201, ""},
		{asBob, "GET /teams/blue/plan", "", "", 200, "blue's plan"},
		{asAnn, "GET /teams/red/x", "", "", 404, ""},

		{asAnn, "POST /teams/red/final?mv.from=/teams/red/draft", "", "", 204, ""},
		{asAnn, "GET /teams/red/final", "", "", 200, "red's draft"},
		{asAnn, "GET /teams/red/draft", "", "", 404, ""},
	} {
		headers := []string{step.caller}
		if step.contentType != "" {
			headers = append(headers, "Content-Type: "+step.contentType)
		}
		if reply := g.send(step.request, step.body, headers...); reply.status != step.status || !strings.Contains(reply.body, step.holds) {
			t.Errorf("%s: got %d %s, want %d with %q", step.request, reply.status, reply.body, step.status, step.holds)
		}
	}

	// Without us, the filer does carry out that move.
	direct := &gateway{t: t, address: filer}
	direct.send("POST /teams/red/x?mv.from=/teams/blue/plan", "")
	if reply := direct.send("GET /teams/red/x", ""); reply.body != "blue's plan" {
		t.Errorf("the filer did not move the file: %+v", reply)
	}
}
