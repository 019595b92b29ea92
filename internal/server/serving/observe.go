package serving

import (
	"context"
	"slices"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/reload"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

// Current implements frontend.Core.
func (s *server) Current() (*decide.Decider, time.Time) { return s.decider.Load(), time.Now() }

// Report hands an answer to all that report on decisions. None may keep it: its memory serves the next check.
func (s *server) Report(ctx context.Context, r *decide.Answer) {
	s.metrics.Record(r)
	if s.recent != nil {
		s.recent.Record(r)
	}
	if s.decisions != nil {
		s.decisions.Record(r)
	}
	if s.audit != nil {
		s.audit.Record(r)
	}
	if s.tracer != nil {
		s.tracer.Record(ctx, r)
	}
}

// Inquiry implements authzen.Core.
func (s *server) Inquiry() (inquiry decide.Inquiry) {
	if published := s.inquiry.Load(); published != nil {
		inquiry = *published
	}
	inquiry.Question.Time = time.Now()
	return inquiry
}

// ReportCall counts and logs every answer. The console and the traces get the first alone, or one batch would fill them.
func (s *server) ReportCall(ctx context.Context, groups [][]*decide.Answer) {
	for _, group := range groups {
		for _, answer := range group {
			s.metrics.Record(answer)
		}
		s.decisions.RecordBatch(group)
		s.audit.RecordBatch(group)
	}
	s.recent.RecordBatch(groups[0][:1])
	if s.tracer != nil {
		s.tracer.Record(ctx, groups[0][0])
	}
}

// ReportMayWait implements module.Core.
func (s *server) ReportMayWait() bool {
	return s.decisions.MayWait() || s.audit.MayWait() || s.recent.MayWait()
}

func (s *server) following(follower *cluster.Follower) {
	s.metrics.SetCluster(follower)
	s.Host.AwaitsCluster()
}

// publish makes a snapshot decide, after the metrics and the console know it.
func (s *server) publish(next *snapshot.Built) {
	s.metrics.SetSnapshot(next)
	if s.console != nil {
		s.console.SetSnapshot(next, slices.Concat(next.Problems, next.ClusterWarnings), next.Refusal)
	}
	decider, err := decide.New(next.Snapshot)
	utilruntime.Must(err)
	s.inquiry.Store(&decide.Inquiry{Decider: decider, Catalog: access.NewCatalog(next)})
	s.decider.Store(decider)
	s.readiness.setRefusing(next.Refusal != nil)
	s.Host.Published()
}

// reloaded shows a load of some files, which has no errors if it succeeded, in the metrics and the console.
func (s *server) reloaded(files reload.Files, errs problem.List) {
	s.metrics.Reloads.Record(string(files), len(errs) > 0)
	if s.console != nil {
		s.console.SetReloaded(string(files), errs)
	}
}
