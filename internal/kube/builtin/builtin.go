// Package builtin holds the users and groups that Kubernetes itself defines.
package builtin

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

const serviceAccountPrefix = "system:serviceaccount:"

// Anonymous returns the user of a request without a credential.
func Anonymous() attributes.User {
	return attributes.User{Name: attributes.Anonymous, Groups: []string{attributes.AllUnauthenticated}}
}

// ServiceAccount returns the user that a ServiceAccount acts as.
func ServiceAccount(namespace, name string) attributes.User {
	return attributes.User{
		Name:   serviceAccountPrefix + namespace + ":" + name,
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace},
	}
}

// SplitServiceAccount tells which ServiceAccount a user name stands for, if any.
func SplitServiceAccount(user string) (namespace, name string, ok bool) {
	rest, ok := strings.CutPrefix(user, serviceAccountPrefix)
	namespace, name, _ = strings.Cut(rest, ":")
	return namespace, name, ok && len(content.IsDNS1123Label(namespace)) == 0 && len(content.IsDNS1123Subdomain(name)) == 0
}

// Authenticated adds system:authenticated, unless the user already is or is
// said not to be.
func Authenticated(user attributes.User) attributes.User {
	if user.Name != attributes.Anonymous &&
		!slices.Contains(user.Groups, attributes.AllAuthenticated) && !slices.Contains(user.Groups, attributes.AllUnauthenticated) {
		user.Groups = append(slices.Clip(user.Groups), attributes.AllAuthenticated)
	}
	return user
}

// Impersonated adds the groups that come with acting as a user, as with kubectl --as.
func Impersonated(user attributes.User) attributes.User {
	if namespace, name, ok := SplitServiceAccount(user.Name); ok && len(user.Groups) == 0 {
		user.Groups = ServiceAccount(namespace, name).Groups
	}
	return WithStanding(user)
}

// WithStanding adds system:unauthenticated to the anonymous user, and is Authenticated for any other.
func WithStanding(user attributes.User) attributes.User {
	if user.Name == attributes.Anonymous && !slices.Contains(user.Groups, attributes.AllUnauthenticated) {
		user.Groups = append(slices.Clip(user.Groups), attributes.AllUnauthenticated)
	}
	return Authenticated(user)
}
