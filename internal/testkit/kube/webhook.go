package kube

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// StartAllowingWebhook returns the kubeconfig of a webhook that allows everything, and its connections.
func StartAllowingWebhook(t testing.TB) (string, *testkit.Connections) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"status": {"allowed": true}}`)
	}))
	ca, connections := testkit.NewCA(), testkit.CountConnections(server.Config)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Server().TLS()}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return Kubeconfig(server.URL, ca, "token"), connections
}
