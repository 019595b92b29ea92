//go:build e2e

package e2e_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// sdk is one release of an official MCP SDK, with our commands for it in the folder sdks.
type sdk struct {
	name, server, client string
	// mirrors tells that its server has an argument repeated in a header.
	mirrors bool
}

func python2SDK() sdk {
	const python = "PYTHONPATH=LIBRARIES/mcp2 python "
	return sdk{"python2", python + "SOURCES/mcp2_server.py", python + "SOURCES/mcp2_client.py", true}
}

func mcpSDKs() []sdk {
	const python = "PYTHONPATH=LIBRARIES/mcp1 python "
	return []sdk{
		python2SDK(),
		{"python1", python + "SOURCES/mcp1_server.py", python + "SOURCES/mcp1_client.py", false},
		{"typescript2", "node SOURCES/mcp2_server.mts", "node SOURCES/mcp_client.mts 2", true},
		{"typescript1", "node SOURCES/mcp1_server.mts", "node SOURCES/mcp_client.mts 1", false},
	}
}

// withSDKs returns the arguments of "env" for a command. It runs on a copy of the folder, as "import" finds only a node_modules nearby.
func withSDKs(t *testing.T, command string, args ...string) []string {
	t.Helper()
	libraries, sources := os.Getenv("SDK_LIBRARIES"), t.TempDir()
	if libraries == "" {
		t.Fatal(`SDK_LIBRARIES is not set; "make e2e-sdks" installs them`)
	}
	testkit.Check(t, os.CopyFS(sources, os.DirFS("sdks")))
	testkit.Check(t, os.Symlink(filepath.Join(libraries, "node_modules"), filepath.Join(sources, "node_modules")))
	words := strings.Fields("no_proxy=* NO_COLOR=1 PYTHONUTF8=1 " + command)
	for i := range words {
		words[i] = strings.NewReplacer("SOURCES", sources, "LIBRARIES", libraries).Replace(words[i])
	}
	return append(words, args...)
}

// startServer fails the test unless the server has its protection on, and so refuses a public Host.
func (s sdk) startServer(t *testing.T) (server *testkit.Daemon, address string) {
	address = testkit.FreeAddress()
	_, port, _ := net.SplitHostPort(address)
	server = testkit.StartDaemon(t, "env", withSDKs(t, s.server, port)...)
	server.WaitUntil("refuses a public Host", func() bool {
		reply, err := (&gateway{address: address}).try("POST /mcp", "{}", "Content-Type: application/json")
		return err == nil && (reply.status == http.StatusMisdirectedRequest || reply.status == http.StatusForbidden)
	})
	return server, address
}

func TestSDKsOfMCPWorkWithEachOtherAsTheyCome(t *testing.T) {
	// A session lists the tools, is refused one, and then calls the other. In the module, it lacks "list".
	session := regexp.MustCompile(`(.*)\n403 .*tools.mcp "delete" is forbidden: .*\(decision ([0-9a-f]{32})\)\nGröße 7\n`)
	for _, serving := range mcpSDKs() {
		t.Run(serving.name, func(t *testing.T) {
			t.Parallel()
			server, address := serving.startServer(t)
			gateways := []*gateway{forMCP().startBeforeMCP(t, address, annMaySearch()), moduleForMCP().startBeforeMCP(t, address, annMayOnlySearch())}
			listed := []string{"delete search", "search"}
			for _, calling := range mcpSDKs() {
				ctx, cancel := context.WithTimeout(t.Context(), 2*testkit.Patience)
				args := withSDKs(t, calling.client, "ann-token", "http://"+gateways[0].address+"/mcp", "http://"+gateways[1].address+"/mcp")
				client, stderr := exec.CommandContext(ctx, "env", args...), new(strings.Builder)
				client.Stderr = stderr
				output, err := client.Output()
				cancel()
				sessions := session.FindAllStringSubmatch(string(output), -1)
				if err != nil || len(sessions) != len(gateways) {
					t.Fatalf("the client of %s: %v\n%s%s", calling.name, err, output, stderr)
				}
				for i, g := range gateways {
					if line := g.authz.Logged(testkit.Answer{ID: sessions[i][2]}); sessions[i][1] != listed[i] || line.Allowed || line.Status != http.StatusForbidden {
						t.Errorf("the client of %s listed %q, and the log has %+v", calling.name, sessions[i][1], line)
					}
				}
			}
			server.Stop()
			ran := server.Output.String()
			if strings.Count(ran, "ran search") != len(gateways)*len(mcpSDKs()) || strings.Contains(ran, "ran delete") ||
				serving.mirrors && strings.Count(ran, "with a header") < len(gateways) {
				t.Errorf("the server printed:\n%s", ran)
			}
		})
	}
}

func TestSDKsServerTakesAClientInChromium(t *testing.T) {
	t.Parallel()
	_, address := python2SDK().startServer(t)
	eachBootstrap(t, func(t *testing.T, s shipped) {
		var seen testkit.Output
		mux := http.NewServeMux()
		mux.Handle("GET /", http.FileServer(http.Dir("sdks")))
		mux.HandleFunc("POST /seen", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&seen, r.Body) })
		site := httptest.NewServer(mux)
		t.Cleanup(site.Close)
		// The MCP server would take a page on 127.0.0.1 without Envoy's help.
		origin := strings.Replace(site.URL, "127.0.0.1", "app.example.com", 1)
		g := s.with("https://app.example.com", origin).startBeforeMCP(t, address, annMaySearch(), metadataFlag)

		args := []string{
			"--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--no-first-run", "--disable-background-networking",
			"--disable-component-update", "--disable-sync", "--remote-debugging-port=0", "--user-data-dir=profile",
			"--host-resolver-rules=MAP app.example.com 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox") // Chromium's sandbox does not start as root.
		}
		browser := testkit.StartDaemon(t, "chromium", append(args, origin+"/page.html?gateway=http://"+g.address)...)
		browser.WaitUntil("has run the page", func() bool { return seen.String() != "" })
		if got, want := seen.String(), "https://issuer.example.com 403 seven"; got != want {
			t.Errorf("the page saw %q, want %q", got, want)
		}
	}, forMCP(), moduleForMCP())
}
