package grant_test

import (
	"context"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
)

func ExampleNew() {
	end := time.Date(2027, 1, 4, 13, 0, 0, 0, time.UTC)
	engine, err := grant.New([]*grant.Grant{{
		Name: "incident", Subjects: []rbacv1.Subject{{Kind: "Group", Name: "oncall"}}, Namespaces: []string{"team-*"},
		Rules:  []rbac.Rule{{PolicyRule: rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"secrets"}}}},
		Bounds: engines.Bounds{Expires: end},
	}}, nil)
	if err != nil {
		panic(err)
	}
	a := attributes.Attributes{
		User: attributes.User{Name: "u", Groups: []string{"oncall"}}, ResourceRequest: true, Verb: "get", Resource: "secrets", Namespace: "team-red",
	}
	for _, a.Time = range []time.Time{end.Add(-time.Minute), end} {
		decision, _ := engine.Authorize(context.Background(), &a)
		fmt.Println(decision.Verdict, decision.Reason+decision.Detail)
	}
	// Output:
	// Allow allowed by Grant "incident"
	// NoOpinion Grant incident does not apply: it expired at 2027-01-04T13:00:00Z
}
