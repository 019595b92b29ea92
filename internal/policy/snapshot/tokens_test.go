package snapshot_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

func tokenBuilder(t *testing.T, flags ...string) *snapshot.Builder {
	options := snapshot.Options{Policy: snapshot.PolicyOptions{Modes: []string{"RBAC"}}}
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.AddIdentity(set, &options.Identity)
	testkit.Check(t, set.Parse(flags))
	builder := testkit.Must(snapshot.NewBuilder(options))
	t.Cleanup(builder.Close)
	return builder
}

func TestKeysAreFetchedOnPublishingAndOutliveAReload(t *testing.T) {
	issuer := testkit.StartIssuer(t)
	text := testkit.AuthenticationConfig(issuer.Entry(testkit.PlainMapping))
	path := testkit.File(t, "config.yaml", text)
	builder := tokenBuilder(t, "--authentication-config", path)
	build := func(text string) *snapshot.Built {
		testkit.Write(t, path, text)
		s := builder.Build(files.NewReader())
		testkit.Check(t, s.Err())
		return s
	}
	request := &attributes.Request{Headers: attributes.Headers{{Name: "authorization", Value: "Bearer " + issuer.Token(nil)}}}
	expect := func(s *snapshot.Built, want string) {
		t.Helper()
		if user, err := s.Authenticator.Authenticate(t.Context(), request); user.Name != want {
			t.Errorf("got %q and %v, want %q", user.Name, err, want)
		}
	}

	first := build(text)
	var log testkit.Output
	stop := first.Identity.Follow(zerolog.New(&log))
	testkit.Eventually(t, "the keys load", func() bool { return strings.Contains(log.String(), "signing keys loaded") })
	issuer.Down.Store(true)
	expect(first, "alice")
	expect(first, "alice")

	second := build(strings.Replace(text, `prefix: ""`, `prefix: "new:"`, 1))
	stop()
	t.Cleanup(second.Identity.Follow(zerolog.Nop()))
	expect(second, "new:alice")
	stats := second.Identity.Stats()
	if keys := stats.Issuers[issuer.URL]; keys.Keys != 1 || keys.Succeeded != 1 || keys.Failed != 0 || time.Since(keys.Fetched) > time.Hour ||
		stats.Verified.Hits != 1 || stats.Verified.Misses != 2 || stats.Verified.Entries != 1 {
		t.Errorf("got %+v", stats)
	}

	// Keys that came under one authority say nothing under another.
	issuer.CA = testkit.NewCA()
	expect(build(testkit.AuthenticationConfig(issuer.Entry(testkit.PlainMapping))), "")
}

func TestClusterKeysOutliveOurCredentials(t *testing.T) {
	// This issuer has no such path, so every fetch is a counted failure.
	issuer := testkit.StartIssuer(t)
	path := testkit.File(t, "kubeconfig", kube.Kubeconfig(issuer.URL, issuer.CA, "one"))
	builder := tokenBuilder(t, "--api-audiences=shop", "--service-account-issuer=cluster", "--service-account-kubeconfig", path)
	first := builder.Build(files.NewReader())
	t.Cleanup(first.Identity.Follow(zerolog.Nop()))
	testkit.Eventually(t, "a fetch is counted", func() bool { return first.Identity.Stats().Issuers["cluster"].Failed > 0 })
	testkit.Write(t, path, kube.Kubeconfig(issuer.URL, issuer.CA, "two"))
	if builder.Build(files.NewReader()).Identity.Stats().Issuers["cluster"].Failed == 0 {
		t.Error("a new token made a new store")
	}
}

func TestAFetchedKeyThatIsDroppedIsLogged(t *testing.T) {
	issuer := testkit.StartIssuer(t)
	odd := issuer.Key
	odd.ID, odd.Algorithm = "for-encryption", "RSA-OAEP"
	issuer.Publish(issuer.Key, odd)
	path := testkit.File(t, "config.yaml", testkit.AuthenticationConfig(issuer.Entry(testkit.PlainMapping)))
	var log testkit.Output
	builder := tokenBuilder(t, "--authentication-config", path)
	t.Cleanup(builder.Build(files.NewReader()).Identity.Follow(zerolog.New(&log)))
	testkit.Eventually(t, "it is logged", func() bool { return strings.Contains(log.String(), `"kid":"for-encryption","cause":"alg: expected`) })
}
