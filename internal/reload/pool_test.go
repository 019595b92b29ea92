package reload_test

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

// countingServer is a webhook, a TokenReview service and an issuer that accept
// everyone. It counts its connections.
type countingServer struct {
	*httptest.Server
	*testkit.Connections
	ca  *testkit.Certificate
	key testkit.SigningKey
	// While holding is set, requests wait for release. held counts them.
	holding atomic.Bool
	held    atomic.Int64
	release chan struct{}
}

func startCountingServer(t *testing.T, protocol string) *countingServer {
	s := &countingServer{ca: testkit.NewCA(), key: testkit.NewSigningKey("k", "ES256"), release: make(chan struct{})}
	answers := map[string]string{
		"webhook":     `{"status": {"allowed": true}}`,
		"tokenreview": `{"status": {"authenticated": true, "user": {"username": "ann"}}}`,
		"jwks":        testkit.JWKS(s.key),
	}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		testkit.Must(io.ReadAll(r.Body)) // Only then does HTTP/1 notice a client that hangs up.
		if s.holding.Load() {
			s.held.Add(1)
			select {
			case <-s.release:
			case <-r.Context().Done():
			}
		}
		_, _ = io.WriteString(w, answers[path.Base(r.URL.Path)])
	}))
	s.Connections = testkit.CountConnections(s.Config)
	s.EnableHTTP2, s.TLS = protocol == "HTTP2", &tls.Config{Certificates: []tls.Certificate{s.ca.Server().TLS()}}
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

// pooled is a Reloader whose snapshots have one client, which asks a countingServer.
type pooled struct {
	*kept
	*countingServer
	kind string
}

// forEachClient also checks that closing the Reloader leaves nothing behind.
func forEachClient(t *testing.T, kinds []string, test func(*testing.T, pooled)) {
	for _, kind := range kinds {
		for _, protocol := range []string{"HTTP1", "HTTP2"} {
			t.Run(kind+"/"+protocol, func(t *testing.T) {
				p := pooled{countingServer: startCountingServer(t, protocol), kind: kind}
				before := goleak.IgnoreCurrent()
				p.kept = keep(t, p.options, "policy/a.yaml", "", "kubeconfig", p.kubeconfig("first"))
				test(t, p)
				p.reloader.Close()
				p.ExpectOpen(t, 0)
				goleak.VerifyNone(t, before)
			})
		}
	}
}

func (p pooled) options(path func(string) string) (o snapshot.Options) {
	switch p.kind {
	case "webhook":
		o.Policy.Modes, o.Policy.Webhook = []string{"Webhook"}, snapshot.WebhookOptions{ConfigFile: path("kubeconfig"), Version: "v1"}
	case "tokenreview":
		o.Identity = reviewedBy(path("kubeconfig"))
	case "keys":
		o.Identity = identityOf("--api-audiences=cluster", "--service-account-issuer=cluster", "--service-account-kubeconfig", path("kubeconfig"))
	}
	return o
}

// kubeconfig gives each version another URL, and so another client.
func (p pooled) kubeconfig(version string) string {
	return kube.Kubeconfig(p.URL+"/"+version+"/"+p.kind, p.ca, "ours")
}

// ask fails unless the snapshot's client gets an answer.
func (p pooled) ask(ctx context.Context, s *snapshot.Built) error {
	if p.kind == "webhook" {
		_, err := s.Authorizer.Authorize(ctx, &attributes.Attributes{User: attributes.User{Name: "ann"}})
		return err
	}
	token := p.key.Sign(testkit.NewClaims("cluster", testkit.Claims{
		"aud": "cluster", "sub": "system:serviceaccount:dev:web",
		"kubernetes.io": testkit.Claims{"namespace": "dev", "serviceaccount": testkit.Claims{"name": "web", "uid": "1"}},
	}))
	_, err := s.Authenticator.Authenticate(ctx, &attributes.Request{Headers: attributes.Headers{{Name: "authorization", Value: "Bearer " + token}}})
	return err
}

// askSlowly returns once the server holds the request.
func (p pooled) askSlowly(ctx context.Context, t *testing.T, s *snapshot.Built) (outcome func() error) {
	p.holding.Store(true)
	done := make(chan error, 1)
	go func() { done <- p.ask(ctx, s) }()
	testkit.Eventually(t, "the request arrives", func() bool { return p.held.Load() > 0 })
	return func() error { return <-done }
}

var (
	// An issuer's keys need a connection only while they are fetched.
	connectedClients = []string{"webhook", "tokenreview"}
	allClients       = []string{"webhook", "tokenreview", "keys"}
)

func TestAReloadClosesWhatItReplaces(t *testing.T) {
	forEachClient(t, connectedClients, func(t *testing.T, p pooled) {
		testkit.Check(t, p.ask(t.Context(), p.served))
		p.ExpectOpen(t, 1)
		p.loads("kubeconfig", p.kubeconfig("second"))
		p.ExpectOpen(t, 0)
		testkit.Check(t, p.ask(t.Context(), p.served))
		p.ExpectOpen(t, 1)
	})
}

func TestAReloadClosesWhatADiscardedLoadMade(t *testing.T) {
	forEachClient(t, connectedClients, func(t *testing.T, p pooled) {
		testkit.Write(t, p.path("kubeconfig"), p.kubeconfig("discarded"))
		testkit.Check(t, p.ask(t.Context(), p.reloader.Discard()))
		p.ExpectOpen(t, 1)
		p.loads("kubeconfig", p.kubeconfig("first"))
		p.ExpectOpen(t, 0)
	})
}

func TestAReloadClosesNothingThatMayBeServed(t *testing.T) {
	forEachClient(t, allClients, func(t *testing.T, p pooled) {
		for _, change := range [][]string{
			{"policy/a.yaml", "# Another file changes."},
			{"kubeconfig", broken},
			{"kubeconfig", p.kubeconfig("first"), "policy/a.yaml", broken},
			{"policy/a.yaml", ""},
		} {
			_ = p.reload(change) // Some are meant to fail.
			testkit.Check(t, p.ask(t.Context(), p.served))
			if opened := p.Opened(); opened != 1 {
				t.Fatalf("%d connections were made by the change %q", opened, change)
			}
		}
	})
}

func TestCredentialsThatRotateDuringAFailedReloadAreKept(t *testing.T) {
	forEachClient(t, connectedClients, func(t *testing.T, p pooled) {
		rotate := func(token string) {
			p.fails("policy/a.yaml", broken, "kubeconfig", kube.Kubeconfig(p.URL+"/first/"+p.kind, p.ca, token))
			testkit.Check(t, p.ask(t.Context(), p.served))
			p.ExpectOpen(t, 1)
		}
		rotate("second")
		rotate("third")
		if opened := p.Opened(); opened != 2 {
			t.Errorf("two tokens took %d connections", opened)
		}
	})
}

func TestAReplacedClientFailsNoRequest(t *testing.T) {
	forEachClient(t, allClients, func(t *testing.T, p pooled) {
		older := p.served
		outcome := p.askSlowly(t.Context(), t, older)
		p.loads("kubeconfig", p.kubeconfig("second"))
		close(p.release)
		testkit.Check(t, outcome())
		p.ExpectOpen(t, 0)

		// This one had read the snapshot, but not yet come to the client.
		testkit.Check(t, p.ask(t.Context(), older))
		p.ExpectOpen(t, 0)
	})
}

func TestAReplacedClientEndsACallThatNobodyWaitsFor(t *testing.T) {
	forEachClient(t, allClients, func(t *testing.T, p pooled) {
		ctx, cancel := context.WithCancel(t.Context())
		outcome := p.askSlowly(ctx, t, p.served)
		if cancel(); outcome() == nil {
			t.Error("a cancelled request was answered")
		}
		p.ExpectOpen(t, 1)
		p.loads("kubeconfig", p.kubeconfig("second"))
		p.ExpectOpen(t, 0)
	})
}
