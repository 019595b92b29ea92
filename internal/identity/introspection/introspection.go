// Package introspection asks an OAuth issuer what an opaque token stands for, as in RFC 7662.
package introspection

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/jwt"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokencache"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// Config says whom to ask, and as which client.
type Config struct {
	Issuer *jwt.Issuer
	// DiscoveryURL and Authority may be empty.
	DiscoveryURL, Authority string
	ClientID, Secret        string
}

// Introspector is a token source that takes every opaque token for its own. It is safe for concurrent use.
type Introspector struct {
	*tokencache.Asker
	config    Config
	client    *remote.Client
	discovery *keyset.Discovery
	// endpoint is nil until it has been discovered, and once it may have moved.
	endpoint atomic.Pointer[string]
}

// New makes no call, and starts nothing.
func New(config Config) (*Introspector, error) {
	client, err := remote.NewClient(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: []byte(config.Authority)}}, tokencache.MaxAnswerBytes)
	if err != nil {
		return nil, err
	}
	i := &Introspector{config: config, client: client}
	i.Asker = tokencache.NewAsker(client, tokencache.DefaultTTL, i.post)
	i.discovery, err = keyset.NewDiscovery(config.Issuer.Name, config.DiscoveryURL, config.Authority)
	return i, err
}

// IdentifyToken implements identity.TokenSource. It leaves alone what may be another issuer's secret, or one of ours.
func (i *Introspector) IdentifyToken(ctx context.Context, token string) (attributes.User, error) {
	if holdsOthersSecret(token) {
		return attributes.User{}, nil
	}
	v, err := i.Ask(ctx, token)
	if err != nil {
		v.Refusal = fmt.Errorf("%w: %w", decide.ErrUnavailable, err)
	}
	if v.Refusal != nil {
		return attributes.User{}, fmt.Errorf("introspection at %s: %w", i.config.Issuer.Name, v.Refusal)
	}
	return v.User, nil
}

// holdsOthersSecret finds one of our API keys, or a JWT, even one that is encrypted or cut short.
// A client may have put either in quotes, or after a word such as "Bearer".
func holdsOthersSecret(token string) bool {
	for word := range strings.FieldsFuncSeq(strings.ReplaceAll(token, "%20", " "), func(r rune) bool { return strings.ContainsRune(" \t\"'", r) }) {
		if strings.HasPrefix(word, credential.APIKeyPrefix) || isJOSE(word) {
			return true
		}
	}
	return false
}

func isJOSE(token string) bool {
	encoded, _, dotted := strings.Cut(token, ".")
	if !dotted {
		return false
	}
	header, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded, "="))
	var set claims.Set
	return err == nil && json.Unmarshal(header, &set) == nil && set.Has("alg")
}

// Endpoint asks the issuer only if it is not known.
func (i *Introspector) Endpoint(ctx context.Context) (string, error) {
	if known := i.endpoint.Load(); known != nil {
		return *known, nil
	}
	found, err := i.discovery.Find(ctx, "introspection_endpoint")
	if err == nil {
		i.endpoint.Store(&found)
	}
	return found, err
}

func (i *Introspector) post(ctx context.Context, token string) (tokencache.Verdict, error) {
	endpoint, err := i.Endpoint(ctx)
	if err != nil {
		return tokencache.Verdict{}, err
	}
	form := url.Values{"token": {token}, "token_type_hint": {"access_token"}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return tokencache.Verdict{}, remote.WithoutURL(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.SetBasicAuth(url.QueryEscape(i.config.ClientID), url.QueryEscape(i.config.Secret)) // RFC 6749, section 2.3.1.
	body, err := i.client.Do(request)
	if err == nil {
		return i.verdict(ctx, body)
	}
	response, answered := errors.AsType[*remote.StatusError](err)
	switch {
	case !answered || saysMoved(response.Code):
		i.endpoint.Store(nil)
	case response.Code == http.StatusUnauthorized:
		err = fmt.Errorf("%w: check the client's id and secret", err)
	}
	return tokencache.Verdict{}, remote.WithoutURL(err)
}

// saysMoved leaves out what a caller can bring about, with a strange token or with many. Each would cost a discovery.
func saysMoved(status int) bool {
	return status < http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusGone
}

func (i *Introspector) verdict(ctx context.Context, body []byte) (v tokencache.Verdict, _ error) {
	var set claims.Set
	if json.Unmarshal(body, &set) != nil || !slices.Contains([]string{"true", "false"}, string(set["active"])) {
		return v, errors.New(`the answer is not an object in which "active" is true or false`)
	}
	if string(set["active"]) != "true" {
		return tokencache.Verdict{Refusal: errors.New("the token is not active")}, nil
	}
	// Issuers also answer for refresh tokens, and for those that only the holder of a key may use.
	for _, name := range []string{"token_type", "token_use"} {
		if kind, _ := set.Text(name); set.Has(name) && !slices.Contains([]string{"bearer", "access_token", "access"}, strings.ToLower(kind)) { //nolint:errcheck // It is then none of those.
			return tokencache.Verdict{Refusal: fmt.Errorf("its %s is not that of a bearer's access token", name)}, nil
		}
	}
	// One that is bound to a client certificate still has the type Bearer (RFC 8705).
	if set.Has("cnf") && string(set["cnf"]) != "null" {
		return tokencache.Verdict{Refusal: errors.New("the token is bound to a key or a certificate, which this server does not check")}, nil
	}
	v.User, v.Refusal = i.config.Issuer.Introspected(ctx, set)
	// It may be early for the token, or the time may have run out on a mapping.
	v.Doubtful = v.Refusal != nil
	return v, nil
}
