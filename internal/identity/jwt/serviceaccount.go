package jwt

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

// ServiceAccounts is the Mapper for the tokens that a cluster issues. It can
// name no user but a ServiceAccount, and no groups but that one's.
type ServiceAccounts struct{}

// reference is an object that a token is bound to.
type reference struct {
	Name string `json:"name"`
	UID  string `json:"uid"`
}

// User implements Mapper.
func (ServiceAccounts) User(_ context.Context, set claims.Set) (attributes.User, error) {
	var bound struct {
		Namespace string    `json:"namespace"`
		Account   reference `json:"serviceaccount"`
		Pod       reference `json:"pod"`
		Node      reference `json:"node"`
	}
	err := json.Unmarshal(set["kubernetes.io"], &bound)
	user := builtin.ServiceAccount(bound.Namespace, bound.Account.Name)
	if _, _, valid := builtin.SplitServiceAccount(user.Name); err != nil || !valid {
		return attributes.User{}, errors.New(`the claim "kubernetes.io" does not name a ServiceAccount`)
	}
	user.UID, user.Extra = bound.Account.UID, set.Extra()
	add := func(key, value string) {
		if value != "" {
			user.Extra["authentication.kubernetes.io/"+key] = []string{value}
		}
	}
	if bound.Pod.Name != "" && bound.Pod.UID != "" {
		add("pod-name", bound.Pod.Name)
		add("pod-uid", bound.Pod.UID)
	}
	if bound.Node.Name != "" {
		add("node-name", bound.Node.Name)
		add("node-uid", bound.Node.UID)
	}
	return user, nil
}
