package objects

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// Resources are those that a route map asks about, each with its API groups.
type Resources map[string][]string

// Add notes a resource as a deny rule sees it: in any case, and without its subresource.
func (r Resources) Add(group, resource string) {
	if name, group := baseOf(resource), strings.ToLower(group); !slices.Contains(r[name], group) {
		r[name] = append(r[name], group)
	}
}

func baseOf(resource string) string {
	base, _, _ := strings.Cut(strings.ToLower(resource), "/")
	return base
}

// CheckAgainst refuses a resource that no route has, if it is plainly meant for one that a route has.
// Any other may be for another server that shares the policy.
func (d *DenyRule) CheckAgainst(asked Resources, problems *problem.List) {
	for i := range d.Rules {
		rule := &d.Rules[i]
		for _, resource := range rule.Resources {
			if meant := asked.meantBy(rule, baseOf(resource)); meant != "" {
				problems.Errorf(PositionOf(d.Source()), "%s: no route asks about %q as the rule names it, so it would deny nothing: %s", d.Source().Object, resource, meant)
			}
		}
	}
}

func (r Resources) meantBy(rule *rbacv1.PolicyRule, name string) (fix string) {
	inRule := func(group string) bool {
		return slices.ContainsFunc(rule.APIGroups, func(named string) bool { return named == "*" || strings.EqualFold(named, group) })
	}
	if groups := r[name]; len(groups) > 0 {
		if slices.Equal(rule.APIGroups, []string{""}) && !slices.ContainsFunc(groups, inRule) && pluralIn("", name) == "" && name != "" {
			return "add " + groups[0] + " to apiGroups"
		}
		return ""
	}
	for _, meant := range []string{name + "s", name + "es", strings.TrimSuffix(name, "y") + "ies", strings.TrimSuffix(name, "s")} {
		if slices.ContainsFunc(r[meant], inRule) && !slices.ContainsFunc(rule.Resources, func(named string) bool { return named == "*" || baseOf(named) == meant }) {
			return "write " + meant
		}
	}
	return ""
}
