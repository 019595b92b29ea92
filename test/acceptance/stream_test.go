package acceptance_test

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz/load"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	durationHeader = "x-envoy-upstream-stream-duration-ms"
	watchPods      = devPods + "?watch=1"
	// grace is what a stream gets beyond an expiry.
	grace = 5 * time.Second
)

func startEmbedded(t *testing.T, flags ...string) *load.Service {
	service := testkit.Must(load.Start(t.Context(), load.Config{Flags: flags, Log: io.Discard}))
	t.Cleanup(service.Close)
	return service
}

func TestWhichRequestsAreStreams(t *testing.T) {
	t.Parallel()
	routes := testkit.File(t, "routes.yaml", `{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [
  {name: outlive, match: {path: /outlive}, require: [{nonResourceURL: /}], streams: outlive},
  {name: trial, match: {path: /trial}, require: [{nonResourceURL: /}], dryRun: true},
  {name: call, match: {grpc: a.B/C}, require: [{verb: get, nonResourceURL: /}]},
  {preset: mcp},
  {name: rest, match: {path: "/{rest...}"}, kubernetes: {}}]}`)
	flags := []string{"--authorization-mode=AlwaysAllow", "--routes=" + routes}
	server, unbounded := testkit.Start(t, flags...), testkit.Start(t, append(flags, "--max-stream-duration=0")...)
	for request, isStream := range map[string]bool{
		"GET " + watchPods: true, "GET " + devPods + "?a=b&watch=false": true, "GET /api/v1/watch/pods": true,
		"GET " + devPods + "/web/log?follow=true": true, "POST " + devPods + "/web/exec": true, "GET /mcp": true,
		"GET /\nupgrade: websocket": true, "GET /\naccept: text/html, Text/Event-Stream": true,
		"POST /\ncontent-type: application/grpc+proto": true, "POST /a.B/C\ncontent-type: application/grpc": true,
		"GET " + watchPods + "\n" + durationHeader + ": 0": true, "GET /\ncontent-length: 1": true,

		"GET " + devPods: false, "GET " + devPods + "?watcher=1": false, "GET " + devPods + "/web/log": false,
		"GET /outlive?watch=1": false, "GET /trial?watch=1": false,
	} {
		lines := strings.Split(request, "\n")
		method, target, _ := strings.Cut(lines[0], " ")
		check := testkit.Request(method, target, lines[1:]...)
		answer := server.Send(check)
		if got := answer.Headers[durationHeader]; answer.Status != http.StatusOK || got != map[bool]string{true: "3600000"}[isStream] {
			t.Errorf("%q: got %d %s with the duration %q", request, answer.Status, answer.Body, got)
		}
		if line := server.Logged(answer); (line.StreamEnds > line.Time) != isStream {
			t.Errorf("%q: the log has the end %q", request, line.StreamEnds)
		}
		if got := unbounded.Send(check).Headers[durationHeader]; got != "" {
			t.Errorf("%q: without a bound, got the duration %q", request, got)
		}
	}
}

func TestAStreamEndsWithWhatAdmittedIt(t *testing.T) {
	t.Parallel()
	now := time.Now().Truncate(time.Second)
	in := func(minutes int) time.Time { return now.Add(time.Duration(minutes) * time.Minute) }
	at := func(key string, minutes int) string { return key + ": '" + in(minutes).Format(time.RFC3339) + "'" }
	freeze := func(user, terms string) string {
		return fmt.Sprintf("---\n{apiVersion: kube-extauthz.github.io/v1, kind: DenyRule, metadata: {name: %s}, spec: {subjects: [{kind: User, name: %[1]s}], "+
			"rules: [{apiGroups: [''], resources: [pods], verbs: [watch]}], %s}}\n", user, terms)
	}
	policy := grantTo("granted", at("expires", 10)) + grantTo("bound", at("expires", 10)) + grantTo("both", at("expires", 30)) + grantTo("lasting", at("expires", 600)) +
		freeze("frozen", at("notBefore", 15)) + freeze("both", at("notBefore", 20)) + freeze("elsewhere", at("notBefore", 5)+", namespaces: [prod]") +
		freeze("spared", at("notBefore", 5)+`, condition: "request.user != 'spared'"`) +
		"---\n{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: actor}, spec: {subjects: [{kind: User, name: actor}], namespaces: ['*'], " +
		"rules: [{apiGroups: [''], resources: [users], verbs: [impersonate]}], " + at("expires", 7) + "}}\n"
	keys := testkit.APIKey("brief", "alice", at("expires", 3))
	for _, user := range strings.Fields("alice bound frozen elsewhere spared") {
		policy += testkit.Bind(user, "view", "dev")
	}
	for _, user := range strings.Fields("granted bound both lasting frozen elsewhere spared actor") {
		keys += testkit.APIKey(user, user)
	}
	issuer, ca := testkit.StartIssuer(t), testkit.NewCA()
	service := startEmbedded(t, "--policy="+testkit.File(t, "p.yaml", policy), "--api-keys="+testkit.File(t, "keys.yaml", keys),
		issuersFlag(t, issuer), "--client-ca-file="+testkit.File(t, "ca.pem", ca.PEM), "--max-stream-duration=1000h")
	service.Now = func() time.Time { return now }
	token := issuer.Token(testkit.Claims{"exp": in(4).Unix()})
	longest := now.Add(1000*time.Hour - grace)
	for _, c := range []struct {
		token, actAs string
		want         time.Time
	}{
		{"brief", "", in(3)}, {token, "", in(4)}, {token, "", in(4)}, {"granted", "", in(10)}, {"lasting", "", in(600)},
		{"frozen", "", in(15)}, {"both", "", in(20)}, {"actor", "granted", in(7)},
		{"bound", "", longest}, {"elsewhere", "", longest}, {"spared", "", longest},
	} {
		headers := attributes.Headers{{Name: "authorization", Value: "Bearer " + c.token}}
		if c.actAs != "" {
			headers = append(headers, attributes.Header{Name: "impersonate-user", Value: c.actAs})
		}
		if got := service.Decide(t.Context(), attributes.Request{Method: "GET", Target: watchPods, Headers: headers}); !got.StreamEnds.Equal(c.want.Add(grace)) {
			t.Errorf("%.20s: got %d, and an end at %v; want just after %v", c.token, got.Status, got.StreamEnds, c.want)
		}
	}

	certificate := ca.Client("alice")
	expires := testkit.Must(x509.ParseCertificate(certificate.TLS().Certificate[0])).NotAfter
	if got := service.Decide(t.Context(), attributes.Request{Method: "GET", Target: watchPods, Certificate: certificate.Escaped()}); got.StreamEnds.IsZero() ||
		got.StreamEnds.After(expires.Add(grace)) {
		t.Errorf("a certificate that expires at %v: got %d, and an end at %v", expires, got.Status, got.StreamEnds)
	}
}

func TestOnlyEnvoyIsToldHowLongAStreamMayLast(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]string{"envoy": strconv.Itoa(90_000), "x-forwarded": ""} {
		server := testkit.Start(t, "--authorization-mode=AlwaysAllow", "--max-stream-duration=90s", "--http-addr=127.0.0.1:0", "--http-mode="+mode)
		response, _ := call(t, http.DefaultClient, "GET", "http://"+server.Address("--http-addr")+watchPods, "", "x-forwarded-method: GET", "x-forwarded-uri: "+watchPods)
		if got := response.Header.Get(durationHeader); got != want || response.StatusCode != http.StatusOK {
			t.Errorf("%s: got %d with the duration %q", mode, response.StatusCode, got)
		}
	}
}

func TestMiddlewareEndsAStreamsContext(t *testing.T) {
	t.Parallel()
	handler := startEmbedded(t, "--authorization-mode=AlwaysAllow", "--max-stream-duration=1ms").Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, ends := r.Context().Deadline(); ends != r.URL.Query().Has("watch") {
			t.Errorf("%s has a deadline: %t", r.URL, ends)
		}
	}))
	for _, target := range []string{devPods, watchPods} {
		answer := httptest.NewRecorder()
		if handler.ServeHTTP(answer, httptest.NewRequestWithContext(context.Background(), "GET", target, nil)); answer.Code != http.StatusOK {
			t.Errorf("%s got %d", target, answer.Code)
		}
	}
}

func TestExplainSaysWhenAStreamEnds(t *testing.T) {
	t.Parallel()
	policy := testkit.File(t, "p.yaml", grantTo("ann", "expires: '2199-01-01T00:00:00Z'"))
	if stdout, stderr, _ := testkit.Run(t, "explain", "GET", watchPods, "--as=ann", "--policy="+policy); !regexp.MustCompile(`Stream ends +2199-01-01T00:00:05Z`).MatchString(stdout) {
		t.Errorf("got %s%s", stdout, stderr)
	}
}
