//go:build e2e

package e2e_test

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/envoy"
)

// shipped is a bootstrap in envoy/, and what a test changes in it beside addresses and paths.
type shipped struct {
	file string
	// edits are pairs of old and new text.
	edits []string
	// ca signs the edge's certificate, and those of its clients.
	ca *testkit.Certificate
	// punctual keeps the check's timeout. Tests that run side by side on a slow machine need a longer one.
	punctual bool
	// args are for an Envoy with the module.
	args []string
}

// http2Options make a cluster speak HTTP/2.
const http2Options = `typed_extension_protocol_options: {envoy.extensions.upstreams.http.v3.HttpProtocolOptions: {
    "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions, explicit_http_config: {http2_protocol_options: {}}}}`

func sidecar() shipped     { return shipped{file: "sidecar.yaml"} }
func httpService() shipped { return shipped{file: "http-service.yaml"} }
func edge() shipped        { return shipped{file: "edge.yaml", ca: testkit.NewCA()} }

func (s shipped) overHTTP() bool { return s.file == httpService().file }

func (s shipped) withItsTimeout() shipped {
	s.punctual = true
	return s
}

// with changes the bootstrap's text.
func (s shipped) with(edits ...string) shipped {
	s.edits = slices.Concat(s.edits, edits)
	return s
}

// below adds lines under the one that holds anchor, at that line's depth.
func (s shipped) below(anchor, lines string) shipped {
	return s.inPlaceOf(anchor, anchor+"\n"+lines)
}

// inPlaceOf replaces anchor with lines, each at its depth.
func (s shipped) inPlaceOf(anchor, lines string) shipped {
	text := string(testkit.Must(os.ReadFile(s.path())))
	before, _, _ := strings.Cut(text, anchor)
	indent := strings.Repeat(" ", len(before)-1-strings.LastIndexByte(before, '\n'))
	return s.with(anchor, strings.ReplaceAll(lines, "\n", "\n"+indent))
}

// inFilter adds settings to the ext_authz filter.
func (s shipped) inFilter(lines string) shipped { return s.below("failure_mode_allow: false", lines) }

// inManager adds settings to the HTTP connection manager.
func (s shipped) inManager(lines string) shipped { return s.below("stat_prefix: ingress", lines) }

func (s shipped) path() string { return "../../envoy/" + s.file }

// start runs a server with these arguments, and Envoy between it and the backend.
func (s shipped) start(t *testing.T, backend string, serveArgs ...string) *gateway {
	t.Helper()
	if s.isModule() {
		return s.startModule(t, backend, serveArgs...)
	}
	dir := testkit.SocketDir(t)
	listener := []string{"--grpc-addr=unix:" + dir + "/grpc.sock"}
	if s.overHTTP() {
		listener = []string{"--http-addr=unix:" + dir + "/http.sock", "--http-timeout=400ms"}
	}
	authz := testkit.Start(t, append(listener, serveArgs...)...)
	g := s.run(t, backend, dir)
	g.authz = authz
	g.waitUntilItAsks()
	return g
}

// run starts Envoy alone. It looks for the server's socket in dir.
func (s shipped) run(t *testing.T, backend, dir string) *gateway {
	t.Helper()
	if !s.punctual {
		s = s.with("timeout: 0.5s", "timeout: 20s", "connect_timeout: 0.25s", "connect_timeout: 20s")
	}
	g := s.newGateway(t)
	g.proxy = envoy.Start(t, s.with("/run/kube-extauthz", dir).render(g, backend))
	return g
}

func (s shipped) newGateway(t *testing.T) *gateway {
	g := &gateway{t: t, address: testkit.FreeAddress()}
	if s.ca != nil {
		g.tls = &tls.Config{RootCAs: s.ca.Pool(), ServerName: "localhost"}
	}
	return g
}

// render makes the edits, and puts in the gateway's address and the backend's.
func (s shipped) render(g *gateway, backend string) envoy.Bootstrap {
	t := g.t
	t.Helper()
	if s.ca != nil && !s.isModule() {
		s = s.with(envoy.Socket("0.0.0.0:8443"), envoy.Socket(g.address), envoy.Socket("backend.example.com:8080"), envoy.Socket(backend))
	} else {
		s = s.with(envoy.Socket("0.0.0.0:8000"), envoy.Socket(g.address), envoy.Socket("127.0.0.1:8080"), envoy.Socket(backend))
	}
	if s.ca != nil {
		files, own := t.TempDir(), s.ca.Server()
		for name, content := range map[string]string{"tls.crt": own.PEM, "tls.key": own.KeyPEM, "client-ca.crt": s.ca.PEM} {
			testkit.Write(t, filepath.Join(files, name), content)
		}
		s = s.with("/etc/envoy/tls", files)
	}
	bootstrap := envoy.Read(t, s.path())
	for edit := range slices.Chunk(s.edits, 2) {
		bootstrap = bootstrap.Replace(t, edit...)
	}
	return bootstrap
}

// eachBootstrap runs a test for each of these bootstraps.
func eachBootstrap(t *testing.T, test func(*testing.T, shipped), bootstraps ...shipped) {
	for _, s := range bootstraps {
		t.Run(s.file, func(t *testing.T) { test(t, s) })
	}
}
