package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// AnyClient among the allowed names lets every client assert any identity.
const AnyClient = "*"

// maxGroups is what fits in the longest identity that the pipeline takes.
const maxGroups = 16 << 10

// FrontProxy takes the identity that a trusted client of Envoy puts in headers.
type FrontProxy struct {
	// UserHeaders and GroupHeaders are in lower case.
	UserHeaders, GroupHeaders []string
	// GroupSeparator stands between the groups of one line. If it is empty, a line is one group.
	GroupSeparator string
	// AllowedNames are the principals that may assert an identity.
	AllowedNames []string
	// Verifier checks the proxy's certificate. If nil, Envoy is relied on to.
	Verifier *Verifier
}

// Identify implements Identifier.
func (p *FrontProxy) Identify(_ context.Context, r *attributes.Request) (attributes.User, error) {
	var user attributes.User
	for _, header := range p.UserHeaders {
		name, count := r.Headers.Get(header)
		if count > 1 || strings.Contains(name, ",") {
			return attributes.User{}, fmt.Errorf("header %s names more than one user", header)
		}
		if user.Name == "" {
			user.Name = name
		}
	}
	if user.Name == "" {
		return user, nil
	}
	if err := p.checkClient(r); err != nil {
		return attributes.User{}, err
	}
	for _, header := range r.Headers {
		if !slices.Contains(p.GroupHeaders, header.Name) {
			continue
		}
		// Two groups that are taken for one would get past a deny rule for either.
		if p.GroupSeparator != "," && r.HeadersJoined && strings.Contains(header.Value, ",") {
			return attributes.User{}, fmt.Errorf("header %s has a comma, which may join two lines: Envoy keeps lines apart with encode_raw_headers", header.Name)
		}
		separator := cmp.Or(p.GroupSeparator, "\n") // No line has that in it.
		user.Groups = slices.Grow(user.Groups, min(strings.Count(header.Value, separator)+1, 64))
		for group := range strings.SplitSeq(header.Value, separator) {
			if group = strings.Trim(group, " \t"); group != "" {
				user.Groups = append(user.Groups, group)
			}
			if len(user.Groups) > maxGroups {
				return attributes.User{}, fmt.Errorf("the identity headers name more than %d groups", maxGroups)
			}
		}
	}
	return user, nil
}

func (p *FrontProxy) checkClient(r *attributes.Request) error {
	principal := r.Principal
	if p.Verifier != nil {
		verified, err := p.Verifier.verify(r)
		if err != nil {
			return fmt.Errorf("identity headers: %w", err)
		}
		if verified == nil {
			return errors.New("identity headers came without a client certificate; Envoy sends it with include_peer_certificate")
		}
		if principal == "" {
			principal = verified.principal
		}
	}
	if !slices.Contains(p.AllowedNames, AnyClient) && (principal == "" || !slices.Contains(p.AllowedNames, principal)) {
		return fmt.Errorf("identity headers came from %.200q, which is not in --requestheader-allowed-names", principal)
	}
	return nil
}
