package signed_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/signed"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const name = "https://gateway.example.com/a&b"

func issuerOf(t *testing.T, name, keys string) *signed.Issuer {
	t.Helper()
	var problems problem.List
	issuer, err := signed.NewIssuer(name, signed.ParseKeys("keys.pem", []byte(keys), &problems), signed.NewCache())
	if err != nil || len(problems) > 0 {
		t.Fatal(err, problems)
	}
	return issuer
}

func newKey() string { return testkit.NewSigningKey("", "ES256").PrivatePEM() }

func ann() *decide.Identity {
	return &decide.Identity{User: attributes.User{Name: "ann"}, Audience: "a"}
}

// The words are few, so that many identities differ only in where one ends and the next begins.
func TestEachIdentityGetsATokenThatSaysJustThat(t *testing.T) {
	issuer, random, now := issuerOf(t, name, newKey()), rand.New(rand.NewPCG(1, 0)), time.Now()
	word := func() string { return []string{"a", "aa"}[random.IntN(2)] }
	words := func() []string { return []string{word(), word()}[:random.IntN(3)] }
	for range 2000 {
		want := decide.Identity{User: attributes.User{Name: word(), UID: word()[1:], Groups: words(), Scopes: words()}, Impersonator: word()[1:], Audience: word()}
		if random.IntN(2) == 0 {
			want.User.Extra = map[string][]string{word(): words()}
		}
		want.ClientAddress, _ = netip.ParseAddr([]string{"", "10.0.0.1", "::1"}[random.IntN(3)])
		want.User.Expires = now.Truncate(time.Second).Add(time.Duration(1+random.IntN(2)) * time.Minute).UTC()
		got, err := issuer.Verify(testkit.Must(issuer.Sign(t.Context(), &want, now)), now)
		if err != nil || fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestATokenIsSharedForAWhileAndLastsFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, distinct := issuerOf(t, name, newKey()), map[string]bool{}
		for range 60 {
			token := testkit.Must(issuer.Sign(t.Context(), ann(), time.Now()))
			_, early := issuer.Verify(token, time.Now().Add(3*time.Minute))
			_, late := issuer.Verify(token, time.Now().Add(5*time.Minute))
			if distinct[token] = true; early != nil || late == nil {
				t.Fatalf("three minutes on: %v; five: %v", early, late)
			}
			time.Sleep(10 * time.Second)
		}
		if len(distinct) != 5 {
			t.Errorf("ten minutes took %d tokens", len(distinct))
		}
	})
}

func TestOnlyOurKeysAndOurNameVerify(t *testing.T) {
	key, other := newKey(), testkit.NewSigningKey("", "ES256")
	issuer := issuerOf(t, name, key)
	token := testkit.Must(issuer.Sign(t.Context(), ann(), time.Now()))
	if _, err := issuerOf(t, name, newKey()+key).Verify(token, time.Now()); err != nil {
		t.Errorf("a second key: %v", err)
	}
	parts := strings.Split(token, ".")
	for what, token := range map[string]string{
		"another key":  testkit.Must(issuerOf(t, name, other.PrivatePEM()).Sign(t.Context(), ann(), time.Now())),
		"another name": testkit.Must(issuerOf(t, name+"/", key).Sign(t.Context(), ann(), time.Now())),
		"no signature": "eyJhbGciOiJub25lIn0." + parts[1] + ".", "no JWT": "a",
	} {
		if _, err := issuer.Verify(token, time.Now()); err == nil || strings.Contains(err.Error(), parts[1]) {
			t.Errorf("%s: %v", what, err)
		}
	}
}

func TestWhatATokenCannotHoldIsNotSigned(t *testing.T) {
	issuer := issuerOf(t, name, newKey())
	for _, user := range []attributes.User{{Name: "ann\xff"}, {Name: "ann", Extra: map[string][]string{"a": {strings.Repeat("x", 40<<10)}}}} {
		if token, err := issuer.Sign(t.Context(), &decide.Identity{User: user}, time.Now()); err == nil {
			t.Errorf("got %.100s", token)
		}
	}
}

func TestOnlyAQuickKeySignsOnAProxysThread(t *testing.T) {
	edwards := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testkit.Must(x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, 32))))})
	for key, quick := range map[string]bool{
		newKey(): true, string(edwards): true, testkit.NewSigningKey("", "RS256").PrivatePEM(): false, testkit.NewSigningKey("", "ES512").PrivatePEM(): false,
	} {
		issuer, ctx := issuerOf(t, name, key), &remote.Impatient{Context: t.Context()}
		if _, err := issuer.Sign(ctx, ann(), time.Now()); (err == nil) != quick || ctx.Close() == quick {
			t.Errorf("%s: %v", issuer.PublicKeys().Keys[0].Algorithm, err)
		}
		if _, err := issuer.Verify(testkit.Must(issuer.Sign(t.Context(), ann(), time.Now())), time.Now()); err != nil {
			t.Error(err)
		}
	}
}

func FuzzParseKeys(f *testing.F) {
	f.Add("# a comment\r\n" + newKey() + testkit.NewSigningKey("", "ES384").PEM())
	f.Add("-----BEGIN ENCRYPTED PRIVATE KEY-----\nAAAA\n-----END ENCRYPTED PRIVATE KEY-----\n")
	f.Fuzz(func(t *testing.T, text string) {
		var problems problem.List
		keys := signed.ParseKeys("keys.pem", []byte(text), &problems)
		if (len(keys) == 0) == (len(problems) == 0) || len(keys) > 0 && len(keys) < strings.Count(text, "-----BEGIN P") {
			t.Errorf("got %d keys, and %v", len(keys), problems)
		}
	})
}
