package module

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

const (
	// Every stream is decided again this often, since an answer can change with no sign: by a condition on
	// the time, a withdrawn key or a webhook. Envoy takes another second to close an HTTP/1 connection.
	sweepInterval = 700 * time.Millisecond
	// A new snapshot starts a sweep at once, but only after this rest: a cluster can bring fifty in a second.
	sweepRest = 150 * time.Millisecond

	// A stream whose check has no answer lasts for outageGrace, so that a webhook's hiccup cuts nobody's shell.
	// It lasts only for changeGrace if the policy has changed, or what admitted it has expired.
	outageGrace = 30 * time.Second
	changeGrace = 500 * time.Millisecond
	// maxAsking leaves most of the calls that a webhook or a TokenReview may have in flight to new requests.
	maxAsking = 128
)

var (
	errOtherUser = errors.New("the credential now stands for another user")
	errUnchecked = errors.New("the credential could not be checked")
)

// StreamCounts are for the metrics.
type StreamCounts struct {
	Open  atomic.Int64
	Ended atomic.Uint64
}

type streams struct {
	mu   sync.Mutex
	open map[*stream]struct{}
	// published has a signal when there is a new snapshot, and asking one for each check that waits.
	published, asking chan struct{}
}

func newStreams() streams {
	return streams{open: map[*stream]struct{}{}, published: make(chan struct{}, 1), asking: make(chan struct{}, maxAsking)}
}

// stream is an open request that is checked again.
type stream struct {
	call *Call
	// id is that of the answer that admitted it, and user and uid are who the backend was told of.
	id, user, uid string
	filtered      bool
	asking        atomic.Bool

	// The call's lock guards the rest.
	allowedBy *decide.Decider
	routing   *decide.Routing
	until     time.Time
	// byWebhook tells that a webhook allowed its one check.
	byWebhook bool
	// deadline is set while its check has no answer.
	deadline time.Time
	over     bool
}

// watch has the call checked again until it is closed.
func (c *Call) watch(decider *decide.Decider, answer *decide.Answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wake == nil {
		return
	}
	c.stream = &stream{call: c, id: answer.ID, user: answer.User.Name, uid: answer.User.UID, filtered: answer.Filtered}
	c.stream.allow(decider, answer)
	all := &c.filter.streams
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open[c.stream] = struct{}{}
	c.filter.Counts.Open.Add(1)
}

func (st *stream) allow(decider *decide.Decider, answer *decide.Answer) {
	st.allowedBy, st.routing, st.until, st.deadline = decider, answer.Routing, answer.Until, time.Time{}
	st.byWebhook = answer.Decision.Engine == inspect.WebhookEngine && len(answer.Plan.Checks) == 1 && answer.Impersonator == nil
}

// forget needs the call's lock.
func (s *Service) forget(st *stream) {
	if st.over {
		return
	}
	st.over = true
	s.streams.mu.Lock()
	defer s.streams.mu.Unlock()
	delete(s.streams.open, st)
	s.Counts.Open.Add(-1)
}

// Published has the streams checked by a new snapshot.
func (s *Service) Published() {
	select {
	case s.streams.published <- struct{}{}:
	default:
	}
}

// CheckStreams runs until the context ends.
func (s *Service) CheckStreams(ctx context.Context) {
	var waiting guard.Group
	defer waiting.Wait()
	for remote.Sleep(ctx, sweepRest) {
		select {
		case <-s.streams.published:
		case <-time.After(sweepInterval - sweepRest):
		case <-ctx.Done():
			return
		}
		s.sweep(ctx, &waiting)
	}
}

// sweep waits for nothing but a log that is behind, so no stream holds up the end of another.
func (s *Service) sweep(ctx context.Context, waiting *guard.Group) {
	defer guard.Catch() // The next sweep must still come.
	s.streams.mu.Lock()
	open := slices.AppendSeq(make([]*stream, 0, len(s.streams.open)), maps.Keys(s.streams.open))
	s.streams.mu.Unlock()

	space := takeWorkspace()
	defer space.release()
	for _, st := range open {
		q := &space.question
		decider := s.prepare(st, q)
		q.Workspace, q.CannotWait = &space.Workspace, true
		if unsure := s.settle(st, decider, decider.Decide(context.Background(), q)); unsure && !st.asking.Swap(true) {
			waiting.Go(func() { s.checkWaiting(ctx, st) })
		}
	}
}

// prepare fills in the question, and returns who is to decide it.
func (s *Service) prepare(st *stream, q *decide.Question) (decider *decide.Decider) {
	st.call.mu.Lock()
	defer st.call.mu.Unlock()
	*q = st.call.question
	// A route that has come to read a body finds none, and refuses.
	q.Routing, q.BodyFollows, q.HasGoneOn = st.routing, false, true
	q.Filters = st.filtered // Any other has no sieve.
	decider, q.Time = s.current().Current()
	return decider
}

func (s *Service) checkWaiting(ctx context.Context, st *stream) {
	defer st.asking.Store(false)
	ctx, cancel := context.WithTimeout(ctx, st.call.filter.Timeout)
	defer cancel()
	select {
	case s.streams.asking <- struct{}{}:
		defer func() { <-s.streams.asking }()
	case <-ctx.Done():
		return
	}
	var q decide.Question
	decider := s.prepare(st, &q)
	s.settle(st, decider, s.inTurn(ctx, decider, &q, decideWhole))
}

// settle ends a stream that the answer does not allow. It returns true if the stream stays only for want of an answer.
func (s *Service) settle(st *stream, decider *decide.Decider, answer *decide.Answer) (unsure bool) {
	switch {
	case !answer.Passes() || answer.User.Name == st.user && answer.User.UID == st.uid:
	// A public route takes a caller for anonymous during an outage, and refuses a bad credential.
	case answer.Plan.Public && answer.User.Name == attributes.Anonymous:
		decide.Refuse(answer, cause.Unavailable, errUnchecked)
	default:
		decide.Refuse(answer, cause.Unauthenticated, errOtherUser)
	}
	unsure, ends := s.judge(st, decider, answer)
	if ends {
		st.call.post(&Order{Action: Reset})
		s.Counts.Ended.Add(1)
		answer.EndsStream = st.id
		// RBAC gives no reason when it finds no rule.
		answer.Decision.Reason = cmp.Or(answer.Decision.Reason, "nothing allows the request any more")
		frontend.Report(context.Background(), s.current(), answer)
	}
	return unsure
}

func (s *Service) judge(st *stream, decider *decide.Decider, answer *decide.Answer) (unsure, ends bool) {
	st.call.mu.Lock()
	defer st.call.mu.Unlock()
	switch {
	case st.over:
		return false, false
	case answer.Passes():
		st.allow(decider, answer)
		return false, false
	case answer.Status == http.StatusServiceUnavailable:
		// If the new policy has got as far as the webhook, it has taken nothing away.
		grace, asksAsBefore := outageGrace, st.byWebhook && len(answer.Plan.Checks) == 1 && answer.Attributes != nil
		if decider != st.allowedBy && !asksAsBefore || !st.until.IsZero() && !answer.Time.Before(st.until) {
			grace = changeGrace
		}
		if st.deadline = engines.Earlier(st.deadline, answer.Time.Add(grace)); answer.Time.Before(st.deadline) {
			return true, false
		}
	}
	s.forget(st)
	return false, true
}
