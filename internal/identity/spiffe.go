package identity

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spiffe/go-spiffe/v2/spiffeid"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

// maxSPIFFEIDBytes is from the SPIFFE ID standard, section 2.3.
const maxSPIFFEIDBytes = 2048

// Proxies are the principals of peers that only pass requests on, such as an
// ingress gateway. No source takes one for the user.
type Proxies []string

// Has tells whether a principal is one of them.
func (p Proxies) Has(principal string) bool { return slices.Contains(p, principal) }

// SPIFFE takes the identity from the SPIFFE ID of Envoy's client.
type SPIFFE struct {
	// Only the first domain's workloads are ServiceAccounts: another cluster's
	// "default/admin" is not ours.
	Domains []spiffeid.TrustDomain
	Proxies Proxies
}

// Identify implements Identifier.
func (s *SPIFFE) Identify(_ context.Context, r *attributes.Request) (attributes.User, error) {
	if scheme, _, ok := strings.Cut(r.Principal, ":"); !ok || !strings.EqualFold(scheme, "spiffe") || s.Proxies.Has(r.Principal) {
		return attributes.User{}, nil
	}
	if len(r.Principal) > maxSPIFFEIDBytes {
		return attributes.User{}, fmt.Errorf("the SPIFFE ID is longer than %d bytes", maxSPIFFEIDBytes)
	}
	id, err := spiffeid.FromString(r.Principal)
	if err != nil {
		return attributes.User{}, fmt.Errorf("invalid SPIFFE ID: %w", err)
	}
	domain := slices.Index(s.Domains, id.TrustDomain())
	if domain < 0 {
		return attributes.User{}, fmt.Errorf("trust domain %s is not in --spiffe-trust-domains", id.TrustDomain())
	}
	if parts := strings.Split(id.Path(), "/"); domain == 0 && len(parts) == 5 && parts[1] == "ns" && parts[3] == "sa" {
		return builtin.ServiceAccount(parts[2], parts[4]), nil
	}
	return attributes.User{Name: r.Principal}, nil
}
