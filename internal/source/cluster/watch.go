package cluster

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// watchInterval is the least time between two watches of one kind.
const watchInterval = 250 * time.Millisecond

// watch opens a short watch. Silence proves nothing, but a watch that the
// server ends when it was asked to has brought every change up to then.
func (f *feed) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	// The reflector opens the next watch at once, however soon the server ended the last.
	remote.Sleep(ctx, time.Until(f.watched.Add(watchInterval)))
	f.watched = time.Now()
	client := f.client.Load()
	if client.server.String() != f.listed.server {
		return nil, apierrors.NewResourceExpired("the version is another server's")
	}
	timeout := f.options.period()
	if f.overdue(f.pulse) {
		timeout = shortestWatch
	}
	s := &stream{feed: f, due: time.Now().Add(timeout)}
	s.ctx, s.cancel = context.WithDeadline(ctx, s.due.Add(f.options.patience()))
	var err error
	if s.events, err = client.watch(s.ctx, &f.kind, options.ResourceVersion, timeout); err != nil {
		defer s.cancel()
		return nil, f.report(s.ctx, err)
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "")
	s.Interface = watch.NewStreamWatcherWithLogger(logr.Discard(), s, reporter)
	return s, nil
}

// stream is one watch, and the decoder under it that sees how it ends.
type stream struct {
	watch.Interface
	feed   *feed
	events watch.Decoder
	due    time.Time
	ctx    context.Context
	cancel context.CancelFunc

	failed   bool
	complete atomic.Bool
}

func (s *stream) Decode() (watch.EventType, runtime.Object, error) {
	event, object, err := s.events.Decode()
	switch {
	case errors.Is(err, io.EOF):
		s.complete.Store(!s.failed && time.Now().After(s.due))
	case err != nil:
		_ = s.feed.report(s.ctx, err)
	case event == watch.Error:
		s.failed = true
		_ = s.feed.report(s.ctx, apierrors.FromObject(object))
	}
	return event, object, err
}

func (s *stream) Close() {
	s.cancel()
	s.events.Close()
}

// Stop is called once the reflector has stored the last event, so this is
// where the store is known to be up to date.
func (s *stream) Stop() {
	s.Interface.Stop()
	if s.complete.Load() {
		s.feed.confirm(s.feed.pulse, s.due)
	}
}
