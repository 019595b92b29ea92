package keyset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

const (
	// maxAnswerBytes is room for a thousand keys.
	maxAnswerBytes = 1 << 20
	maxRedirects   = 5
	// maxIgnored bounds the keys that one fetch reports as left out.
	maxIgnored = 100
)

// Fetch gets an issuer's keys as they are now, and tells which it left out.
type Fetch func(ctx context.Context) (Set, []Ignored, error)

// ByDiscovery fetches keys by OpenID Connect discovery. An empty discoveryURL
// means the usual place, and an empty authority the system's roots.
func ByDiscovery(issuer, discoveryURL, authority string) (Fetch, error) {
	if discoveryURL == "" {
		discoveryURL = strings.TrimSuffix(issuer, "/") + "/.well-known/openid-configuration"
	}
	client, err := remote.NewClient(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: []byte(authority)}}, maxAnswerBytes)
	if err != nil {
		return nil, err
	}
	// This client has no credentials to lose.
	client.HTTP.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		if next.URL.Scheme != "https" || len(earlier) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return func(ctx context.Context) (Set, []Ignored, error) {
		keysURL, err := discover(ctx, client, issuer, discoveryURL)
		if err != nil {
			return nil, nil, fmt.Errorf("get %s: %w", discoveryURL, err)
		}
		return fetchKeys(ctx, client, keysURL)
	}, nil
}

// FromCluster fetches ServiceAccount keys from a kube-apiserver. It skips
// discovery: the address given there is often not reachable, or not one to
// send our credentials to.
func FromCluster(connection *rest.Config) (Fetch, error) {
	server, err := remote.ServerURL(connection)
	if err != nil {
		return nil, err
	}
	if server.Scheme != "https" || connection.Insecure {
		return nil, errors.New("signing keys need an https server whose certificate is verified")
	}
	client, err := remote.NewClient(connection, maxAnswerBytes)
	if err != nil {
		return nil, err
	}
	server.User = nil
	keysURL := server.JoinPath("openid/v1/jwks").String()
	return func(ctx context.Context) (Set, []Ignored, error) { return fetchKeys(ctx, client, keysURL) }, nil
}

func discover(ctx context.Context, client *remote.Client, issuer, discoveryURL string) (keysURL string, err error) {
	body, err := get(ctx, client, discoveryURL)
	if err != nil {
		return "", err
	}
	var document struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}
	switch {
	case json.Unmarshal(body, &document) != nil:
		return "", errors.New("the answer is not a discovery document")
	case document.Issuer != issuer:
		return "", fmt.Errorf("the document is about another issuer, %.200q", document.Issuer)
	case !strings.HasPrefix(document.KeysURL, "https://"):
		return "", errors.New("jwks_uri is not an https URL")
	}
	return document.KeysURL, nil
}

func fetchKeys(ctx context.Context, client *remote.Client, keysURL string) (set Set, ignored []Ignored, err error) {
	body, err := get(ctx, client, keysURL)
	if err == nil {
		set, err = parseJWKS(body, func(_ []byte, key Ignored) {
			if len(ignored) < maxIgnored {
				ignored = append(ignored, key)
			}
		})
	}
	if err != nil {
		return nil, nil, fmt.Errorf("get %.200s: %w", keysURL, err)
	}
	return set, ignored, nil
}

func get(ctx context.Context, client *remote.Client, url string) ([]byte, error) {
	// Fetches are rare, and a kept connection that has died would fail the next one.
	defer client.Disconnect()
	body, err := client.Send(ctx, url, nil)
	return body, remote.WithoutURL(err)
}
