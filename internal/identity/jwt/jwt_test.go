package jwt_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/jwt"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	issuerName = "https://issuer.example"
	alice      = "alice [system:authenticated]"
)

func parseKeys(text string) keyset.Set { return keyset.ParseFile("f", []byte(text), new(problem.List)) }

func issuers(keys keyset.Provider) jwt.Issuers {
	return jwt.Issuers{issuerName: {
		Name: issuerName, Audiences: []string{testkit.Audience}, Keys: keys,
		Mapper: &claims.Mapping{Username: claims.ClaimOrExpression{Claim: "sub"}, Groups: claims.ClaimOrExpression{Claim: "groups"}},
	}}
}

func newVerifier(keys keyset.Provider) *jwt.Verifier {
	return jwt.NewVerifier(issuers(keys), true, new(remote.Lookups))
}

func describe(user attributes.User, err error) string {
	switch {
	case errors.Is(err, decide.ErrUnavailable):
		return "503 " + err.Error()
	case err != nil:
		return "401 " + err.Error()
	case user.Name == "":
		return "not ours"
	}
	return fmt.Sprint(user.Name, " ", user.Groups)
}

func expect(t *testing.T, v *jwt.Verifier, token, want string) {
	t.Helper()
	if got := describe(v.IdentifyToken(t.Context(), token)); !strings.Contains(got, want) {
		t.Errorf("%s: got %s, want %s", token, got, want)
	}
}

type claimCase struct {
	changes testkit.Claims
	want    string
}

// claimCases hold whoever checked the signature.
func claimCases() []claimCase {
	in := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }
	return []claimCase{
		{nil, alice},
		{testkit.Claims{"aud": []string{"other", testkit.Audience}, "nbf": in(30 * time.Second), "exp": float64(in(time.Hour)) + 0.5}, alice},
		{testkit.Claims{"aud": "other"}, "none of the audiences"},
		{testkit.Claims{"aud": nil}, "none of the audiences"},
		{testkit.Claims{"iss": issuerName + "/"}, "is not configured"},
		{testkit.Claims{"iss": nil, "ISS": issuerName}, `"iss" is missing`},
		{testkit.Claims{"exp": in(-time.Second)}, "expired at"},
		{testkit.Claims{"exp": 0}, "expired at"},
		{testkit.Claims{"exp": nil}, `"exp" is missing`},
		{testkit.Claims{"exp": "never"}, "not a time"},
		{testkit.Claims{"iat": "soon"}, "not a time"},
		{testkit.Claims{"_claim_names": testkit.Claims{"roles": "absent"}}, "do not agree"},
		{testkit.Claims{"nbf": 1e30}, "not a time"},
		{testkit.Claims{"nbf": in(time.Hour)}, "not valid before"},
		{testkit.Claims{"sub": "system:node:n1"}, "--system-issuers"},
		{testkit.Claims{"groups": []string{"dev", "system:masters"}}, "--system-issuers"},
	}
}

func TestClaims(t *testing.T) {
	key := testkit.NewSigningKey("k", "ES256")
	v := newVerifier(parseKeys(testkit.JWKS(key)))
	for _, c := range claimCases() {
		// The second answer may come from the cache.
		token := key.Sign(testkit.NewClaims(issuerName, c.changes))
		expect(t, v, token, c.want)
		expect(t, v, token, c.want)
	}
}

func TestSignatures(t *testing.T) {
	claimed := testkit.NewClaims(issuerName, nil)
	for _, algorithm := range keyset.Algorithms() {
		key := testkit.NewSigningKey("k", string(algorithm))
		expect(t, newVerifier(parseKeys(testkit.JWKS(key))), key.Sign(claimed), alice)
		expect(t, newVerifier(parseKeys(key.PEM())), key.Sign(claimed), alice)
	}

	key := testkit.NewSigningKey("k", "RS256")
	v := newVerifier(parseKeys(testkit.JWKS(key)))
	as := func(id, algorithm string) string {
		changed := key
		changed.ID, changed.Algorithm = id, algorithm
		return changed.Sign(claimed)
	}
	expect(t, v, as("", "RS256"), alice)
	expect(t, v, as("other", "RS256"), "no key of the issuer")
	expect(t, v, as("k", "PS256"), "no key of the issuer")
	expect(t, v, testkit.NewSigningKey("k", "ES256").Sign(claimed), "no key of the issuer")
	expect(t, v, testkit.NewSigningKey("k", "RS256").Sign(claimed), "the signature is wrong")

	parts, root := strings.Split(key.Sign(claimed), "."), strings.Split(key.Sign(testkit.NewClaims(issuerName, testkit.Claims{"sub": "root"})), ".")
	expect(t, v, parts[0]+"."+root[1]+"."+parts[2], "the signature is wrong")
	expect(t, v, parts[0]+"."+parts[1]+".", "401")
	expect(t, v, "!."+parts[1]+"."+parts[2], "malformed")
	expect(t, v, base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`))+"."+parts[1]+".", "the algorithm is not one of")
	symmetric := testkit.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: []byte(key.PEM())}, nil))
	expect(t, v, testkit.Must(testkit.Must(symmetric.Sign(testkit.Must(json.Marshal(claimed)))).CompactSerialize()), "the algorithm is not one of")
	expect(t, v, "opaque", "not ours")
}

func TestOtherIssuersAreLeftToTheNextSource(t *testing.T) {
	key := testkit.NewSigningKey("k", "ES256")
	v := jwt.NewVerifier(issuers(parseKeys(key.PEM())), false, new(remote.Lookups))
	expect(t, v, key.Sign(testkit.NewClaims("https://other.example", nil)), "not ours")
	expect(t, v, key.Sign(testkit.NewClaims(issuerName, testkit.Claims{"aud": "other"})), "401")
}

func TestCachedTokensEndWithTheirExpiryOrKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next := testkit.NewSigningKey("k", "ES256"), testkit.NewSigningKey("k", "ES256")
		published := testkit.JWKS(old)
		keys := &keyset.Remote{Store: keyset.NewStore(), Refresh: time.Hour, MaxAge: 2 * time.Hour, Fetch: func(context.Context) (keyset.Set, []keyset.Ignored, error) {
			if published == "" {
				return nil, nil, errors.New("down")
			}
			return parseKeys(published), nil, nil
		}}
		v := newVerifier(keys)
		lasting := func(key testkit.SigningKey, d time.Duration) string {
			return key.Sign(testkit.NewClaims(issuerName, testkit.Claims{"exp": time.Now().Add(d).Unix()}))
		}
		short, long, rotated := lasting(old, time.Minute), lasting(old, 24*time.Hour), lasting(next, 24*time.Hour)
		expect(t, v, short, alice)
		expect(t, v, long, alice)
		testkit.Must(keys.Refetched(t.Context()))
		time.Sleep(time.Minute - 1)
		expect(t, v, short, alice)
		if got, want := v.Stats(), (remote.CacheStats{Hits: 1, Misses: 2, Entries: 2}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		time.Sleep(time.Nanosecond)
		expect(t, v, short, "expired")

		// The new key has the old one's id.
		published = testkit.JWKS(next)
		expect(t, v, rotated, alice)
		expect(t, v, long, "the signature is wrong")

		published = ""
		time.Sleep(keys.MaxAge)
		expect(t, v, rotated, "503")
	})
}

func TestServiceAccounts(t *testing.T) {
	for bound, want := range map[string]string{
		`{"namespace":"n","serviceaccount":{"name":"a","uid":"1"},"node":{"name":"x"}}`: "{system:serviceaccount:n:a 1 " +
			"[system:serviceaccounts system:serviceaccounts:n] map[authentication.kubernetes.io/node-name:[x]]} <nil>",
		`{"namespace":"n:m","serviceaccount":{"name":"a"}}`: "does not name a ServiceAccount",
		`{"namespace":"n"}`: "does not name a ServiceAccount",
		``:                  "does not name a ServiceAccount",
	} {
		user, err := jwt.ServiceAccounts{}.User(t.Context(), claims.Set{"kubernetes.io": []byte(bound), "sub": []byte(`"root"`)})
		if got := fmt.Sprintf("{%s %s %s %s} %v", user.Name, user.UID, user.Groups, user.Extra, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", bound, got, want)
		}
	}
}

// Nothing but the payload that was signed may name a user, and no error may quote a signature.
func FuzzIdentifyToken(f *testing.F) {
	key := testkit.NewSigningKey("k", "ES256")
	v := newVerifier(parseKeys(testkit.JWKS(key)))
	good := strings.Split(key.Sign(testkit.NewClaims(issuerName, nil)), ".")
	decode := func(part string) []byte { return testkit.Must(base64.RawURLEncoding.DecodeString(part)) }
	header, payload := decode(good[0]), decode(good[1])
	f.Add(header, payload, "")
	f.Add([]byte(`{"alg":"ES256","b64":false,"crit":["b64"],"jwk":{}}`), payload, ".")
	f.Fuzz(func(t *testing.T, otherHeader, otherPayload []byte, suffix string) {
		encode := base64.RawURLEncoding.EncodeToString
		user, err := v.IdentifyToken(t.Context(), encode(otherHeader)+"."+encode(otherPayload)+"."+good[2]+suffix)
		if user.Name != "" && (err != nil || string(otherHeader) != string(header) || string(otherPayload) != string(payload)) {
			t.Errorf("got %v, %v", user, err)
		}
		if err != nil && (len(err.Error()) > 1200 || strings.Contains(err.Error(), good[2])) {
			t.Errorf("the error says too much: %v", err)
		}
	})
}

// garbageTokens are as long as a token may be, with claims that get them as far as the signature.
func garbageTokens() map[string]string {
	const room = 35_000
	token := func(header, claim string) string {
		encode := base64.RawURLEncoding.EncodeToString
		return encode([]byte(`{"alg":"RS256"`+header+"}")) + "." +
			encode(fmt.Appendf(nil, `{"iss":%q,"aud":%q,"exp":9999999999%s}`, issuerName, testkit.Audience, claim)) + "." + encode(make([]byte, 256))
	}
	nested := func(depth int) string { return `,"x":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	var many strings.Builder
	for n := 0; many.Len() < room; n++ {
		fmt.Fprintf(&many, `,"%x":0`, n+0x1000)
	}
	long := `,"x":[` + strings.Repeat("0,", room/2) + "0]"
	return map[string]string{
		"plain":       token("", ""),
		"deep header": token(nested(room/2), ""), "wide header": token(many.String(), ""), "long header": token(long, ""),
		"deep claims": token("", nested(9000)), "wide claims": token("", many.String()), "long claims": token("", long),
	}
}

func TestAHeaderOfManyValuesIsNotDecoded(t *testing.T) {
	v := newVerifier(parseKeys(testkit.JWKS(testkit.NewSigningKey("k", "RS256"))))
	for name, token := range garbageTokens() {
		want := "the signature is wrong"
		if strings.HasSuffix(name, "header") {
			want = "more than 100 values"
		}
		expect(t, v, token, want)
	}
}

func BenchmarkGarbageTokens(b *testing.B) {
	v := newVerifier(parseKeys(testkit.JWKS(testkit.NewSigningKey("k", "RS256"))))
	for name, token := range garbageTokens() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := v.IdentifyToken(b.Context(), token); err == nil {
					b.Fatal("it was taken")
				}
			}
		})
	}
}

func BenchmarkCacheHit(b *testing.B) {
	key := testkit.NewSigningKey("k", "RS256")
	v := newVerifier(parseKeys(testkit.JWKS(key)))
	tokens := make([]string, 16)
	for i := range tokens {
		tokens[i] = key.Sign(testkit.NewClaims(issuerName, testkit.Claims{"sub": fmt.Sprint("user-", i)}))
	}
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := 0; pb.Next(); i++ {
			if user, err := v.IdentifyToken(b.Context(), tokens[i%len(tokens)]); user.Name == "" {
				b.Error(err)
				return
			}
		}
	})
}
