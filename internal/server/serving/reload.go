package serving

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

// maxLoggedProblems bounds the log lines of one load.
const maxLoggedProblems = 100

// reloader keeps the published snapshot in step with the files, and the cluster if there is one.
type reloader struct {
	*server
	builder *snapshot.Builder
	keeper  *snapshot.Keeper
	watcher files.Watcher[*snapshot.Reload]
	// follower is nil without a cluster. With one, it does the publishing.
	follower *follower
	// revision is of the last good files. seen and problems are of the last load, good or bad.
	revision, seen string
	problems       problem.List
	// modes are those of the last good files.
	modes []string
}

func newReloader(s *server) (*reloader, error) {
	builder, err := snapshot.NewBuilder(s.Sources)
	if err != nil {
		return nil, err
	}
	r := &reloader{server: s, builder: builder, keeper: snapshot.NewKeeper(builder)}
	r.watcher = files.Watcher[*snapshot.Reload]{Load: r.keeper.Load, PollOnly: s.PollOnly, Log: s.Log}
	return r, nil
}

// start publishes the first snapshot, or returns all that is wrong with it.
func (r *reloader) start(ctx context.Context) error {
	first, err := r.load(ctx)
	if err == nil && r.Sources.Cluster.Enabled() {
		loaded := time.Now()
		r.follower, err = startFollower(ctx, r.server, first.Served.NeedsGraph())
		// The files may have revoked something during a long wait.
		if err == nil && time.Since(loaded) > time.Second {
			first, err = r.load(ctx)
		}
	}
	if err == nil {
		r.apply(first, true)
	}
	return err
}

func (r *reloader) load(ctx context.Context) (*snapshot.Reload, error) {
	loaded, err := r.watcher.First(ctx)
	if err == nil && loaded.Read.Err() != nil {
		return nil, loaded.Read.Problems
	}
	return loaded, err
}

func (r *reloader) run(ctx context.Context) {
	var following sync.WaitGroup
	if r.follower != nil {
		following.Go(func() { r.follower.run(ctx) })
	}
	r.watcher.Run(ctx, r.Reload, r.apply)
	following.Wait()
}

// retire leaves readiness to the caller from now on.
func (r *reloader) retire() {
	if r.follower != nil {
		r.follower.retire()
	}
}

// close follows the end of start or run.
func (r *reloader) close() {
	if r.follower != nil {
		r.follower.source.Stop()
	}
	r.builder.Close()
}

func (r *reloader) publish(next *snapshot.Built) {
	next.FollowKeys(r.Log)
	if r.follower != nil {
		r.follower.setFiles(next)
		return
	}
	r.metrics.SetSnapshot(next)
	r.console.published(next, nil, nil)
	utilruntime.Must(r.service.Publish(next.Snapshot))
}

// served is the revision that decisions carry.
func (r *reloader) served() string {
	if r.follower == nil {
		return r.revision
	}
	return r.follower.served()
}

// apply publishes a good snapshot, or the last good one without what a bad one revokes.
func (r *reloader) apply(reload *snapshot.Reload, forced bool) {
	lifted := r.keeper.Accept(reload)
	// Even at the same revision: a file may have a new name, and decisions name files.
	r.publish(reload.Served)
	next := reload.Read
	if !forced && next.Revision == r.seen && slices.Equal(next.Problems, r.problems) {
		return
	}
	r.seen, r.problems = next.Revision, next.Problems
	errs := next.Problems.Errors()
	r.reloaded(telemetry.PolicyFiles, errs)

	if len(errs) > 0 {
		r.logProblems(errs, zerolog.ErrorLevel)
		r.Log.Error().Int("errors", len(errs)).Str("revision", r.served()).Msg("reload failed; keeping the last good policy")
		return
	}
	r.warnOfModes(r.modes, next.Modes)
	r.revision, r.modes = next.Revision, next.Modes
	r.logProblems(next.Problems, zerolog.WarnLevel)
	r.warnOfLifted(lifted)
	r.Log.Info().Str("revision", r.served()).Int("objects", next.Loaded).Int("skipped", next.Skipped).
		Int("warnings", len(next.Problems)).Msg("policy loaded")
}

// warnOfLifted leaves a trace of a deny file that was absent or empty for a moment.
func (s *server) warnOfLifted(rules []*deny.Rule) {
	for _, rule := range rules[:min(len(rules), maxLoggedProblems)] {
		s.Log.Warn().Str("rule", rule.Name).Str("file", rule.File).Int("removed", len(rules)).
			Msgf("this reload removed the deny rule %s: what it denied may now be allowed", rule.Name)
	}
}

// reloaded shows a load of some files, which has no errors if it succeeded, in the metrics and the console.
func (s *server) reloaded(files telemetry.Files, errs problem.List) {
	s.metrics.Reloads.Record(files, len(errs) > 0)
	s.console.reloaded(files, errs)
}

func (s *server) logProblems(problems problem.List, level zerolog.Level) {
	for _, p := range problems[:min(len(problems), maxLoggedProblems)] {
		s.Log.WithLevel(level).Str("file", p.File).Int("line", p.Line).Msg(p.String())
	}
}
