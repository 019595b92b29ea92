package acceptance_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	allowedTarget   = "/api/v1/namespaces/a/pods/p"
	forbiddenTarget = "/api/v1/namespaces/b/pods/p"
	tokenOfA        = "authorization: Bearer t"
)

func startHTTP(t *testing.T, flags ...string) string {
	return "http://" + testkit.Start(t, append(flags, "--http-addr=127.0.0.1:0",
		"--policy", testkit.File(t, "p.yaml", tenantPolicy), "--token-auth-file", testkit.File(t, "t.csv", "t,a,1"))...).Address("--http-addr")
}

func TestEachHTTPModeReadsOnlyItsOwnHeaders(t *testing.T) {
	t.Parallel()
	describe := map[string]func(target string) (path string, headers []string){
		"envoy": func(target string) (string, []string) { return target, nil },
		"x-forwarded": func(target string) (string, []string) {
			return "", []string{"x-forwarded-method: GET", "x-forwarded-uri: " + target}
		},
		"x-original": func(target string) (string, []string) {
			return "", []string{"x-original-method: GET", "x-original-uri: " + target}
		},
	}
	for mode := range describe {
		base := startHTTP(t, "--http-mode", mode)
		// The listener's own mode describes one target, and all others describe another.
		send := func(own, others string, more ...string) reply {
			url := base
			for other, form := range describe {
				target := others
				if other == mode {
					target = own
				}
				if target != "" {
					path, headers := form(target)
					url, more = url+path, append(more, headers...)
				}
			}
			response, _ := call(t, http.DefaultClient, http.MethodGet, url, "", more...)
			return response
		}
		for name, c := range map[string]struct{ got, want int }{
			"allowed":       {send(allowedTarget, forbiddenTarget, tokenOfA).StatusCode, 200},
			"forbidden":     {send(forbiddenTarget, allowedTarget, tokenOfA).StatusCode, 403},
			"a bad token":   {send(allowedTarget, "", tokenOfA+"x").StatusCode, 401},
			"ambiguous":     {send("/a/.."+allowedTarget, allowedTarget, tokenOfA).StatusCode, 400},
			"impersonation": {send(allowedTarget, "", tokenOfA, "impersonate-user: a").StatusCode, 403},
		} {
			if c.got != c.want {
				t.Errorf("mode %s, %s: got %d, want %d", mode, name, c.got, c.want)
			}
		}
		if status := send("", allowedTarget, tokenOfA).StatusCode; status == http.StatusOK {
			t.Errorf("mode %s falls back to another's headers", mode)
		}

		// Each proxy needs its own way to keep such a header from the backend.
		response := send(allowedTarget, "", tokenOfA, "x-remote-user: root", "x-remote-extra-a: b")
		removed := strings.Contains(response.Header.Get("x-envoy-auth-headers-to-remove"), "x-remote-extra-a")
		if mode == "x-original" && response.StatusCode != http.StatusBadRequest || mode != "x-original" && response.Header.Get("x-remote-user") != "a" || removed != (mode == "envoy") {
			t.Errorf("mode %s: got %d %v", mode, response.StatusCode, response.Header)
		}
	}
}

func TestAFrontProxyOverHTTPIsBelievedOnlyIfEveryClientIs(t *testing.T) {
	t.Parallel()
	for names, want := range map[string]int{"*": 200, "proxy.example.com": 401} {
		base := startHTTP(t, "--requestheader-username-headers=x-remote-user", "--requestheader-allowed-names="+names)
		if response, body := call(t, http.DefaultClient, http.MethodGet, base+allowedTarget, "", "x-remote-user: a"); response.StatusCode != want {
			t.Errorf("with %s: got %d %s, want %d", names, response.StatusCode, body, want)
		}
	}
}

func TestEnvoysHTTPModeNeverLooksLikeAFailedCall(t *testing.T) {
	t.Parallel()
	broken := httptest.NewServer(http.NotFoundHandler())
	defer broken.Close()
	kubeconfig := testkit.File(t, "kubeconfig", "apiVersion: v1\nkind: Config\nclusters: [{name: c, cluster: {server: '"+broken.URL+"'}}]\n"+
		"contexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c\n")
	base := startHTTP(t, "--http-path-prefix=/check", "--authorization-mode=RBAC,Webhook", "--authorization-webhook-config-file", kubeconfig)
	for path, want := range map[string]int{"/check" + allowedTarget: 200, "/check" + forbiddenTarget: 424, allowedTarget: 400, "/checked": 400, "/healthz": 400} {
		if response, body := call(t, http.DefaultClient, http.MethodGet, base+path, "", tokenOfA); response.StatusCode != want {
			t.Errorf("%s: got %d %s, want %d", path, response.StatusCode, body, want)
		}
	}
}
