package webhook_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/webhook"
)

func TestWhatIsSent(t *testing.T) {
	sent := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		sent <- fmt.Sprintf("%s %s %s %s", r.Method, r.RequestURI, r.Header.Get("Content-Type"), body)
		w.WriteHeader(http.StatusCreated)
		io.WriteString(w, allowed) //nolint:errcheck // The client would report it.
	}))
	defer server.Close()
	a := &attributes.Attributes{
		User: attributes.User{Name: "alice", UID: "7", Groups: []string{"dev"}, Extra: map[string][]string{"scopes": {"read"}}},
		Verb: "list", ResourceRequest: true, Namespace: "ns", APIGroup: "apps", APIVersion: "v1", Resource: "deployments", Subresource: "scale", Name: "web",
		FieldSelector: []metav1.FieldSelectorRequirement{{Key: "metadata.name", Operator: "In", Values: []string{"web"}}},
		LabelSelector: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "Exists"}},
	}
	const request = `POST /authorize?timeout=30s application/json {"kind":"SubjectAccessReview","apiVersion":"authorization.k8s.io/%s","metadata":{},` +
		`"spec":{"resourceAttributes":{"namespace":"ns","verb":"list","group":"apps","version":"v1","resource":"deployments","subresource":"scale","name":"web",` +
		`"fieldSelector":{"requirements":[{"key":"metadata.name","operator":"In","values":["web"]}]},` +
		`"labelSelector":{"requirements":[{"key":"tier","operator":"Exists"}]}},"user":"alice",%s},"status":{"allowed":false}}`
	for version, want := range map[string]string{
		"":   fmt.Sprintf(request, "v1beta1", `"extra":{"scopes":["read"]},"uid":"7","group":["dev"]`),
		"v1": fmt.Sprintf(request, "v1", `"groups":["dev"],"extra":{"scopes":["read"]},"uid":"7"`),
	} {
		engine := newEngine(t, webhook.Config{Connection: &rest.Config{Host: server.URL + "/authorize/"}, Version: version})
		expect(t.Context(), t, engine, a, engines.Allow, false)
		if got := <-sent; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestCustomDialer(t *testing.T) {
	closed := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, allowed) })) //nolint:errcheck // The client would report it.
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			close(closed)
		}
	}
	server.Start()
	defer server.Close()
	var dialed []string
	engine := newEngine(t, webhook.Config{Connection: &rest.Config{
		Host: "http://localhost:1/authorize",
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			dialed = append(dialed, address)
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		},
	}})
	expect(t.Context(), t, engine, question("alice"), engines.Allow, false)
	if len(dialed) != 1 || dialed[0] != "localhost:1" {
		t.Errorf("dialed %q", dialed)
	}
	engine.Close()
	<-closed
}
