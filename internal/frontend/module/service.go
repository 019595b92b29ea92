// Package module is the front end that runs inside Envoy, as a dynamic module. The binding in
// cmd/kube-extauthz-module calls it on Envoy's workers, where nothing may wait, and carries out its orders.
package module

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// maxHeldBodyBytes is for the bodies of all requests that are being decided, or are open streams.
const maxHeldBodyBytes = 256 << 20

// Core is the service behind the module.
type Core interface {
	frontend.Core
	// ReportMayWait tells that a log is so far behind that Report must not be called on a worker.
	ReportMayWait() bool
}

// Service is what the filters with the same flags share. It outlives a Core that has to be started again.
type Service struct {
	Counts StreamCounts

	core    atomic.Pointer[Core]
	bodies  *frontend.InFlight
	turns   remote.Turns
	streams streams
}

// NewService takes how many decisions may compute at once, beside those on workers. It answers 503 until it has a Core.
func NewService(processors int) *Service {
	s := &Service{bodies: frontend.NewInFlight(maxHeldBodyBytes), turns: make(remote.Turns, processors), streams: newStreams()}
	s.Attach(nil)
	return s
}

// Attach takes nil for no Core.
func (s *Service) Attach(core Core) {
	if core == nil {
		core = noCore{}
	}
	s.core.Store(&core)
	s.Published()
}

func (s *Service) current() Core { return *s.core.Load() }

type noCore struct{}

func (noCore) Current() (*decide.Decider, time.Time)  { return nil, time.Now() }
func (noCore) Report(context.Context, *decide.Answer) {}
func (noCore) ReportMayWait() bool                    { return false }

// asking puts a question to a Decider.
type asking func(context.Context, *decide.Decider, *decide.Question) *decide.Answer

func decideWhole(ctx context.Context, decider *decide.Decider, q *decide.Question) *decide.Answer {
	return decider.Decide(ctx, q)
}

// inTurn is for any goroutine but a worker's, so that a flood of costly requests leaves the workers their processors.
func (s *Service) inTurn(ctx context.Context, decider *decide.Decider, q *decide.Question, ask asking) (answer *decide.Answer) {
	if !s.turns.Do(ctx, func(ctx context.Context) { answer = ask(ctx, decider, q) }) {
		return frontend.Reject(decider, q, frontend.ErrOverloaded)
	}
	return answer
}
