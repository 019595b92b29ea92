package keyset

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

const (
	// maxAnswerBytes is room for a thousand keys.
	maxAnswerBytes = 1 << 20
	// maxIgnored bounds the keys that one fetch reports as left out.
	maxIgnored = 100
)

// Fetch gets an issuer's keys as they are now, and tells which it left out.
type Fetch func(ctx context.Context) (Set, []Ignored, error)

// ByDiscovery takes what NewDiscovery does.
func ByDiscovery(issuer, discoveryURL, authority string) (Fetch, error) {
	d, err := NewDiscovery(issuer, discoveryURL, authority)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (Set, []Ignored, error) {
		keysURL, err := d.Find(ctx, "jwks_uri")
		if err != nil {
			d.client.Disconnect()
			return nil, nil, err
		}
		return fetchKeys(ctx, d.client, keysURL)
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

func fetchKeys(ctx context.Context, client *remote.Client, keysURL string) (set Set, ignored []Ignored, err error) {
	// Fetches are rare, and a kept connection that has died would fail the next one.
	defer client.Disconnect()
	body, err := client.Send(ctx, keysURL, nil)
	if err = remote.WithoutURL(err); err == nil {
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
