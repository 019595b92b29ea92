//go:build e2e

package e2e_test

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const projectsExample = "../../examples/projects"

var (
	listItem = regexp.MustCompile(`<li>.*</li>`)
	htmlTag  = regexp.MustCompile(`<[^>]*>`)
)

// adminURL gives a port to the admin listener, which the tests put on a Unix socket.
func adminURL(t *testing.T, authz *testkit.Server) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "localhost"})
	proxy.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return serving.Dial(ctx, authz.AdminAddress) }}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL
}

func TestEnvoyServesTheExampleApplication(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "projects")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, projectsExample).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	policy := strings.Replace(string(testkit.Must(os.ReadFile(projectsExample+"/policy.yaml"))), "10.0.0.0/8", office+"/32", 1)
	eachBootstrap(t, func(t *testing.T, s shipped) {
		app := testkit.FreeAddress()
		g := s.start(t, app, "--policy="+testkit.File(t, "policy.yaml", policy), "--routes="+testkit.Must(filepath.Abs(projectsExample+"/routes.yaml")),
			"--token-auth-file="+testkit.Must(filepath.Abs(projectsExample+"/tokens.csv")), "--client-address-peer", "--review-addr=127.0.0.1:0",
			"--identity-token-key="+testkit.File(t, "identity.key", testkit.NewCA().KeyPEM), "--identity-token-issuer=https://authz.example.com")
		testkit.StartDaemon(t, program, "-listen", app, "-authzen", "http://"+g.authz.Address("--review-addr"), "-jwks", adminURL(t, g.authz)+"/.well-known/jwks.json")
		g.awaitStatus(http.StatusOK, "GET /", "Authorization: Bearer demo-ann-token")

		send := func(user, from, request string) proxyReply {
			conn := g.from(from)()
			defer conn.Close() //nolint:errcheck // The answer is in by then.
			reply, err := (&clientConn{conn, bufio.NewReader(conn)}).exchange(request, "", "Authorization: Bearer demo-"+user+"-token")
			testkit.Check(t, err)
			return reply
		}
		for _, c := range []struct{ user, from, want string }{
			{"ann", outside, "acme/billing rename deploy, acme/web rename deploy delete"},
			{"bob", outside, "acme/web"},
			{"bob", office, "acme/web, globex/api deploy, globex/web deploy"},
			{"cat", outside, "acme/web, globex/web"},
		} {
			page := send(c.user, c.from, "GET /")
			got := htmlTag.ReplaceAllString(strings.Join(listItem.FindAllString(page.body, -1), ", "), "")
			if got != c.want || !strings.Contains(page.body, "Projects of "+c.user) {
				t.Errorf("%s from %s: got %q, want %q: %+v", c.user, c.from, got, c.want, page)
			}
			for _, project := range []string{"/acme/billing/", "/acme/web/", "/globex/api/", "/initech/reports/"} {
				for _, button := range []string{"rename", "deploy", "delete"} {
					drawn := strings.Contains(page.body, `"`+project+button+`"`)
					if reply := send(c.user, c.from, "POST "+project+button); drawn != (reply.status == http.StatusOK) {
						t.Errorf("%s from %s: %s%s is drawn: %t, but pressing it gives %d", c.user, c.from, project, button, drawn, reply.status)
					}
				}
			}
		}
		// Each of the five pages took one search and one batch, which is logged as a line for each outcome.
		testkit.Eventually(t, "the calls are logged", func() bool {
			log := g.authz.Stdout.String()
			return strings.Count(log, `"path":"/access/v1/search/resource"`) == 5 && strings.Count(log, `"path":"/access/v1/evaluations"`) == 10
		})

		direct := testkit.Must(http.NewRequest(http.MethodGet, "http://"+app, nil))
		direct.Header.Set("X-Remote-User", "ann")
		response, err := http.DefaultClient.Do(direct)
		testkit.Check(t, err)
		if testkit.Check(t, response.Body.Close()); response.StatusCode != http.StatusUnauthorized {
			t.Errorf("a request around the gateway gets %s", response.Status)
		}
	}, sidecar(), module())
}

// The docs test runs a guide's sh blocks, which need only our program. This one's bash blocks also need curl and openssl.
func TestE2ETheApplicationGuideGivesWhatItShows(t *testing.T) {
	t.Parallel()
	script := `sleep() { for _ in $(seq 600); do kube-extauthz healthcheck >/dev/null && return; command sleep 0.05; done; return 1; }
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
`
	var shown []string
	page := string(testkit.Must(os.ReadFile("../../docs/guides/application.md")))
	for _, block := range regexp.MustCompile("(?s)```(sh|bash|json)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		if block[1] == "json" {
			shown = append(shown, strings.Join(strings.Fields(block[2]), ""))
		} else {
			script += block[2]
		}
	}
	dir, program := testkit.SocketDir(t), testkit.Command(t)
	testkit.Check(t, os.CopyFS(filepath.Join(dir, "examples/projects"), os.DirFS(projectsExample)))
	testkit.Check(t, os.Symlink(program.Path, filepath.Join(dir, "kube-extauthz")))
	ctx, cancel := context.WithTimeout(t.Context(), 2*testkit.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-e", "-c", strings.ReplaceAll(script, "127.0.0.1:9443", testkit.FreeAddress()))
	cmd.Dir, cmd.WaitDelay = dir, testkit.Patience
	cmd.Env = append(program.Env, "PATH="+dir+":"+os.Getenv("PATH"), "TMPDIR="+dir, "NO_PROXY=127.0.0.1",
		"KUBE_EXTAUTHZ_GRPC_ADDR=unix:grpc", "KUBE_EXTAUTHZ_ADDR=unix:grpc", "KUBE_EXTAUTHZ_ADMIN_ADDR=unix:admin")
	output, err := cmd.CombinedOutput()
	if err != nil || len(shown) == 0 {
		t.Fatalf("%v:\n%s", err, output)
	}
	got := regexp.MustCompile(`[0-9a-f]{32}`).ReplaceAllString(strings.Join(strings.Fields(string(output)), ""), "…")
	for _, want := range shown {
		if !strings.Contains(got, want) {
			t.Errorf("the guide shows %s, but its commands give:\n%s", want, output)
		}
	}
}
