package snapshot

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
)

func (l *load) deny(*authzconfig.Authorizer) inspect.Engine {
	written := l.objects.DenyRules
	if len(written) == 0 {
		return nil
	}
	// The privileged groups never get as far as a deny rule; their rule lists should say the same.
	var privileged []rbacv1.Subject
	for _, group := range l.options.Policy.PrivilegedGroups {
		privileged = append(privileged, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: group})
	}
	rules := make([]*deny.Rule, len(written))
	for i, w := range written {
		rule := *w.Rule
		rule.ExceptSubjects = slices.Concat(rule.ExceptSubjects, privileged)
		if w.Expression.Text != "" {
			if compiled := l.condition(rule.Source(), w.Expression); compiled != nil {
				rule.Condition = compiled
			}
		}
		l.checkAddressKnown(rule.Source(), &rule.Bounds, w.Expression)
		rules[i] = &rule
	}
	return deny.New(rules)
}

func (s *Built) denyRules() []*deny.Rule {
	for _, engine := range s.Engines {
		if denier, ok := engine.(*deny.Authorizer); ok {
			return denier.Rules()
		}
	}
	return nil
}
