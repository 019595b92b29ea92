package extauthz

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

const (
	impersonatePrefix = "impersonate-"
	// maxImpersonated bounds groups and extras together, as each is a check.
	maxImpersonated = 1024
)

// impersonate makes User the one that the request asks to act as, if it asks
// and may. Otherwise it refuses the request and returns false.
func (r *Result) impersonate(ctx context.Context) bool {
	if !slices.ContainsFunc(r.Request.Headers, func(h attributes.Header) bool { return strings.HasPrefix(h.Name, impersonatePrefix) }) {
		return true
	}
	if r.impersonationBarred {
		r.refuse(http.StatusForbidden, "Impersonate-* headers cannot be used through this proxy")
		return false
	}
	wanted, err := readImpersonation(&r.Request)
	if err != nil {
		r.refuse(http.StatusBadRequest, err.Error())
		return false
	}
	r.ImpersonationChecks = impersonationChecks(&wanted)
	if !r.authorize(ctx, r.ImpersonationChecks, 1) {
		return false
	}
	impersonator := r.User
	r.Impersonator, r.User = &impersonator, builtin.Impersonated(wanted)
	r.Attributes, r.Decision = nil, engines.Decision{}
	return true
}

func readImpersonation(request *attributes.Request) (attributes.User, error) {
	var user attributes.User
	count := 0
	for _, header := range request.Headers {
		what, ok := strings.CutPrefix(header.Name, impersonatePrefix)
		if !ok {
			continue
		}
		values := []string{header.Value}
		if request.HeadersJoined {
			values = strings.SplitN(header.Value, ",", maxImpersonated+2)
		}
		if count += len(values); count > maxImpersonated {
			return user, fmt.Errorf("the request impersonates more than %d values", maxImpersonated)
		}
		key, isExtra := strings.CutPrefix(what, "extra-")
		switch {
		case slices.Contains(values, ""):
			return user, errors.New("an Impersonate-* header is empty")
		case what == "user" && len(values) == 1 && user.Name == "":
			user.Name = values[0]
		case what == "uid" && len(values) == 1 && user.UID == "":
			user.UID = values[0]
		case what == "group":
			user.Groups = append(user.Groups, values...)
		case isExtra && key != "":
			// As in kube-apiserver, a key that does not decode is taken as it is.
			if decoded, err := url.PathUnescape(key); err == nil {
				key = decoded
			}
			if user.Extra == nil {
				user.Extra = map[string][]string{}
			}
			user.Extra[key] = append(user.Extra[key], values...)
		default:
			return user, errors.New("an Impersonate-* header is unknown, or names more than one user or uid")
		}
	}
	if user.Name == "" {
		return user, errors.New("impersonating groups, a uid or extras needs Impersonate-User too")
	}
	return user, checkIdentity(&user)
}

func impersonationChecks(user *attributes.User) []attributes.Attributes {
	core := attributes.Attributes{Verb: "impersonate", ResourceRequest: true}
	authentication := core
	authentication.APIGroup, authentication.APIVersion = authenticationv1.GroupName, "v1"

	var checks []attributes.Attributes
	add := func(a attributes.Attributes, resource, subresource, name string) {
		a.Resource, a.Subresource, a.Name = resource, subresource, name
		checks = append(checks, a)
	}
	if namespace, name, ok := builtin.SplitServiceAccount(user.Name); ok {
		add(core, "serviceaccounts", "", name)
		checks[0].Namespace = namespace
	} else {
		add(core, "users", "", user.Name)
	}
	for _, group := range user.Groups {
		add(core, "groups", "", group)
	}
	for _, key := range slices.Sorted(maps.Keys(user.Extra)) {
		for _, value := range user.Extra[key] {
			add(authentication, "userextras", key, value)
		}
	}
	if user.UID != "" {
		add(authentication, "uids", "", user.UID)
	}
	return checks
}
