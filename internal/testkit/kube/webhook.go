package kube

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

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

// AnswerOrStall is a webhook that goes by the user's name.
func AnswerOrStall(w http.ResponseWriter, r *http.Request) {
	var review authorizationv1.SubjectAccessReview
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &review)
	if strings.HasPrefix(review.Spec.User, "stalled") {
		<-r.Context().Done()
		return
	}
	review.Status.Allowed = strings.HasPrefix(review.Spec.User, "guest")
	_ = json.NewEncoder(w).Encode(review)
}
