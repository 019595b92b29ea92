package testkit

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
)

// ServeImpatiently runs a server that allows all on a gRPC address, until the test ends. It runs
// in this process, because no flag sets how soon idle connections are closed.
func ServeImpatiently(t testing.TB, address string, idleTimeout time.Duration) {
	t.Helper()
	var log Output
	options := serving.Options{GRPCAddress: address, IdleTimeout: idleTimeout, Log: zerolog.New(&log)}
	options.Sources = snapshot.Options{Policy: snapshot.PolicyOptions{Modes: []string{"AlwaysAllow"}}, Identity: authn.Options{Anonymous: true}}
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- serving.Run(ctx, options) }()
	t.Cleanup(func() {
		stop()
		Check(t, <-done)
	})
	Eventually(t, "the server is ready", func() bool { return len(done) > 0 || strings.Contains(log.String(), `"message":"ready"`) })
}
