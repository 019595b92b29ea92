package jwt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/proto"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
)

// envoyNamespace is where in the metadata Envoy's jwt_authn filter writes.
const envoyNamespace = "envoy.filters.http.jwt_authn"

// EnvoyClaims takes the identity from claims that Envoy's jwt_authn filter has
// verified. It trusts the filter for the signature alone: that checks no
// audience unless told to, and lets a token do without an expiry.
type EnvoyClaims struct {
	Issuers Issuers
	// Key is the filter's payload_in_metadata.
	Key string
}

// Identify implements identity.Identifier.
func (e *EnvoyClaims) Identify(ctx context.Context, r *attributes.Request) (attributes.User, error) {
	set, err := e.payload(r.Metadata)
	if set == nil {
		return attributes.User{}, err
	}
	issuer, err := e.Issuers.of(set)
	if err != nil {
		return attributes.User{}, err
	}
	expires, err := issuer.admit(set)
	if err != nil {
		return attributes.User{}, issuer.blame(err)
	}
	user, err := issuer.user(ctx, set, expires)
	return user, issuer.blame(err)
}

// payload returns nil if there is none.
func (e *EnvoyClaims) payload(encoded []byte) (set claims.Set, err error) {
	if len(encoded) == 0 {
		return nil, nil
	}
	var metadata corev3.Metadata
	if proto.Unmarshal(encoded, &metadata) != nil {
		return nil, errors.New("the check's metadata is malformed")
	}
	value, found := metadata.GetFilterMetadata()[envoyNamespace].GetFields()[e.Key]
	if !found {
		return nil, nil
	}
	text, err := json.Marshal(value.AsInterface())
	if err != nil || json.Unmarshal(text, &set) != nil || set == nil {
		return nil, fmt.Errorf("the metadata of jwt_authn holds no claims under %q", e.Key)
	}
	return set, nil
}
