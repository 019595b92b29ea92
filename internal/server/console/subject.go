package console

import (
	"errors"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
)

// memberOf returns the user whom a question is about. Groups alone stand for a member who has signed in,
// and a ServiceAccount is in its own groups whatever is added, as it is with its token.
func memberOf(typed access.Subject) (attributes.User, error) {
	if typed.User == "" && len(typed.Groups) == 0 {
		return attributes.User{}, errors.New("say whom to ask about: a user, a group, or " + attributes.Anonymous)
	}
	user := typed.Member()
	counted := map[string]bool{}
	user.Groups = slices.DeleteFunc(user.Groups, func(group string) (repeated bool) {
		repeated, counted[group] = counted[group], true
		return repeated
	})
	return user, nil
}
