// Package kube runs a real Kubernetes control plane on loopback, for tests.
// Its programs are found on PATH, and a missing one fails the test.
package kube

import (
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// Cluster is an etcd and a kube-apiserver. The embedded Client is the
// administrator's, a member of system:masters.
type Cluster struct {
	*Client
	// CA has signed the server's certificate, and the server trusts its client certificates.
	CA *testkit.Certificate

	t               testing.TB
	flags           []string
	etcd, apiserver *testkit.Daemon
}

// Start runs a cluster until the test ends, and waits until it is ready. The
// flags are added to kube-apiserver's. Unless they say otherwise its modes are
// Node and RBAC, and it is its own ServiceAccount issuer, under its URL. With
// --token-auth-file=FILE it knows those users as well as the administrator.
func Start(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	dir, token := t.TempDir(), rand.Text()
	url, etcdURL, peerURL := "https://"+testkit.FreeAddress(), "http://"+testkit.FreeAddress(), "http://"+testkit.FreeAddress()
	c := &Cluster{CA: testkit.NewCA(), t: t}
	c.Client = NewClient(t, url, c.CA, token)
	c.etcd = testkit.StartDaemon(t, "etcd", "--data-dir="+filepath.Join(dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)

	write := func(name, content string) string { return testkit.Write(t, filepath.Join(dir, name), content) }
	serving, signingKey := c.CA.Server(), write("accounts.key", testkit.NewCA().KeyPEM)
	c.flags = append([]string{
		"--etcd-servers=" + etcdURL, "--bind-address=127.0.0.1", "--secure-port=" + strings.TrimPrefix(url, "https://127.0.0.1:"),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file=" + write("tls.crt", serving.PEM), "--tls-private-key-file=" + write("tls.key", serving.KeyPEM),
		"--client-ca-file=" + write("ca.crt", c.CA.PEM),
		"--service-account-issuer=" + url, "--service-account-key-file=" + signingKey, "--service-account-signing-key-file=" + signingKey,
		// No controller makes the default ServiceAccount that this plugin wants for every pod.
		"--disable-admission-plugins=ServiceAccount",
	}, flags...)
	tokens, modes := token+",admin,admin,system:masters\n", []string{"--authorization-mode=Node,RBAC"}
	for _, flag := range flags {
		switch name, value, _ := strings.Cut(flag, "="); name {
		case "--authorization-mode", "--authorization-config":
			modes = nil
		case "--token-auth-file":
			tokens += string(testkit.Must(os.ReadFile(value)))
		}
	}
	c.flags = append(append(c.flags, modes...), "--token-auth-file="+write("tokens.csv", tokens))
	c.StartAPIServer()
	return c
}

// StartAPIServer starts kube-apiserver again after KillAPIServer, at the same
// address, and waits until it is ready.
func (c *Cluster) StartAPIServer() {
	c.t.Helper()
	c.apiserver = testkit.StartDaemon(c.t, "kube-apiserver", c.flags...)
	// A graceful kube-apiserver waits a minute for its watches.
	c.t.Cleanup(c.apiserver.Kill)
	c.apiserver.WaitUntil("is ready", func() bool {
		status, _, _ := c.Send(http.MethodGet, "/readyz", nil)
		return status == http.StatusOK
	})
}

// KillAPIServer ends kube-apiserver without warning. etcd keeps the objects.
func (c *Cluster) KillAPIServer() { c.apiserver.Kill() }

// KillEtcd ends etcd for good, and leaves kube-apiserver with its caches.
func (c *Cluster) KillEtcd() { c.etcd.Kill() }

// StartAggregation runs the controller that fills aggregated ClusterRoles. It
// does not wait for it.
func (c *Cluster) StartAggregation() {
	c.t.Helper()
	testkit.StartDaemon(c.t, "kube-controller-manager", "--kubeconfig="+c.Kubeconfig, "--controllers=clusterrole-aggregation",
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500")
}

// Token issues a token for a ServiceAccount. The flags are kubectl's, such as --audience.
func (c *Cluster) Token(namespace, name string, flags ...string) string {
	c.t.Helper()
	return strings.TrimSpace(c.MustKubectl(append([]string{"create", "token", name, "--namespace", namespace}, flags...)...))
}

// As returns a client with another bearer token.
func (c *Cluster) As(token string) *Client { return NewClient(c.t, c.URL, c.CA, token) }
