// Package inspect is how an engine describes itself to the tools and to
// discovery. It is internal, so that it can grow with them.
package inspect

import (
	"fmt"
	"iter"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

// The names of the engines that others must tell from the rest.
const (
	GrantEngine   = "Grant"
	WebhookEngine = "Webhook"
)

// Engine is the least that a registered engine is.
type Engine interface {
	engines.Engine
	// EngineName is the Engine of its decisions, such as "RBAC".
	EngineName() string
}

// Inspectable is an engine that fills in the facts that are true of it.
type Inspectable interface {
	Inspect(*Facts)
}

// Facts describe an engine. Each is optional: where one is left out, its readers assume the worst.
type Facts struct {
	// Grants yields all that the engine allows. Only an engine that never denies, waits or
	// fails may set it. Without it, the tools say that their answers are incomplete.
	Grants iter.Seq[Grant]
	// Rules yields rules that grant nothing by themselves, for the resources that they name.
	Rules iter.Seq[*rbacv1.PolicyRule]
	// Matches tells whether the engine allows a question, or would if its terms held. Only the GrantEngine sets it.
	Matches func(attributes.Attributes) bool
}

// Grant is one rule for one subject.
type Grant struct {
	// User and Group must both match where both are set. With neither, the grant is to nobody.
	User, Group string
	// Namespace is "*" for all, which a path needs too, and empty for the cluster scope alone.
	Namespace string
	Rule      rbacv1.PolicyRule
	// WithSubresources tells that a resource comes with all its subresources, as in ABAC.
	WithSubresources bool
	// Source is the one in the decisions that the grant makes.
	Source engines.Source
}

// Name returns an engine's own name, or else that of its Go type.
func Name(engine engines.Authorizer) string {
	if named, ok := engine.(Engine); ok {
		return named.EngineName()
	}
	return fmt.Sprintf("%T", engine)
}

// Of returns an engine's facts. It answers for those of package engines, which cannot import this one.
func Of(engine engines.Authorizer) (f Facts) {
	switch engine := engine.(type) {
	case Inspectable:
		engine.Inspect(&f)
	case engines.AlwaysDeny:
		f.Grants = slices.Values([]Grant{})
	case engines.AlwaysAllow:
		f.Grants = slices.Values(slices.Concat(everything(attributes.AllAuthenticated), everything(attributes.AllUnauthenticated)))
	}
	return f
}

func everything(group string) []Grant {
	all := []string{"*"}
	resources := Grant{Group: group, Namespace: "*", WithSubresources: true, Source: engines.Source{Object: "AlwaysAllow policy"}}
	paths := resources
	resources.Rule, paths.Rule = rbacv1.PolicyRule{Verbs: all, APIGroups: all, Resources: all}, rbacv1.PolicyRule{Verbs: all, NonResourceURLs: all}
	return []Grant{resources, paths}
}
