package acceptance_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// mockWebhook demands a client certificate, and answers by the user's name.
type mockWebhook struct {
	*httptest.Server
	kubeconfig, tokenFile string
	// release ends the stall that the user "stalled" meets, who is then allowed.
	release func()

	mu    sync.Mutex
	calls []webhookCall
}

type webhookCall struct {
	APIVersion string
	Spec       struct {
		User          string
		Group, Groups []string
	}
	authorization string
}

// startWebhook adds clusterKeys, each with a leading comma, to the kubeconfig's cluster.
func startWebhook(t *testing.T, clusterKeys string) *mockWebhook {
	stall := make(chan struct{})
	m := &mockWebhook{release: sync.OnceFunc(func() { close(stall) })}
	m.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := webhookCall{authorization: r.Header.Get("Authorization")}
		if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
			t.Error(err)
		}
		m.mu.Lock()
		m.calls = append(m.calls, call)
		m.mu.Unlock()

		var review authorizationv1.SubjectAccessReview
		review.Status.Reason = "the webhook knows " + call.Spec.User
		switch call.Spec.User {
		case "stalled":
			<-stall
			review.Status.Allowed = true
		case "allowed":
			review.Status.Allowed = true
		case "denied":
			review.Status.Denied = true
		case "failing":
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	ca, dir := testkit.NewCA(), t.TempDir()
	m.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Server().TLS()}, ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert}
	m.EnableHTTP2 = true
	m.StartTLS()
	t.Cleanup(m.Close)
	t.Cleanup(m.release)

	client := ca.Client("kube-extauthz")
	testkit.Write(t, filepath.Join(dir, "ca.pem"), ca.PEM)
	testkit.Write(t, filepath.Join(dir, "cert.pem"), client.PEM)
	testkit.Write(t, filepath.Join(dir, "key.pem"), client.KeyPEM)
	m.tokenFile = testkit.Write(t, filepath.Join(dir, "token"), "first-s3cr3t\n")
	m.kubeconfig = testkit.Write(t, filepath.Join(dir, "kubeconfig"), fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: webhook
contexts: [{name: webhook, context: {cluster: remote, user: us}}]
clusters: [{name: remote, cluster: {server: "%s/authorize", certificate-authority: ca.pem%s}}]
users: [{name: us, user: {client-certificate: cert.pem, client-key: key.pem, tokenFile: token}}]
`, m.URL, clusterKeys))
	return m
}

func (m *mockWebhook) received() []webhookCall {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.calls)
}

func (m *mockWebhook) expectCalls(t *testing.T, want int) {
	t.Helper()
	if got := m.received(); len(got) != want {
		t.Fatalf("the webhook had %d calls, want %d: %+v", len(got), want, got)
	}
}

// authorizer is an item of an AuthorizationConfiguration. more has a leading comma.
func (m *mockWebhook) authorizer(name, failurePolicy, more string) string {
	return fmt.Sprintf("{type: Webhook, name: %s, webhook: {timeout: 30s, subjectAccessReviewVersion: v1, failurePolicy: %s, "+
		"connectionInfo: {type: KubeConfigFile, kubeConfigFile: %q}%s}}", name, failurePolicy, m.kubeconfig, more)
}

// authorizationConfig has its first authorizer on line 4.
func authorizationConfig(authorizers ...string) string {
	text := "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthorizationConfiguration\nauthorizers:\n"
	for _, authorizer := range authorizers {
		text += "- " + authorizer + "\n"
	}
	return text
}
