package serving

import (
	"context"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/server/console"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

// consoleFeed tells the console what the server does. It is nil when the console is off, and then does nothing.
type consoleFeed struct {
	console *console.Console
	// decisions is a log of its own, so that --decision-log can be off or stalled.
	decisions *telemetry.DecisionLog
}

// consoleDoor sets s.console, which its drain ends.
func (s *server) consoleDoor() *door {
	if s.ConsoleAddress == "" {
		return &door{drain: func(context.Context) {}}
	}
	c := console.New()
	s.console = &consoleFeed{c, telemetry.NewDecisionLog(&c.Recent, s.Log.With().Str("flag", "--console-addr").Logger())}
	d := s.httpDoor("--console-addr", s.ConsoleAddress, c.Handler(), nil)
	d.whyLocal = "the console shows the policy to whoever connects: use a loopback address or a Unix socket"
	drain := d.drain
	d.drain = func(ctx context.Context) {
		// Neither a browser nor a profile is worth delaying shutdown for.
		ended, end := context.WithCancel(ctx)
		end()
		drain(ended)
		_ = s.console.decisions.Close() // Its destination is memory, which does not stall.
	}
	return d
}

func (f *consoleFeed) record(r *extauthz.Result) {
	if f != nil {
		f.decisions.Record(r)
	}
}

func (f *consoleFeed) published(next *snapshot.Built, clusterWarnings problem.List, refusal error) {
	if f != nil {
		f.console.SetSnapshot(next, slices.Concat(next.Problems, clusterWarnings), refusal)
	}
}

func (f *consoleFeed) reloaded(files telemetry.Files, errs problem.List) {
	if f != nil {
		f.console.SetReloaded(string(files), errs)
	}
}
