//go:build e2e

package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func kubeconfigOf(t *testing.T, server *httptest.Server) string {
	return testkit.File(t, "kubeconfig", fmt.Sprintf("clusters: [{cluster: {server: %q}}]", server.URL))
}

// heldWebhook answers nothing until a test lets it.
type heldWebhook struct {
	t *testing.T
	// flags have it asked, each time, about what RBAC does not allow.
	flags []string
	asked chan chan<- bool
}

func startHeldWebhook(t *testing.T) *heldWebhook {
	h := &heldWebhook{t: t, asked: make(chan chan<- bool, 16)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		verdict := make(chan bool, 1)
		h.asked <- verdict
		select {
		case allowed := <-verdict:
			_, _ = fmt.Fprintf(w, `{"status": {"allowed": %t}}`, allowed)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	h.flags = webhookFlags(kubeconfigOf(t, server))
	return h
}

func webhookFlags(kubeconfig string) []string {
	return []string{
		"--authorization-mode=RBAC,Webhook", "--authorization-webhook-config-file=" + kubeconfig,
		"--authorization-webhook-cache-authorized-ttl=0", "--authorization-webhook-cache-unauthorized-ttl=0",
	}
}

// next waits until the webhook is asked, and returns where its verdict goes.
func (h *heldWebhook) next() chan<- bool {
	h.t.Helper()
	return receive(h.t, "the webhook is asked", h.asked)
}

func receive[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(testkit.Patience):
		t.Fatalf("gave up waiting until %s", what)
	}
	return value
}

func TestEnvoyModuleServesOthersWhileAWebhookStalls(t *testing.T) {
	t.Parallel()
	backend, _ := startEcho(t)
	webhook := startHeldWebhook(t)
	g := module().onOneWorker().start(t, backend, shopFlags(t, testkit.File(t, "rbac.yaml", orderRoles()), webhook.flags...)...)
	hold := func(path string) (verdict chan<- bool, status <-chan int) {
		answered := make(chan int, 1)
		go func() {
			reply, _ := g.try("GET "+path, "", asBob)
			answered <- reply.status
		}()
		return webhook.next(), answered
	}

	firstVerdict, first := hold(ownOrders)
	if reply := g.send("GET "+ownOrders, "", asAnn); reply.status != http.StatusOK {
		t.Errorf("a request that needs no webhook got %+v", reply)
	}
	secondVerdict, second := hold(otherOrders)
	secondVerdict <- false
	if status := receive(t, "the second request is answered", second); status != http.StatusForbidden || len(first) > 0 {
		t.Errorf("the second request got %d, and %d answers came to the first before its verdict", status, len(first))
	}
	firstVerdict <- true
	if status := receive(t, "the first request is answered", first); status != http.StatusOK {
		t.Errorf("the first request got %d", status)
	}
}

func TestEnvoyModuleGivesUpOnAWebhookAtItsTimeout(t *testing.T) {
	t.Parallel()
	// A wait ends just before its deadline. With the default timeout, that would be too early.
	const timeout, earliest = 3 * time.Second, 2500 * time.Millisecond
	backend, last := startEcho(t)
	webhook := startHeldWebhook(t)
	g := module().withItsTimeout().inModule(fmt.Sprint("timeout: ", timeout)).start(t, backend, shopFlags(t, testkit.File(t, "rbac.yaml", orderRoles()), webhook.flags...)...)
	conn := g.connect()
	sent := time.Now()
	reply, err := conn.exchange("GET "+ownOrders, "", asBob)
	waited := time.Since(sent)
	if err != nil || waited < earliest || reply.status != http.StatusServiceUnavailable || g.logged(reply).Status != reply.status {
		t.Errorf("after %s: got %+v, %v", waited, reply, err)
	}
	t.Logf("503 after %s", waited)

	webhook.next() <- true
	reply, err = conn.exchange("GET "+ownOrders, "", testkit.Bearer("unknown"))
	if reply.status != http.StatusUnauthorized || last.Load() != nil {
		t.Errorf("after a late allow, the next request got %+v, %v, and the backend got %+v", reply, err, last.Load())
	}
}
