package deny_test

import (
	"context"
	"fmt"
	"log"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
)

func ExampleNew() {
	denials := deny.New([]*deny.Rule{{
		Name:       "no-prod-secrets",
		Subjects:   []rbacv1.Subject{{Kind: "Group", Name: "contractors"}},
		Namespaces: []string{"prod"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"*"}}},
	}})
	if err := denials.Err(); err != nil {
		log.Fatal(err)
	}
	chain := engines.Union{denials, engines.AlwaysAllow{}}

	// A list across all namespaces would reach prod.
	for _, target := range []string{"/api/v1/namespaces/dev/secrets", "/api/v1/secrets"} {
		a, err := attributes.Parse("GET", target)
		if err != nil {
			log.Fatal(err)
		}
		a.User = attributes.User{Name: "someone", Groups: []string{"contractors"}}
		decision, err := chain.Authorize(context.Background(), &a)
		fmt.Println(decision.Verdict, target, err)
	}
	// Output:
	// Allow /api/v1/namespaces/dev/secrets <nil>
	// Deny /api/v1/secrets <nil>
}
