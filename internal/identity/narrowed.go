package identity

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

var errOtherUser = errors.New("the credential now stands for another user, or one with other groups or details, and waits for the failed reload")

// Narrowed takes only what two versions of the identity files both take. It is
// for a policy that came with the older one: what the newer one revokes is
// gone, and what it adds waits for the policy that came with it.
type Narrowed struct {
	Older, Newer *Chain
	// Denied holds the groups that the policy holds against their members.
	Denied map[string]bool
	// Opaque tells that the policy may hold anything against a user: a group, the lack of one, a uid or an extra.
	Opaque bool
}

// Authenticate returns the user with the groups that both versions give.
func (n *Narrowed) Authenticate(ctx context.Context, r *attributes.Request) (attributes.User, error) {
	user, err := n.Older.Authenticate(ctx, r)
	if err != nil {
		return attributes.User{}, fmt.Errorf("%w (a reload has failed, so new users and issuers wait)", err)
	}
	newer, err := n.Newer.Authenticate(ctx, r)
	switch {
	case err != nil:
		return attributes.User{}, err
	case newer.Name != user.Name, n.Opaque && (newer.UID != user.UID || !maps.EqualFunc(newer.Extra, user.Extra, slices.Equal)):
		return attributes.User{}, errOtherUser
	case slices.Equal(newer.Groups, user.Groups):
		return user, nil
	}

	// Leaving a group out must not take its member past a denial.
	was, is := sets.New(user.Groups...), sets.New(newer.Groups...)
	for group := range was.SymmetricDifference(is) {
		if n.Denied[group] || n.Opaque || group == attributes.AllAuthenticated {
			return attributes.User{}, errOtherUser
		}
	}
	user.Groups = slices.DeleteFunc(slices.Clone(user.Groups), func(group string) bool { return !is.Has(group) })
	return user, nil
}
