package reload_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/reload"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// These tests write within the 200 ms for which files must rest. Their clock is synctest's,
// so a busy machine cannot stretch a pause past that.

const (
	withinTheWindow = 190 * time.Millisecond
	settled         = 3 * time.Second
	listPods        = "/api/v1/pods"
)

type reloading struct {
	t       *testing.T
	dir     string
	service extauthz.Service
	log     testkit.Output
	failing atomic.Bool
	hangup  chan struct{}
}

// write gives the file the test's time, which the file system does not know.
func (r *reloading) write(name, text string) {
	path := filepath.Join(r.dir, name)
	testkit.Check(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	testkit.Check(r.t, os.WriteFile(path, []byte(text), 0o644))
	testkit.Check(r.t, os.Chtimes(path, time.Time{}, time.Now()))
}

// repeat calls step at that interval, until the returned function is called.
func (r *reloading) repeat(interval time.Duration, step func(n int)) (stop func()) {
	var done atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for n := 0; !done.Load(); n++ {
			step(n)
			time.Sleep(interval)
		}
	})
	stop = func() {
		done.Store(true)
		running.Wait()
	}
	r.t.Cleanup(stop)
	return stop
}

func (r *reloading) expect(token, target string, want int) {
	r.t.Helper()
	request := attributes.Request{Method: "GET", Target: target, Headers: attributes.Headers{{Name: "authorization", Value: "Bearer " + token}}}
	if got := r.service.Decide(context.Background(), request).Status; got != want {
		r.t.Errorf("%s got %d for %s, want %d", token, got, target, want)
	}
}

// sourcesIn takes flags in which DIR stands for a directory.
func sourcesIn(t *testing.T, dir, arguments string) (sources snapshot.Options) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.AddPolicy(flags, &sources)
	settings.AddIdentity(flags, &sources.Identity)
	testkit.Check(t, flags.Parse(strings.Fields(strings.ReplaceAll(arguments, "DIR", dir))))
	return sources
}

func withFiles(t *testing.T, policy, tokens string, test func(*reloading)) {
	withFlags(t, "--policy DIR --token-auth-file DIR/tokens.csv", map[string]string{"rbac.yaml": policy, "tokens.csv": tokens}, test)
}

func withFlags(t *testing.T, arguments string, first map[string]string, test func(*reloading)) {
	synctest.Test(t, func(t *testing.T) {
		r := &reloading{t: t, dir: t.TempDir(), hangup: make(chan struct{}, 1)}
		for name, text := range first {
			r.write(name, text)
		}
		options := reload.Options{
			Sources: sourcesIn(t, r.dir, arguments), PollOnly: true, Log: zerolog.New(&r.log),
			Publish:  func(next *snapshot.Built) { testkit.Check(t, r.service.Publish(next.Snapshot)) },
			Reloaded: func(_ reload.Files, errs problem.List) { r.failing.Store(len(errs) > 0) },
		}
		reloader := testkit.Must(reload.New(options))
		testkit.Check(t, reloader.Start(t.Context()))
		var running sync.WaitGroup
		running.Go(func() { reloader.Run(t.Context(), r.hangup) })
		t.Cleanup(func() {
			running.Wait()
			reloader.Close()
		})
		test(r)
	})
}

func TestAHalfWrittenFileIsNeverLoaded(t *testing.T) {
	// Without its last line, the role is valid and covers every pod.
	head := testkit.Bind("ann", "one", "") + "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: one}\n" +
		"rules:\n- apiGroups: ['']\n  resources: [pods]\n  verbs: [get]\n"
	withFiles(t, head+"  resourceNames: [p]\n", "a,ann,1\n", func(r *reloading) {
		r.repeat(time.Millisecond, func(int) { r.expect("a", listPods+"/other", 403) })
		for n := range 5 {
			r.write("rbac.yaml", head)
			r.hangup <- struct{}{}
			time.Sleep(withinTheWindow)
			r.write("rbac.yaml", fmt.Sprintf("%s  resourceNames: [p%d]\n", head, n))
			time.Sleep(settled)
			r.expect("a", fmt.Sprint(listPods, "/p", n), 200)
		}
	})
}

func TestAFileThatAnEditorMovesAwayIsNotTakenForDeleted(t *testing.T) {
	withFiles(t, testkit.Bind("ann", "view", ""), "a,ann,1\nb,bob,2\n", func(r *reloading) {
		r.repeat(time.Millisecond, func(int) { r.expect("a", listPods, 200) })
		file := filepath.Join(r.dir, "rbac.yaml")
		testkit.Check(r.t, os.Rename(file, file+"~"))
		r.hangup <- struct{}{}
		time.Sleep(withinTheWindow)
		r.write("rbac.yaml", testkit.Bind("ann", "view", "")+testkit.Bind("bob", "view", ""))
		time.Sleep(settled)
		r.expect("b", listPods, 200)
	})
}

func TestABusyManifestHoldsBackNoRevocation(t *testing.T) {
	bindings := testkit.Bind("ann", "view", "") + testkit.Bind("bob", "view", "")
	withFiles(t, bindings, "a1,ann,1\na2,ann,1\na3,ann,1\n", func(r *reloading) {
		// An interval that no look at the files shares, so that none meets a write.
		const interval = 20*time.Millisecond + time.Microsecond
		stop := r.repeat(interval, func(int) { r.write("rbac.yaml", bindings) })
		r.write("tokens.csv", "a2,ann,1\na3,ann,1\nc,cy,3\n")
		time.Sleep(settled)
		r.expect("a1", listPods, 401)
		r.expect("c", listPods, 403) // Only a whole load knows a new user.
		stop()

		stop = r.repeat(interval, func(n int) { r.write("rbac.yaml", fmt.Sprint(bindings, "# ", n)) })
		time.Sleep(settled)
		if !r.failing.Load() || !strings.Contains(r.log.String(), "the reload is held up: rbac.yaml keeps changing") {
			r.t.Errorf("a file that keeps changing is not reported:\n%s", &r.log)
		}
		r.write("tokens.csv", "a3,ann,1\nb,bob,2\n")
		time.Sleep(settled)
		r.expect("a2", listPods, 401)
		r.expect("a3", listPods, 200)
		r.expect("b", listPods, 401)

		stop()
		time.Sleep(settled)
		r.expect("b", listPods, 200)
		if r.failing.Load() {
			r.t.Error("the reload still counts as failing")
		}
	})
}

func TestABusyManifestHoldsBackNoOtherManifest(t *testing.T) {
	first := map[string]string{
		"busy.yaml": testkit.Bind("ann", "view", ""), "b.yaml": testkit.Bind("bob", "view", ""), "c.yaml": testkit.Bind("cy", "view", ""),
		"tokens.csv": "a,ann,1\nb,bob,2\nc,cy,3\n",
	}
	withFlags(t, "--policy DIR --token-auth-file DIR/tokens.csv", first, func(r *reloading) {
		r.repeat(20*time.Millisecond+time.Microsecond, func(n int) {
			r.write(".next", fmt.Sprint("# ", n))
			testkit.Check(r.t, os.Rename(filepath.Join(r.dir, ".next"), filepath.Join(r.dir, "busy.yaml")))
		})
		r.write("b.yaml", "")
		time.Sleep(time.Second + time.Millisecond)
		r.expect("b", listPods, 403)
		testkit.Check(r.t, os.Remove(filepath.Join(r.dir, "c.yaml")))
		time.Sleep(time.Second)
		r.expect("c", listPods, 403)
		r.expect("a", listPods, 200)
	})
}
