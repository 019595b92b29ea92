//go:build e2e

// Package e2e_test runs the program with a real etcd, kube-apiserver,
// kube-controller-manager, kubectl and Helm. "make e2e" installs them and runs it.
package e2e_test

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// tokens are known to our servers, and to a cluster that is given them.
const tokens = `root-token,root,0,system:masters
ann-token,ann,1,"dev,oncall"
bob-token,bob,2
apiserver-token,apiserver,3
`

// reviewer is our server, with its review API on TLS.
type reviewer struct {
	*testkit.Server
	t   *testing.T
	url string
	ca  *testkit.Certificate
}

func startReviewer(t *testing.T, args ...string) *reviewer {
	t.Helper()
	ca := testkit.NewCA()
	serving := ca.Server()
	server := testkit.Start(t, append([]string{
		"--review-addr=127.0.0.1:0", "--token-auth-file=" + testkit.File(t, "tokens.csv", tokens),
		"--tls-cert-file=" + testkit.File(t, "tls.crt", serving.PEM), "--tls-private-key-file=" + testkit.File(t, "tls.key", serving.KeyPEM),
	}, args...)...)
	return &reviewer{server, t, "https://" + server.Address("--review-addr"), ca}
}

func (r *reviewer) as(token string) *kube.Client { return kube.NewClient(r.t, r.url, r.ca, token) }

// readerFlag makes a server follow the cluster with just the role that we ship.
func readerFlag(t *testing.T, cluster *kube.Cluster) string {
	t.Helper()
	cluster.Apply(string(testkit.Must(os.ReadFile("../../examples/kubernetes/cluster-reader.yaml"))))
	reader := cluster.As(cluster.Token("kube-extauthz", "kube-extauthz"))
	testkit.Eventually(t, "the reader's role is in force", func() bool {
		status, _, _ := reader.Send(http.MethodGet, "/api/v1/pods", nil)
		return status == http.StatusOK
	})
	return "--policy-kubeconfig=" + reader.Kubeconfig
}

// soon waits for a condition, and logs how long that took.
func soon(t *testing.T, what string, holds func() bool) {
	t.Helper()
	started := time.Now()
	testkit.Eventually(t, what, holds)
	t.Logf("%s: after %s", what, time.Since(started).Round(time.Millisecond))
}
