package serving

import (
	"context"

	"github.com/kube-extauthz/kube-extauthz/extauthz"
)

// observe hands a result to all that report on decisions.
func (s *server) observe(ctx context.Context, r *extauthz.Result) {
	s.metrics.Record(r)
	s.console.record(r)
	if s.decisions != nil {
		s.decisions.Record(r)
	}
	if s.tracer != nil {
		s.tracer.Record(ctx, r)
	}
}
