package acceptance_test

import (
	"crypto/tls"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func httpsClient(ca *testkit.Certificate, own ...*testkit.Certificate) *http.Client {
	config := &tls.Config{RootCAs: ca.Pool()}
	for _, certificate := range own {
		config.Certificates = append(config.Certificates, certificate.TLS())
	}
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true, ForceAttemptHTTP2: true}}
}

func writePair(t *testing.T, dir string, certificate *testkit.Certificate) []string {
	return []string{
		"--tls-cert-file", testkit.Write(t, filepath.Join(dir, "tls.crt"), certificate.PEM),
		"--tls-private-key-file", testkit.Write(t, filepath.Join(dir, "tls.key"), certificate.KeyPEM),
	}
}

func TestReviewListenerTakesIdentityFromItsOwnTLS(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA()
	server := testkit.Start(t, append(writePair(t, t.TempDir(), ca.Server()), reviewFlag, "--client-ca-file", testkit.File(t, "ca.crt", ca.PEM))...)
	url := "https://" + server.Address("--review-addr") + "/apis/authentication.k8s.io/v1/selfsubjectreviews"
	for want, client := range map[string]*http.Client{
		`"username":"carol","groups":["ops","system:authenticated"]`: httpsClient(ca, ca.Client("carol", "ops")),
		`"username":"system:anonymous"`:                              httpsClient(ca),
		`"code":401`:                                                 httpsClient(ca, testkit.NewCA().Client("carol")),
	} {
		if _, body := call(t, client, http.MethodPost, url, "{}"); !strings.Contains(body, want) {
			t.Errorf("got %s, want %s", body, want)
		}
	}
}

func TestCertificatesReloadEvenWhileThePolicyIsBroken(t *testing.T) {
	t.Parallel()
	dir, oldCA, newCA := t.TempDir(), testkit.NewCA(), testkit.NewCA()
	policy := testkit.File(t, "rbac.yaml", testkit.Bind("a", "view", ""))
	server := testkit.Start(t, append(writePair(t, dir, oldCA.Server()), reviewFlag, "--policy", policy)...)
	url := "https://" + server.Address("--review-addr") + "/api"
	testkit.Write(t, policy, "{")

	testkit.Write(t, filepath.Join(dir, "tls.crt"), newCA.Server().PEM)
	server.WaitForLog("keeping the last good TLS certificates")
	call(t, httpsClient(oldCA), http.MethodGet, url, "")

	writePair(t, dir, newCA.Server())
	server.WaitForLog("TLS certificates loaded")
	call(t, httpsClient(newCA), http.MethodGet, url, "")
}

func TestTheCertificateAndTheClientCAReloadApart(t *testing.T) {
	t.Parallel()
	dir, oldCA, newCA := t.TempDir(), testkit.NewCA(), testkit.NewCA()
	caFile := testkit.File(t, "ca.crt", oldCA.PEM)
	server := testkit.Start(t, append(writePair(t, dir, oldCA.Server()), reviewFlag, "--tls-client-ca-file", caFile)...)
	connects := func(own ...*testkit.Certificate) bool {
		response, err := httpsClient(newCA, own...).Get("https://" + server.Address("--review-addr") + "/api")
		return err == nil && response.Body.Close() == nil
	}

	testkit.Write(t, caFile, "broken")
	writePair(t, dir, newCA.Server())
	testkit.Eventually(t, "the renewed certificate is served", func() bool { return connects(oldCA.Client("envoy")) })
	if connects() {
		t.Error("a client got in without a certificate")
	}

	testkit.Write(t, filepath.Join(dir, "tls.key"), "broken")
	testkit.Write(t, caFile, newCA.PEM)
	testkit.Eventually(t, "the new authority is trusted", func() bool { return connects(newCA.Client("envoy")) })
	if connects(oldCA.Client("envoy")) {
		t.Error("the old authority is still trusted")
	}
}

func TestMutualTLSOnTheGRPCListener(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA()
	caFile := testkit.File(t, "ca.crt", ca.PEM)
	server := testkit.Start(t, append(writePair(t, t.TempDir(), ca.Server()),
		"--grpc-addr=127.0.0.1:0", "--tls-client-ca-file", caFile, "--authorization-mode=AlwaysAllow")...)
	with := func(c *testkit.Certificate) []string {
		return []string{"--server-ca-file", caFile, "--client-cert-file", testkit.File(t, "c.crt", c.PEM), "--client-key-file", testkit.File(t, "c.key", c.KeyPEM)}
	}
	for name, c := range map[string]struct {
		flags []string
		exit  int
	}{
		"a known client":   {with(ca.Client("envoy")), 0},
		"a foreign client": {with(testkit.NewCA().Client("envoy")), 2},
		"no certificate":   {[]string{"--server-ca-file", caFile}, 2},
		"no TLS":           {nil, 2},
	} {
		stdout, stderr, exit := testkit.Run(t, append([]string{"check", "GET", "/", "--addr", server.Address("--grpc-addr")}, c.flags...)...)
		// Our gRPC peer is the proxy, and never the user.
		if exit != c.exit || exit == 0 && !strings.Contains(stdout, "x-remote-user: system:anonymous") {
			t.Errorf("%s: exit %d, want %d: %s%s", name, exit, c.exit, stdout, stderr)
		}
	}
}
