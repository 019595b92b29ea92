package grpccheck_test

import (
	"context"
	"io"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/grpccheck"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// server does for each check what serve does with its default flags, but for gRPC's own part.
type server struct {
	decider *decide.Decider
	metrics telemetry.Metrics
	log     *telemetry.DecisionLog
}

func (s *server) Current() (*decide.Decider, time.Time) { return s.decider, time.Now() }

func (s *server) Report(_ context.Context, answer *decide.Answer) {
	s.metrics.Record(answer)
	s.log.Record(answer)
}

// browsersCheck returns a function that answers one check of a browser's request, which gets that status.
func browsersCheck(t testing.TB, namespace string, status int, more ...string) func() {
	policy := testkit.File(t, "policy.yaml", testkit.Bind("ann", "view", "dev"))
	var sources snapshot.Options
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.AddPolicy(flags, &sources)
	settings.AddIdentity(flags, &sources.Identity)
	testkit.Check(t, flags.Parse(testkit.TrustHeaders(append(more, "--policy="+policy)...)))
	built := testkit.Must(snapshot.NewBuilder(sources)).Build(files.NewReader())
	testkit.Check(t, built.Err())
	s := &server{decider: testkit.Must(decide.New(built.Snapshot)), log: telemetry.NewDecisionLog(io.Discard, zerolog.Nop())}
	s.metrics.SetSnapshot(built)
	t.Cleanup(func() { testkit.Check(t, s.log.Close()) })

	target := "/api/v1/namespaces/" + namespace + "/pods/web"
	encoded := testkit.Must(proto.Marshal(testkit.RawRequest("GET", target, append(testkit.As("ann", "staff", "team-a"),
		":authority: api.example.com", ":method: GET", ":path: "+target, ":scheme: https", "accept: application/json, text/plain, */*",
		"accept-encoding: gzip, deflate, br, zstd", "accept-language: en-US,en;q=0.9", "cookie: sid=0123456789abcdef0123456789abcdef; theme=dark",
		"referer: https://console.example.com/dashboard", `sec-ch-ua: "Chromium";v="140", "Not=A?Brand";v="24"`, `sec-ch-ua-platform: "Linux"`,
		"sec-fetch-mode: cors", "sec-fetch-site: same-site", "x-forwarded-for: 198.51.100.7", "x-forwarded-proto: https",
		"user-agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
		"x-request-id: 01234567-89ab-cdef-0123-456789abcdef")...)))
	checker, response := grpccheck.Checker{Core: s, ReuseMemory: true}, new(authv3.CheckResponse)
	testkit.Check(t, proto.Unmarshal(checker.CheckEncoded(t.Context(), encoded, nil), response))
	if got := testkit.Unpack(response).Status; got != status {
		t.Fatalf("got %d, want %d", got, status)
	}
	return func() { checker.CheckEncoded(t.Context(), encoded, nil) }
}

func signing(t testing.TB) []string {
	key := testkit.File(t, "identity.key", testkit.NewSigningKey("", "ES256").PrivatePEM())
	return []string{"--identity-token-key=" + key, "--identity-token-issuer=https://gateway.example.com"}
}

// Small costs add up unseen. Raise a limit here only for a feature that every check needs.
func TestAChecksAllocationsDoNotGrow(t *testing.T) {
	info, _ := debug.ReadBuildInfo()
	underDetector := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	for _, c := range []struct {
		namespace                       string
		status, most, mostUnderDetector int
		flags                           []string
	}{{"dev", 200, 11, 13, nil}, {"dev", 200, 11, 14, signing(t)}, {"prod", 403, 12, 14, nil}} {
		if underDetector {
			c.most = c.mostUnderDetector
		}
		if got := int(testing.AllocsPerRun(2000, browsersCheck(t, c.namespace, c.status, c.flags...))); got > c.most {
			t.Errorf("a check that gets %d allocates %d times, and the limit is %d", c.status, got, c.most)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	for name, check := range map[string]func(){
		"allowed": browsersCheck(b, "dev", 200), "signed": browsersCheck(b, "dev", 200, signing(b)...), "refused": browsersCheck(b, "prod", 403),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				check()
			}
		})
	}
}
