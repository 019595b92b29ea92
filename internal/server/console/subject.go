package console

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/explain"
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

// refuseIfAnonymousIsOff corrects the explanation of a request without a credential. A trial takes its user as
// given, but a server may let the anonymous user in on public routes alone.
func refuseIfAnonymousIsOff(ctx context.Context, policy *access.Table, e *explain.Explanation) {
	if isPublic := e.Allowed && len(e.Checks) == 0; isPublic || e.User != attributes.Anonymous {
		return
	}
	if _, err := policy.Authenticator.Authenticate(ctx, &attributes.Request{Method: e.Method, Target: e.Path}); err != nil {
		*e = explain.Explanation{
			Method: e.Method, Host: e.Host, Path: e.Path, Status: http.StatusUnauthorized, Reason: err.Error(),
			Hint: "this server takes no anonymous request for this path", Checks: []explain.CheckExplanation{}, Revision: e.Revision, Recorded: e.Recorded,
		}
		if e.Recorded != nil {
			e.Recorded.Partly, e.Recorded.StatusNow = false, 0
		}
	}
}
