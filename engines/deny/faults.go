package deny

import (
	"fmt"
	"net/netip"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// fault describes the first part of the rule that would match nothing. It is empty for a sound rule.
func (r *Rule) fault() string {
	switch {
	case len(r.Subjects) == 0:
		return "it has no Subjects"
	case len(r.Rules) == 0:
		return "it has no Rules"
	case slices.ContainsFunc(r.Namespaces, policyrule.MisplacesStar):
		return `a namespace may have "*" only at its end`
	case !r.Expires.IsZero() && !r.Expires.After(r.NotBefore):
		return "Expires is not after NotBefore"
	case slices.ContainsFunc(r.SourceRanges, matchesNoAddress):
		return "a source range is invalid, or is IPv4 written as IPv6"
	}
	for _, rule := range r.Rules {
		switch paths := rule.NonResourceURLs; {
		case len(rule.Verbs) == 0:
			return "a rule has no Verbs"
		case len(rule.Resources)+len(paths) == 0:
			return "a rule has neither Resources nor NonResourceURLs"
		case len(rule.Resources) > 0 && len(rule.APIGroups) == 0:
			return `a rule has no APIGroups: the core group is ""`
		case slices.ContainsFunc(paths, policyrule.MatchesNoPath) && !slices.Contains(paths, "*"):
			return `a path must start with "/", and may have "*" only at its end`
		}
	}
	return nobodyAmong(r.Subjects)
}

func matchesNoAddress(p netip.Prefix) bool { return !p.IsValid() || p.Addr().Is4In6() }

// nobodyAmong describes the first subject that no caller can be, if there is one.
func nobodyAmong(subjects []rbacv1.Subject) string {
	for _, subject := range subjects {
		if _, ok := policyrule.SubjectOf(&subject, ""); !ok || subject.Name == "*" {
			return fmt.Sprintf(`the subject %s %q is nobody: write a User, a Group, or a ServiceAccount with its Namespace, by a name other than "*"`,
				subject.Kind, subject.Name)
		}
	}
	return ""
}
