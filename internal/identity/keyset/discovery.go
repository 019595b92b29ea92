package keyset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

const maxRedirects = 5

// Discovery finds an issuer's addresses by OpenID Connect discovery.
type Discovery struct {
	issuer, url string
	client      *remote.Client
}

// NewDiscovery takes an empty discoveryURL for the usual place, and an empty authority for the system's roots.
func NewDiscovery(issuer, discoveryURL, authority string) (*Discovery, error) {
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
	return &Discovery{issuer, discoveryURL, client}, nil
}

// Find fetches the document, and returns the URL in one of its fields.
func (d *Discovery) Find(ctx context.Context, field string) (found string, err error) {
	body, err := d.client.Send(ctx, d.url, nil)
	d.client.CloseIdle()
	if err = remote.WithoutURL(err); err == nil {
		found, err = d.read(body, field)
	}
	if err != nil {
		return "", fmt.Errorf("get %s: %w", d.url, err)
	}
	return found, nil
}

func (d *Discovery) read(body []byte, field string) (string, error) {
	var document claims.Set
	if json.Unmarshal(body, &document) != nil {
		return "", errors.New("the answer is not a discovery document")
	}
	if issuer, _ := document.Text("issuer"); issuer != d.issuer { //nolint:errcheck // It is then empty.
		return "", fmt.Errorf("the document is about another issuer, %.200q", issuer)
	}
	found, err := document.Text(field)
	if err != nil || !strings.HasPrefix(found, "https://") {
		return "", fmt.Errorf("%s is not an https URL", field)
	}
	return found, nil
}
