//go:build e2e

package e2e_test

import (
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// forwardProxy is a directory of examples/proxies, and how to run what is in it.
type forwardProxy struct {
	name, mode string
	args       func(dir string) []string
	// unreachable is the proxy's own answer when it cannot ask us.
	unreachable int
	// edits are pairs of old and new text.
	edits []string
}

// with changes the configuration's text.
func (p forwardProxy) with(edits ...string) forwardProxy {
	p.edits = edits
	return p
}

func nginxProxy() forwardProxy {
	return forwardProxy{"nginx", "x-original", func(dir string) []string {
		// Under root, workers would otherwise run as a user who cannot reach the directory.
		self := testkit.Must(user.Current())
		account := self.Username + " " + testkit.Must(user.LookupGroupId(self.Gid)).Name
		return []string{"-e", "stderr", "-c", dir + "/nginx.conf", "-g", "daemon off; user " + account + ";"}
	}, http.StatusServiceUnavailable, nil}
}

func forwardProxies() []forwardProxy {
	return []forwardProxy{
		nginxProxy(),
		{"caddy", "x-forwarded", func(dir string) []string { return []string{"run", "--config", dir + "/Caddyfile"} }, http.StatusBadGateway, nil},
		{"traefik", "x-forwarded", func(dir string) []string { return []string{"--configFile", dir + "/traefik.yaml"} }, http.StatusInternalServerError, nil},
	}
}

// start runs the shipped configuration, with its edits, and its addresses and paths replaced.
func (p forwardProxy) start(t *testing.T, backend string, serveArgs ...string) *gateway {
	t.Helper()
	authz := testkit.Start(t, append(serveArgs, "--http-addr=127.0.0.1:0", "--http-mode="+p.mode)...)
	g := &gateway{t: t, address: testkit.FreeAddress(), authz: authz}
	dir := t.TempDir()
	local := strings.NewReplacer(
		":8000", strings.TrimPrefix(g.address, "127.0.0.1"), "127.0.0.1:8080", backend, "127.0.0.1:9193", authz.Address("--http-addr"),
		"/run/", dir+"/", "/var/cache/nginx/", dir+"/", "/etc/traefik/", dir+"/")
	for _, file := range testkit.Must(filepath.Glob("../../examples/proxies/" + p.name + "/*")) {
		text := strings.NewReplacer(p.edits...).Replace(string(testkit.Must(os.ReadFile(file))))
		testkit.Write(t, filepath.Join(dir, filepath.Base(file)), local.Replace(text))
	}
	g.proxy = testkit.StartDaemon(t, p.name, p.args(dir)...)
	g.waitUntilItAsks()
	return g
}
