package snapshot_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func webhookConfiguration(connection string) string {
	return `apiVersion: apiserver.config.k8s.io/v1
kind: AuthorizationConfiguration
authorizers:
- type: Webhook
  name: remote
  webhook:
    timeout: 30s
    subjectAccessReviewVersion: v1
    failurePolicy: Deny
    matchConditionSubjectAccessReviewVersion: v1
    matchConditions: [{expression: "request.user != 'bob'"}]
    connectionInfo: {` + connection + "}\n"
}

func TestAWebhookLivesUntilItsConfigurationChanges(t *testing.T) {
	dir := t.TempDir()
	token := testkit.Write(t, filepath.Join(dir, "token"), "one")
	kubeconfig := testkit.Write(t, filepath.Join(dir, "kubeconfig"), "clusters: [{cluster: {server: 'https://localhost'}}]\nusers: [{user: {tokenFile: token}}]")
	text := webhookConfiguration("type: KubeConfigFile, kubeConfigFile: " + kubeconfig)
	path := filepath.Join(dir, "config.yaml")
	builder := testkit.Must(snapshot.NewBuilder(snapshot.Options{Policy: snapshot.PolicyOptions{ConfigFile: path}}))
	build := func(text string) *snapshot.Built {
		testkit.Write(t, path, text)
		return builder.Build(files.NewReader())
	}
	served := build(text)
	testkit.Check(t, served.Err())
	engine := served.Webhooks()[0]

	for old, changed := range map[string]string{"30s": "20s", "Deny": "NoOpinion", "bob": "eve", "remote": "other"} {
		if build(strings.Replace(text, old, changed, 1)).Webhooks()[0] == engine {
			t.Errorf("the engine outlived a change from %s to %s", old, changed)
		}
	}
	testkit.Write(t, token, "two")
	if build(text).Webhooks()[0] == engine {
		t.Error("the engine outlived its token")
	}
	testkit.Write(t, token, "one")
	if build("broken").Err() == nil {
		t.Error("a broken file loaded")
	}

	if build("# A new line moves the webhook.\n" + text).Webhooks()[0] != engine {
		t.Error("the served engine was lost, and its cache with it")
	}
}

func TestAWebhookInTheCluster(t *testing.T) {
	ca, dir := testkit.NewCA(), t.TempDir()
	apiServer := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"status":{"allowed":true,"reason":"%s %s"}}`, r.URL.Path, r.Header.Get("Authorization")) //nolint:errcheck // The client reports a lost answer.
	}))
	apiServer.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Server().TLS()}}
	apiServer.StartTLS()
	defer apiServer.Close()
	host, port, err := net.SplitHostPort(apiServer.Listener.Addr().String())
	testkit.Check(t, err)
	t.Setenv("KUBERNETES_SERVICE_HOST", host)
	t.Setenv("KUBERNETES_SERVICE_PORT", port)
	testkit.Write(t, filepath.Join(dir, "token"), "pod")
	testkit.Write(t, filepath.Join(dir, "ca.crt"), ca.PEM)

	text := webhookConfiguration("type: InClusterConfig")
	path := testkit.File(t, "config.yaml", text)
	builder := testkit.Must(snapshot.NewBuilder(snapshot.Options{ServiceAccountDir: dir, Policy: snapshot.PolicyOptions{ConfigFile: path}}))
	s := builder.Build(files.NewReader())
	testkit.Check(t, s.Err())
	defer s.Webhooks()[0].Close()
	got, err := s.Engines.Authorize(t.Context(), &attributes.Attributes{User: attributes.User{Name: "alice"}})
	want := engines.Decision{
		Verdict: engines.Allow, Engine: "Webhook", Reason: "/apis/authorization.k8s.io/v1/subjectaccessreviews Bearer pod",
		Source: engines.Source{Object: "Webhook remote", File: path, Line: 4},
	}
	if got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}

	testkit.Write(t, path, strings.Replace(text, "subjectAccessReviewVersion: v1", "subjectAccessReviewVersion: v1beta1", 1))
	if problems := builder.Build(files.NewReader()).Problems; !strings.Contains(problems.Error(), "only as v1") {
		t.Errorf("no warning of v1beta1: %v", problems)
	}
}
