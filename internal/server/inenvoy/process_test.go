package inenvoy_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/server/inenvoy"
	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// output is a destination that can be made to panic once.
type output struct {
	testkit.Output
	panics atomic.Bool
}

func (o *output) Write(p []byte) (int, error) {
	if o.panics.Swap(false) {
		panic("a bug")
	}
	return o.Output.Write(p)
}

type process struct {
	*inenvoy.Process
	stdout, stderr output
}

func start(t *testing.T) *process {
	p := new(process)
	p.Process = inenvoy.NewProcess(&p.stdout, &p.stderr)
	t.Cleanup(p.Close)
	return p
}

func config(flags ...string) []byte {
	return testkit.Must(json.Marshal(map[string][]string{"flags": testkit.TrustHeaders(flags...)}))
}

func policyFor(t *testing.T, user string) string {
	return "--policy=" + testkit.File(t, "policy.yaml", testkit.Bind(user, "view", "dev"))
}

type hook struct {
	status int
	call   *module.Call
	woken  chan struct{}
}

func (h *hook) Order(order *module.Order) {
	h.status = map[module.Action]int{module.Pass: 200, module.Refuse: order.Status}[order.Action]
}

func (h *hook) Keep(call *module.Call) func() {
	h.call, h.woken = call, make(chan struct{}, 1)
	return func() { h.woken <- struct{}{} }
}

func status(f *inenvoy.Filter, user string) int {
	var h hook
	f.Begin(&h, &module.Incoming{Ended: true, Headers: attributes.Headers{
		{Name: ":method", Value: "GET"}, {Name: ":path", Value: "/api/v1/namespaces/dev/pods"}, {Name: "x-remote-user", Value: user},
	}})
	if h.call != nil {
		<-h.woken
		h.call.Resume(&h, false)
		h.call.Close()
	}
	return h.status
}

// metrics is empty if nothing answers.
func metrics(address string) string {
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return serving.Dial(ctx, address) },
	}}
	response, err := client.Get("http://localhost/metrics")
	if err != nil {
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	return string(testkit.Must(io.ReadAll(response.Body)))
}

func TestFiltersWithTheSameFlagsShareAService(t *testing.T) {
	p, flags := start(t), config(policyFor(t, "ann"))
	first, second := testkit.Must(p.NewFilter(flags)), testkit.Must(p.NewFilter(flags))
	first.Close()
	if got := status(second, "ann"); got != 200 {
		t.Errorf("got %d", got)
	}
	second.Close()
	if got := status(testkit.Must(p.NewFilter(flags)), "bob"); got != 403 {
		t.Errorf("got %d", got)
	}
	p.Close()
	if log := p.stderr.String(); strings.Count(log, "policy loaded") != 2 || strings.Contains(log, "listening") || strings.Count(p.stdout.String(), "\n") != 2 {
		t.Errorf("the logs are:\n%s%s", log, &p.stdout)
	}
}

func TestTheNewestServiceHasAnAddressThatSeveralName(t *testing.T) {
	p, address := start(t), "unix:"+testkit.SocketDir(t)+"/admin"
	old := testkit.Must(p.NewFilter(config(policyFor(t, "ann"), "--admin-addr="+address)))
	status(old, "ann")
	isOld := func() bool { return strings.Contains(metrics(address), `engine="RBAC"`) }

	if _, err := p.NewFilter(config("--policy=/missing", "--admin-addr="+address)); err == nil || !strings.Contains(err.Error(), "/missing") {
		t.Errorf("got %v", err)
	}
	testkit.Eventually(t, "the old service still has the address", isOld)
	updated := testkit.Must(p.NewFilter(config(policyFor(t, "bob"), "--admin-addr="+address)))
	if metrics(address) == "" || isOld() {
		t.Error("the new service does not have the address")
	}
	old.Close()
	testkit.Eventually(t, "the old one has stopped", func() bool { return strings.Contains(p.stderr.String(), "shutting down") })
	if !strings.Contains(metrics(address), "kube_extauthz_open_streams 0") {
		t.Error("the address went with the old service")
	}
	updated.Close()
	testkit.Eventually(t, "the address is closed", func() bool { return metrics(address) == "" })
}

func TestAfterAPanicInTheBackgroundTheServiceStartsAfresh(t *testing.T) {
	p, address := start(t), "unix:"+testkit.SocketDir(t)+"/admin"
	var during atomic.Int32
	filter := testkit.Must(p.NewFilter(config(policyFor(t, "ann"), "--admin-addr="+address)))
	guard.OnPanic(func(err error) {
		p.Restart(err)
		during.Store(int32(status(filter, "ann")))
	})
	p.stdout.panics.Store(true)
	status(filter, "ann")
	testkit.Eventually(t, "a request gets 503", func() bool { return during.Load() == 503 })
	testkit.Eventually(t, "the service is back", func() bool { return status(filter, "ann") == 200 })
	testkit.Eventually(t, "the logs and the metrics work", func() bool {
		return strings.Contains(p.stdout.String(), `"allowed":true`) && strings.Contains(p.stderr.String(), "panic: a bug") && metrics(address) != ""
	})
}

func TestFaultsInTheFlagsAreNamed(t *testing.T) {
	p := start(t)
	broken := "--policy=" + testkit.File(t, "policy.yaml", "kind: [")
	for flag, want := range map[string]string{
		"--polcy=p": "unknown flag: --polcy", "RBAC": `"RBAC" is no flag`, "--routes=": "the value is empty", broken: "policy.yaml:",
	} {
		_, err := p.NewFilter(config(flag))
		for _, err := range []error{err, p.Validate(config(flag))} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v", flag, err)
			}
		}
	}
	address := "unix:" + testkit.SocketDir(t) + "/admin"
	if _, err := p.NewFilter(config("--admin-addr="+address, "--console-addr="+address)); err == nil || !strings.Contains(err.Error(), "--console-addr") {
		t.Errorf("with one address twice, got %v", err)
	}
	testkit.Check(t, p.Validate(config(policyFor(t, "ann"), "--admin-addr="+address)))
	if p.Close(); strings.Contains(p.stderr.String(), "answers 503") || metrics(address) != "" {
		t.Errorf("a service outlived its failed start:\n%s", &p.stderr)
	}
}
