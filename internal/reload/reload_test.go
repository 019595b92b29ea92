package reload_test

import (
	"context"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/reload"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

func TestAReloadClosesTheWebhookThatItReplacesAndCloseTheLast(t *testing.T) {
	firstConfig, first := kube.StartAllowingWebhook(t)
	secondConfig, second := kube.StartAllowingWebhook(t)
	path := testkit.File(t, "kubeconfig", firstConfig)
	published := make(chan *snapshot.Built, 1)
	reloader := testkit.Must(reload.New(reload.Options{
		Sources: snapshot.Options{Policy: snapshot.PolicyOptions{
			Modes: []string{"Webhook"}, Webhook: snapshot.WebhookOptions{ConfigFile: path, Version: "v1"},
		}},
		Log:      zerolog.Nop(),
		Publish:  func(p *snapshot.Built) { published <- p },
		Reloaded: func(reload.Files, problem.List) {},
	}))
	askNext := func() {
		t.Helper()
		decision, err := (<-published).Authorizer.Authorize(t.Context(), &attributes.Attributes{User: attributes.User{Name: "ann"}})
		if decision.Verdict != engines.Allow {
			t.Fatalf("got %+v, %v", decision, err)
		}
	}
	testkit.Check(t, reloader.Start(t.Context()))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { reloader.Run(ctx, nil) })
	askNext()
	first.ExpectOpen(t, 1)

	testkit.Write(t, path, secondConfig)
	askNext()
	first.ExpectOpen(t, 0)
	second.ExpectOpen(t, 1)

	stop()
	running.Wait()
	reloader.Close()
	second.ExpectOpen(t, 0)
}
