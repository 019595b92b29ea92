//go:build e2e

package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

const bodyRoutes = `apiVersion: kube-extauthz.github.io/v1
kind: RouteMap
routes:
- {name: upload, match: {path: /upload}, require: [{resource: orders, namespace: a}]}
- {name: rpc, match: {methods: [POST], path: /rpc}, require: [{resource: orders, namespace: "{body.tenant}"}]}
`

// bodyTest is the module before a backend that answers with the digest of a body, and its trailer.
type bodyTest struct {
	*gateway
	// begun has a signal once the backend has a first byte of an upload.
	begun chan struct{}
}

func startBodyTest(t *testing.T, s shipped, flags ...string) bodyTest {
	begun := make(chan struct{}, 1)
	backend := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sum := sha256.New()
		if _, err := io.CopyN(sum, r.Body, 1); err == nil && r.URL.Path == "/upload" {
			begun <- struct{}{}
		}
		_, _ = io.Copy(sum, r.Body) // A short body fails the comparison.
		_, _ = fmt.Fprintf(w, "%x%s", sum.Sum(nil), r.Trailer.Get("Note"))
	}))
	backend.Config.Protocols = protocols(2)
	backend.Start()
	t.Cleanup(backend.Close)
	flags = append(flags, "--routes="+testkit.File(t, "routes.yaml", bodyRoutes),
		"--policy="+testkit.File(t, "rbac.yaml", orderRoles()), "--token-auth-file="+testkit.File(t, "tokens.csv", tokens))
	return bodyTest{s.below("connect_timeout: 1s", http2Options).start(t, backend.Listener.Addr().String(), flags...), begun}
}

// protocols has just that version of HTTP, without TLS.
func protocols(version int) *http.Protocols {
	p := new(http.Protocols)
	p.SetHTTP1(version == 1)
	p.SetUnencryptedHTTP2(version == 2)
	return p
}

// framing is how a client sends a body.
type framing struct {
	version int
	sized   bool
	// note goes in a trailer.
	note string
}

func framings() map[string]framing {
	return map[string]framing{
		"Content-Length": {1, true, ""}, "chunked": {1, false, ""},
		"HTTP/2": {2, true, ""}, "HTTP/2 without a length": {2, false, ""}, "HTTP/2 with trailers": {2, false, "the end"},
	}
}

func (f framing) digest(body string) string {
	return fmt.Sprintf("%x%s", sha256.Sum256([]byte(body)), f.note)
}

// post returns the backend's answer, or else what went wrong.
func (g bodyTest) post(f framing, path, token string, body io.Reader, size int) string {
	request := testkit.Must(http.NewRequestWithContext(g.t.Context(), http.MethodPost, "http://"+g.address+path, io.NopCloser(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	if f.sized {
		request.ContentLength = int64(size)
	}
	if f.note != "" {
		request.Trailer = http.Header{"Note": {f.note}}
	}
	client := http.Client{Timeout: testkit.Patience, Transport: &http.Transport{Protocols: protocols(f.version)}}
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close() //nolint:errcheck // It was only read.
	if response.Header.Get("X-Authz-Decision-Id") != "" {
		return fmt.Sprint(response.StatusCode, " by us")
	}
	answer, _ := io.ReadAll(response.Body)
	return string(answer)
}

// orderFor makes a body with its tenant last, so that only the whole of it can be decided.
func orderFor(tenant string, size int) string {
	const opening = `{"text":"`
	closing := `","tenant":"` + tenant + `"}`
	return opening + strings.Repeat("0123456789", size/10)[:size-len(opening)-len(closing)] + closing
}

func TestEnvoyModuleLetsAnUploadStream(t *testing.T) {
	t.Parallel()
	webhook := startHeldWebhook(t)
	g, body := startBodyTest(t, module(), webhook.flags...), orderFor("a", 3<<20)
	for name, f := range framings() {
		// Bob's upload must wait for the webhook.
		for _, token := range []string{"ann-token", "bob-token"} {
			rest, finish := io.Pipe()
			answer := make(chan string, 1)
			go func() {
				answer <- g.post(f, "/upload", token, io.MultiReader(strings.NewReader(body[:2<<20]), rest), len(body))
			}()
			if token == "bob-token" {
				verdict := webhook.next()
				time.Sleep(100 * time.Millisecond) // For more to arrive than Envoy will hold.
				if len(g.begun)+len(answer) > 0 {
					t.Fatalf("%s: the upload went on, or was answered, before its verdict", name)
				}
				verdict <- true
			}
			receive(t, name+": the backend has the first bytes", g.begun)
			testkit.Must(io.WriteString(finish, body[2<<20:]))
			testkit.Check(t, finish.Close())
			if got := <-answer; got != f.digest(body) {
				t.Errorf("%s with %s: got %s, want %s", name, token, got, f.digest(body))
			}
		}
	}
}

func TestEnvoyModuleReadsABodyThatARouteNeeds(t *testing.T) {
	t.Parallel()
	const buffer = `- name: buffer
  typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.buffer.v3.Buffer, max_request_bytes: 8388608}`
	for name, test := range map[string]struct {
		envoy shipped
		limit int
	}{
		"as shipped":            {module(), 1 << 20},
		"a raised limit":        {module().inModule("maxBodyBytes: 3Mi"), 3 << 20},
		"a small Envoy buffer":  {module().inPlaceOf("filter_chains:", "per_connection_buffer_limit_bytes: 32768\nfilter_chains:"), 1 << 20},
		"after a buffer filter": {module().below("http_filters:", buffer), 1 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			g := startBodyTest(t, test.envoy)
			for name, f := range framings() {
				expect := func(want, body string) {
					if got := g.post(f, "/rpc", "ann-token", strings.NewReader(body), len(body)); got != want {
						t.Errorf("%s, %d bytes: got %s, want %s", name, len(body), got, want)
					}
				}
				for _, size := range []int{100, 40 << 10, test.limit} {
					expect(f.digest(orderFor("a", size)), orderFor("a", size))
					expect("403 by us", orderFor("b", size))
				}
				expect("413 by us", orderFor("a", test.limit+1))
			}
		})
	}
}

func TestEnvoyModuleRefusesALargeBodyBeforeItsEnd(t *testing.T) {
	t.Parallel()
	g := startBodyTest(t, module().inModule("maxBodyBytes: 1Ki"))
	for name, request := range map[string]string{
		"with a length": head("POST /rpc", asAnn, "Content-Type: application/json", "Content-Length: 1025"),
		"without one":   head("POST /rpc", asAnn, "Content-Type: application/json", chunked) + chunk(orderFor("a", 1025)),
	} {
		reply, err := g.connect().exchangeText(request)
		if err != nil || reply.status != http.StatusRequestEntityTooLarge || g.logged(reply).Status != reply.status {
			t.Errorf("%s: got %+v, %v", name, reply, err)
		}
	}
}

func TestEnvoyModuleKeepsABodyWhileAWebhookIsAsked(t *testing.T) {
	t.Parallel()
	kubeconfig, _ := kube.StartAllowingWebhook(t)
	g := startBodyTest(t, module(), webhookFlags(testkit.File(t, "kubeconfig", kubeconfig))...)
	for name, f := range framings() {
		for _, body := range []string{orderFor("b", 100), orderFor("b", 1<<20)} {
			if got := g.post(f, "/rpc", "ann-token", strings.NewReader(body), len(body)); got != f.digest(body) {
				t.Errorf("%s, %d bytes: got %s, want %s", name, len(body), got, f.digest(body))
			}
		}
	}
}
