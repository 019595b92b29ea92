package serving

import (
	"slices"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"context"

	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/reload"
)

// observe hands a result to all that report on decisions.
func (s *server) observe(ctx context.Context, r *extauthz.Result) {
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

// publish makes a snapshot decide, after the metrics and the console know it.
func (s *server) publish(next reload.Published) {
	s.metrics.SetSnapshot(next.Built)
	if s.console != nil {
		s.console.SetSnapshot(next.Built, slices.Concat(next.Problems, next.ClusterWarnings), next.Refusal)
	}
	utilruntime.Must(s.service.Publish(next.Snapshot))
	s.readiness.setRefusing(next.Refusal != nil)
}

// reloaded shows a load of some files, which has no errors if it succeeded, in the metrics and the console.
func (s *server) reloaded(files reload.Files, errs problem.List) {
	s.metrics.Reloads.Record(string(files), len(errs) > 0)
	if s.console != nil {
		s.console.SetReloaded(string(files), errs)
	}
}
