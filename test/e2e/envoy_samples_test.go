//go:build e2e

package e2e_test

import (
	"bytes"
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"flag"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// samplesDir holds checks that Envoy has sent, for the tests that run without it.
const samplesDir = "../acceptance/testdata/envoy-requests"

var capture = flag.Bool("capture", false, "write the checks that Envoy sends to "+samplesDir)

// checkRecorder stands in for us, and allows all.
type checkRecorder struct {
	authv3.UnimplementedAuthorizationServer
	checks chan *authv3.CheckRequest
}

func (r checkRecorder) Check(_ context.Context, check *authv3.CheckRequest) (*authv3.CheckResponse, error) {
	r.checks <- check
	return new(authv3.CheckResponse), nil
}

// sample is a request, and the Envoy that it is sent to.
type sample struct {
	name  string
	envoy shipped
	send  func(*gateway)
}

func samples() []sample {
	const alice, pods = "Authorization: Bearer example-token-alice", "/api/v1/namespaces/default/pods"
	plain := func(request, body string, headers ...string) func(*gateway) {
		return func(g *gateway) { g.send(request, body, headers...) }
	}
	odd := []string{"X-Team: red", "X-Team: blue,green", "X-Note: caf\xe9", "X-Empty: ", alice}
	joined, secure := sidecar().joiningHeaders(), edge().joiningHeaders()
	key := testkit.NewSigningKey("first", "RS256")
	jane := secure.ca.Issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "jane", Organization: []string{"developers", "Acme, Inc."}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, NotAfter: time.Now().AddDate(50, 0, 0),
	})
	frontend := workload(secure.ca, "spiffe://cluster.local/ns/shop/sa/frontend")
	return []sample{
		{"01-plain-http", joined, plain("GET "+pods+"/web-0", "", alice)},
		{"02-query", joined, plain("GET "+pods+"?watch=true&fieldSelector=metadata.name%3Dweb-0&labelSelector=app+in+%28a%2Cb%29", "", alice)},
		{"03-duplicate-headers", joined, plain("GET "+pods, "", append(odd, "Authorization: Bearer example-token-bob")...)},
		{"04-raw-header-map", sidecar(), plain("GET "+pods, "", odd...)},
		{"05-mtls-spiffe", secure.with("include_peer_certificate", "include_tls_session"), func(g *gateway) {
			g.presenting(frontend).send("DELETE /apis/apps/v1/namespaces/shop/deployments/cart", "")
		}},
		{"06-mtls-subject-dn", secure, func(g *gateway) { g.presenting(jane).send("GET /api/v1/namespaces/default/secrets/db", "") }},
		{"07-jwt-authn-metadata", joined.verifyingTokens("https://issuer.example.com", key), plain("GET /apis/batch/v1/namespaces/ci/jobs", "",
			testkit.Bearer(key.Sign(testkit.NewClaims("https://issuer.example.com", testkit.Claims{"exp": 4e9, "groups": []string{"developers", "oncall"}}))))},
		{"08-grpc-call", joined, callGRPC},
		{"09-websocket-upgrade", joined, plain("GET "+pods+"/web-0/exec?command=sh&stdin=true", "", alice, "Connection: Upgrade", "Upgrade: websocket",
			"Sec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Protocol: v5.channel.k8s.io")},
		{"10-connect", joined.below("- upgrade_type: websocket", "- upgrade_type: CONNECT").
			below("routes:", "- {match: {connect_matcher: {}}, direct_response: {status: 405}}"), plain("CONNECT db.example.com:5432", "")},
		{"11-network-filter", joined.below("- filters:", `  - name: envoy.filters.network.ext_authz
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.filters.network.ext_authz.v3.ExtAuthz
      stat_prefix: connections
      grpc_service: {envoy_grpc: {cluster_name: authz}, timeout: 10s}`), plain("GET /", "")},
		{"12-context-extensions", joined.below(`domains: ["*"]`, `typed_per_filter_config:
  envoy.filters.http.ext_authz:
    "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
    check_settings: {context_extensions: {site: shop}}`), plain("PUT /orders/42", `{"quantity":2}`, alice, "Content-Type: application/json")},
		{"13-request-body", joined.inFilter("with_request_body: {max_request_bytes: 1024}"),
			plain("POST /api/v1/namespaces/default/configmaps", `{"kind":"ConfigMap","metadata":{"name":"settings"}}`, alice, "Content-Type: application/json")},
	}
}

type aliceToken struct{}

func (aliceToken) RequireTransportSecurity() bool { return false }
func (aliceToken) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer example-token-alice"}, nil
}

func callGRPC(g *gateway) {
	conn := testkit.Must(grpc.NewClient("passthrough:///"+g.address, grpc.WithAuthority("shop.example.com"),
		grpc.WithPerRPCCredentials(aliceToken{}), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close() //nolint:errcheck // The call is over by then.
	// The backend speaks no gRPC: only the check matters.
	_ = conn.Invoke(g.t.Context(), "/shop.v1.OrderService/GetOrder", new(emptypb.Empty), new(emptypb.Empty))
}

// TestEnvoyStillSendsTheSampleChecks rewrites them if it is given -capture.
func TestEnvoyStillSendsTheSampleChecks(t *testing.T) {
	t.Parallel()
	backend, _ := startEcho(t)
	all := samples()
	if files := testkit.Must(filepath.Glob(samplesDir + "/*.json")); len(files) != len(all) {
		t.Errorf("%d files for %d samples", len(files), len(all))
	}
	for _, s := range all {
		t.Run(s.name, func(t *testing.T) {
			dir, recorder, server := testkit.SocketDir(t), checkRecorder{checks: make(chan *authv3.CheckRequest, 2)}, grpc.NewServer()
			authv3.RegisterAuthorizationServer(server, recorder)
			listener := testkit.Must(net.Listen("unix", dir+"/grpc.sock"))
			go func() { _ = server.Serve(listener) }()
			t.Cleanup(server.Stop)
			g := s.envoy.run(t, backend, dir)
			s.send(g)

			var got *authv3.CheckRequest
			select {
			case got = <-recorder.checks:
			case <-time.After(testkit.Patience):
				t.Fatal("Envoy sent no check")
			}
			path, want := filepath.Join(samplesDir, s.name+".json"), new(authv3.CheckRequest)
			if *capture {
				var text bytes.Buffer
				testkit.Check(t, json.Indent(&text, testkit.Must(protojson.MarshalOptions{UseProtoNames: true}.Marshal(got)), "", "  "))
				testkit.Write(t, path, text.String()+"\n")
			}
			testkit.Check(t, protojson.Unmarshal(testkit.Must(os.ReadFile(path)), want))
			if diff := cmp.Diff(lastingParts(want), lastingParts(got), protocmp.Transform()); diff != "" {
				t.Errorf("(-captured +sent):\n%s", diff)
			}
		})
	}
}

// lastingParts blanks what differs from one run to the next.
func lastingParts(check *authv3.CheckRequest) *authv3.AttributeContext {
	a := check.GetAttributes()
	for _, peer := range []*authv3.AttributeContext_Peer{a.GetSource(), a.GetDestination()} {
		peer.GetAddress().GetSocketAddress().PortSpecifier = nil
		peer.Certificate = peer.Certificate[:min(len(peer.Certificate), len("-----BEGIN%20CERTIFICATE-----%0A"))]
	}
	if len(a.GetMetadataContext().GetFilterMetadata()) == 0 {
		a.MetadataContext = nil // Envoy 1.36 leaves out an empty one.
	}
	if http := a.GetRequest().GetHttp(); http != nil {
		a.Request.Time, http.Id = nil, ""
		delete(http.Headers, "x-request-id")
		delete(http.Headers, "user-agent")
		if raw := http.GetHeaderMap(); raw != nil {
			raw.Headers = slices.DeleteFunc(raw.Headers, func(h *corev3.HeaderValue) bool { return h.GetKey() == "x-request-id" })
		}
	}
	return a
}
