package testkit

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Audience is what tokens are for, unless their claims say otherwise.
const Audience = "shop"

// Claims are a token's payload.
type Claims map[string]any

// NewClaims are alice's at an issuer, for Audience and for an hour. The changes
// replace claims, and remove those that they set to nil.
func NewClaims(issuer string, changes Claims) Claims {
	claims := Claims{"iss": issuer, "sub": "alice", "aud": Audience, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	return claims
}

// SigningKey is a throwaway key. A copy with other fields has the same secret.
type SigningKey struct {
	ID, Algorithm string
	private       crypto.Signer
}

// NewSigningKey makes a key for an algorithm such as RS256, PS384 or ES256.
func NewSigningKey(id, algorithm string) SigningKey {
	curves := map[string]elliptic.Curve{"ES256": elliptic.P256(), "ES384": elliptic.P384(), "ES512": elliptic.P521()}
	if curve := curves[algorithm]; curve != nil {
		return SigningKey{id, algorithm, Must(ecdsa.GenerateKey(curve, rand.Reader))}
	}
	return SigningKey{id, algorithm, Must(rsa.GenerateKey(rand.Reader, 2048))}
}

// Sign makes a token of exactly these claims.
func (k SigningKey) Sign(claims Claims) string {
	key := jose.SigningKey{Algorithm: jose.SignatureAlgorithm(k.Algorithm), Key: jose.JSONWebKey{Key: k.private, KeyID: k.ID}}
	return Must(Must(Must(jose.NewSigner(key, nil)).Sign(Must(json.Marshal(claims)))).CompactSerialize())
}

// PEM is the public half.
func (k SigningKey) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: Must(x509.MarshalPKIXPublicKey(k.private.Public()))}))
}

// PrivatePEM is the whole key.
func (k SigningKey) PrivatePEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(k.private))}))
}

// JWKS is a JSON Web Key Set of the public halves.
func JWKS(keys ...SigningKey) string {
	set := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{}}
	for _, k := range keys {
		set.Keys = append(set.Keys, jose.JSONWebKey{Key: k.private.Public(), KeyID: k.ID, Algorithm: k.Algorithm, Use: "sig"})
	}
	return string(Must(json.Marshal(set)))
}

// Issuer is an OpenID Connect issuer on loopback.
type Issuer struct {
	URL string
	CA  *Certificate
	// Key is the RS256 key that it publishes at first.
	Key SigningKey
	// Down makes it drop every request, and Fetches counts the key sets that it has sent.
	Down    atomic.Bool
	Fetches atomic.Int64
	// Opaque holds the Claims of opaque tokens, or the status of a failure, and Asked each token that it was asked about.
	Opaque, Asked sync.Map
	// Introspections counts those calls, and Discoveries the documents that it has sent.
	Introspections, Discoveries atomic.Int64

	published atomic.Pointer[string]
}

// StartIssuer runs an issuer until the test ends. It also answers as the issuer
// URL/NAME, for any name, with the same keys.
func StartIssuer(t testing.TB) *Issuer {
	t.Helper()
	i := &Issuer{CA: NewCA(), Key: NewSigningKey("first", "RS256")}
	i.Publish(i.Key)
	mux := http.NewServeMux()
	const discovery = "/.well-known/openid-configuration"
	discover := func(w http.ResponseWriter, r *http.Request) {
		i.Discoveries.Add(1)
		_, _ = fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": %q, "introspection_endpoint": %q}`,
			i.URL+r.URL.Path[:len(r.URL.Path)-len(discovery)], i.URL+"/keys", i.URL+"/introspect")
	}
	mux.HandleFunc(discovery, discover)
	mux.HandleFunc("/{name}"+discovery, discover)
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		i.Fetches.Add(1)
		_, _ = io.WriteString(w, *i.published.Load())
	})
	mux.HandleFunc("POST /introspect", i.introspect)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i.Down.Load() {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		mux.ServeHTTP(w, r)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{i.CA.Server().TLS()}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	i.URL = "https://" + server.Listener.Addr().String()
	server.StartTLS()
	t.Cleanup(server.Close)
	return i
}

// Client is the id and secret with which the issuer may be asked about a token. Both must be encoded to stand in a header.
const Client = "the gateway:s3/cr+t:"

func (i *Issuer) introspect(w http.ResponseWriter, r *http.Request) {
	if id, secret, _ := r.BasicAuth(); Must(url.QueryUnescape(id+":"+secret)) != Client {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	i.Introspections.Add(1)
	i.Asked.Store(r.PostFormValue("token"), true)
	answer, known := i.Opaque.Load(r.PostFormValue("token"))
	if status, fails := answer.(int); fails {
		w.WriteHeader(status)
		return
	}
	if !known {
		answer = Claims{"active": false}
	}
	_, _ = w.Write(Must(json.Marshal(answer)))
}

// Publish replaces the issuer's keys.
func (i *Issuer) Publish(keys ...SigningKey) { i.published.Store(new(JWKS(keys...))) }

// Token is NewClaims, signed with Key.
func (i *Issuer) Token(changes Claims) string { return i.Key.Sign(NewClaims(i.URL, changes)) }

// PlainMapping takes the user from "sub" and the groups from "groups", as they are.
const PlainMapping = `claimMappings: {username: {claim: sub, prefix: ""}, groups: {claim: groups, prefix: ""}}`

// Entry describes the issuer for AuthenticationConfig. The mapping is the
// entry's other keys, in YAML's flow style.
func (i *Issuer) Entry(mapping string) string {
	return fmt.Sprintf("- {issuer: {url: %q, audiences: [%s], certificateAuthority: %q}, %s}\n", i.URL, Audience, i.CA.PEM, mapping)
}

// AuthenticationConfig is the text of a file for --authentication-config.
func AuthenticationConfig(entries ...string) string {
	text := "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthenticationConfiguration\njwt:\n"
	for _, entry := range entries {
		text += entry
	}
	return text
}

// Bearer is the header line that carries a token.
func Bearer(token string) string { return "authorization: Bearer " + token }

// Subprotocol is the WebSocket subprotocol that carries a token.
func Subprotocol(token string) string {
	return "base64url.bearer.authorization.k8s.io." + base64.RawURLEncoding.EncodeToString([]byte(token))
}

// APIKey is a manifest for a token. The rest of its spec is in YAML's flow style.
func APIKey(token, user string, rest ...string) string {
	return fmt.Sprintf("---\napiVersion: kube-extauthz.github.io/v1\nkind: APIKey\nmetadata: {name: key-%.4[1]x}\nspec: {sha256: %[1]x, user: %[2]q, %[3]s}\n",
		sha256.Sum256([]byte(token)), user, strings.Join(rest, ", "))
}
