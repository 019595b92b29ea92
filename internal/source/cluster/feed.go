package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// retries pause for at most two seconds. With client-go's half minute and more,
// revocations would lag that long behind an API server that is back.
func retries() *wait.Backoff {
	return &wait.Backoff{Duration: 125 * time.Millisecond, Factor: 2, Jitter: 1, Cap: time.Second, Steps: math.MaxInt32}
}

// feed keeps one kind up to date. It is both ends of a reflector.
type feed struct {
	*Follower
	kind
	pulse *pulse

	// listed is the last list, without its objects.
	listed listing
	// watched is when the last watch was opened.
	watched time.Time
}

// listing is a whole list, converted. It passes through the reflector as one item.
type listing struct {
	metav1.TypeMeta
	objects        table
	server         string
	started, ended time.Time
}

func (l *listing) DeepCopyObject() runtime.Object { panic("a listing is handed on, not copied") }

// listWatch keeps the reflector to lists. Streamed initial events need a
// recent etcd, and our pages are as light.
type listWatch struct{ *cache.ListWatch }

func (listWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (f *feed) run(ctx context.Context) {
	// Failures are logged by the Follower, once for all feeds.
	quiet := logr.Discard()
	ctx = logr.NewContext(ctx, quiet)
	ends := listWatch{&cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}}
	for backoff := retries(); ctx.Err() == nil; {
		reflector := cache.NewReflectorWithOptions(ends, nil, f, cache.ReflectorOptions{Name: f.pulse.name, Logger: &quiet, Backoff: retries()})
		started := time.Now()
		err := reflector.ListAndWatchWithContext(ctx)
		if time.Since(started) > longestWatch {
			backoff = retries()
		}
		pause := backoff.Step()
		if f.optional && apierrors.IsNotFound(err) {
			f.accept(&listing{objects: table{}, started: time.Now()})
			pause = f.options.period()
		} else if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
			pause = max(pause, min(time.Duration(seconds)*time.Second, f.options.period()))
		}
		// If lists work and watches do not, the server gets as much rest as work.
		remote.Sleep(ctx, max(pause, f.listed.ended.Sub(f.listed.started)-time.Since(f.listed.ended)))
	}
}

// list ignores the reflector's options, which accept an old copy and ask for
// it in one piece.
func (f *feed) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	client := f.client.Load()
	l := &listing{server: client.server.String(), started: time.Now()}
	// Only this feed changes its table, and not while it lists.
	f.mu.Lock()
	known := f.store.tables[f.resource.Resource]
	f.mu.Unlock()
	objects, version, err := client.list(ctx, &f.kind, known)
	if err != nil {
		return nil, f.report(ctx, err)
	}
	l.objects, l.ended = objects, time.Now()
	return &metainternalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: version}, Items: []runtime.Object{l}}, nil
}

// report records and returns an error, unless it is part of normal life.
func (f *feed) report(ctx context.Context, err error) error {
	routine := apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || f.optional && apierrors.IsNotFound(err)
	if !routine && !errors.Is(ctx.Err(), context.Canceled) {
		f.fail(f.pulse, err)
	}
	return err
}

func (f *feed) accept(l *listing) {
	f.mu.Lock()
	f.store.replace(f.resource.Resource, l.objects)
	f.mu.Unlock()
	f.listed = listing{server: l.server, started: l.started, ended: l.ended}
	f.confirm(f.pulse, l.started)
}

func (f *feed) put(event any, convert func(runtime.Object) entry) error {
	object, ok := event.(runtime.Object)
	if !ok {
		return fmt.Errorf("unexpected %T in a watch", event)
	}
	k, err := keyOf(object)
	if err != nil {
		return err
	}
	if f.custom {
		// The decoder clears an event's kind, which a Go type would otherwise tell.
		object.GetObjectKind().SetGroupVersionKind(f.object.GetObjectKind().GroupVersionKind())
	}
	e := convert(object)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.store.put(f.resource.Resource, k, e) {
		f.signal()
	}
	return nil
}

// These five make a feed a cache.ReflectorStore.

func (f *feed) Add(object any) error    { return f.put(object, entryOf) }
func (f *feed) Update(object any) error { return f.put(object, entryOf) }
func (f *feed) Resync() error           { return nil }

func (f *feed) Delete(object any) error {
	return f.put(object, func(runtime.Object) entry { return entry{} })
}

func (f *feed) Replace(items []any, _ string) error {
	f.accept(items[0].(*listing))
	return nil
}
