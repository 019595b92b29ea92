package decisionlog

import (
	"hash/maphash"
	"slices"
	"strings"
)

// maxOpenRequests is how many long-running requests are sure to be remembered. One that is forgotten counts twice.
const maxOpenRequests = 400_000

// stages picks one event of each request. The first stage comes before the decision, so it never counts.
// A long-running request has two more, and either may be outside the log, so the first to be read counts.
type stages struct {
	seed        maphash.Seed
	open, older map[uint64]struct{}
}

func newStages() *stages { return &stages{seed: maphash.MakeSeed(), open: map[uint64]struct{}{}} }

func (s *stages) counts(e *event) bool {
	if e.Stage == stageReceived {
		return false
	}
	if e.Annotations.Method != nil {
		return true
	}
	// A client can choose its request's id, so that alone would let one request hide another.
	key := maphash.Comparable(s.seed, [...]string{e.AuditID, e.Received, e.User.Name, e.Verb, e.RequestURI})
	for _, open := range [...]map[uint64]struct{}{s.open, s.older} {
		if _, seen := open[key]; seen {
			delete(open, key)
			return false
		}
	}
	if e.Stage == stageStarted || e.longRunning() {
		if len(s.open) == maxOpenRequests {
			s.older, s.open = s.open, map[uint64]struct{}{}
		}
		s.open[key] = struct{}{}
	}
	return true
}

// longRunning is kube-apiserver's rule for the requests that have the stage ResponseStarted.
func (e *event) longRunning() bool {
	if e.ObjectRef == nil {
		return strings.HasPrefix(e.RequestURI, "/debug/pprof/")
	}
	return e.Verb == "watch" || e.Verb == "proxy" || slices.Contains([]string{"attach", "exec", "proxy", "log", "portforward"}, e.ObjectRef.Subresource)
}
