package serving

import (
	"context"

	"github.com/kube-extauthz/kube-extauthz/internal/server/console"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

// consoleEndpoint sets s.console, which its drain ends.
func (s *server) consoleEndpoint() *endpoint {
	if s.ConsoleAddress == "" {
		return &endpoint{drain: func(context.Context) {}}
	}
	s.console = console.New()
	// It is a log of its own, so that --decision-log can be off or stalled.
	s.recent = telemetry.NewDecisionLog(&s.console.Recent, s.Log.With().Str("flag", "--console-addr").Logger())
	e := s.httpEndpoint("--console-addr", s.ConsoleAddress, s.console.Handler(), nil)
	e.whyLocal = "the console shows the policy to whoever connects: use a loopback address or a Unix socket"
	drain := e.drain
	e.drain = func(ctx context.Context) {
		// Neither a browser nor a profile is worth delaying shutdown for.
		ended, end := context.WithCancel(ctx)
		end()
		drain(ended)
		_ = s.recent.Close() // Its destination is memory, which does not stall.
	}
	return e
}
