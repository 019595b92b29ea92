package keyset_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func setOf(keys ...testkit.SigningKey) keyset.Set {
	return keyset.ParseFile("f", []byte(testkit.JWKS(keys...)), new(problem.List))
}

func TestParseFile(t *testing.T) {
	key, ca := testkit.NewSigningKey("k", "RS256"), testkit.NewCA()
	jwks := testkit.JWKS(key)
	changed := func(old, with string) string { return strings.Replace(jwks, old, with, 1) }
	only := func(key jose.JSONWebKey) string {
		return `{"keys": [` + "\n" + string(testkit.Must(json.Marshal(key))) + "]}"
	}
	weak := testkit.Must(rsa.GenerateKey(rand.Reader, 1024))
	for _, test := range []struct {
		name, text string
		keys       int
		problem    string
	}{
		{"JWKS", jwks, 1, ""},
		{"PEM of each sort", key.PEM() + ca.PEM + ca.KeyPEM, 3, ""},
		{"a broken block", ca.KeyPEM + strings.Replace(key.PEM(), "MII", "!", 1) + ca.PEM, 2, "f:6:1: expected an RSA or ECDSA key"},
		{"nothing", "", 0, "f:1:1: expected PEM keys"},
		{"broken JSON", "{\n\n\"keys\": [,]}", 0, "f:3:1: this is not valid JSON"},
		{"a bare key", `{"kty": "RSA"}`, 0, "f:1:1: expected a JSON Web Key Set"},
		{"no keys", testkit.JWKS(), 0, ""},
		{"null for no keys", `{"keys": null}`, 0, ""},
		{"an unknown type beside", changed("[", `[{"kty": "new"},`), 1, "warning: this key is ignored"},
		{"for encryption", changed(`"sig"`, `"enc"`), 0, "not for signatures"},
		{"for other operations", changed(`"use":"sig"`, `"key_ops":["encrypt"]`), 0, "not for signatures"},
		{"for no operation in particular", changed(`"use":"sig"`, `"key_ops":[]`), 1, ""},
		{"two that are ignored", "{\"keys\": [\n{\"kid\": \"a\"},\n{\"kid\": \"a\"},\n{\"kid\": \"b\"}]}", 0, `f:4:1: warning: this key is ignored: expected a JSON Web Key of type RSA or EC, whose x5c and x5t agree with it (its kid is "b")`},
		{"an algorithm of another type", changed("RS256", "ES256"), 0, "alg: expected one of"},
		{"symmetric", only(jose.JSONWebKey{Key: []byte("secret")}), 0, "f:2:1: warning: this key is ignored: expected the public half"},
		{"private", only(jose.JSONWebKey{Key: weak}), 0, "expected the public half"},
		{"weak", only(jose.JSONWebKey{Key: &weak.PublicKey}), 0, "at least 2048 bits"},
	} {
		var problems problem.List
		set := keyset.ParseFile("f", []byte(test.text), &problems)
		if got := problems.Error(); len(set) != test.keys || !strings.Contains(got, test.problem) || test.problem == "" && got != "" {
			t.Errorf("%s: got %d keys and %q, want %d and %q", test.name, len(set), got, test.keys, test.problem)
		}
	}
}

func FuzzParseFile(f *testing.F) {
	rs, es := testkit.NewSigningKey("a", "RS256"), testkit.NewSigningKey("b", "ES256")
	f.Add(testkit.JWKS(rs, es))
	f.Add(rs.PEM() + es.PEM())
	f.Add(`{"keys": [null, {}]}`)
	stranger := testkit.Must(jose.ParseSignedCompact(testkit.NewSigningKey("", "ES256").Sign(nil), keyset.Algorithms()))
	f.Fuzz(func(t *testing.T, text string) {
		var problems problem.List
		set := keyset.ParseFile("f", []byte(text), &problems)
		if len(set) == 0 && len(problems) == 0 && !json.Valid([]byte(text)) {
			t.Error("no key, and no word about it")
		}
		if _, err := set.Verify(stranger, nil); err == nil {
			t.Error("a stranger's token verifies")
		}
	})
}
