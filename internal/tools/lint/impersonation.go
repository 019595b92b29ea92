package lint

import (
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/hint"
)

// newVerb lints a verb that is one of hint.NewVerbs, or a slip for one. It returns false for any other.
func (l *linter) newVerb(at engines.Source, verb string, requestVerbs []string) bool {
	if _, inner, ok := impersonate.SplitOn(verb); ok && (l.routesAsk(at, inner) || l.routesAsk(at, "*") && inner != "*") {
		requestVerbs = append(slices.Clip(requestVerbs), inner)
	}
	known := hint.NewVerbs(requestVerbs)
	switch {
	case slices.Contains(known, verb) && l.EmulatedVersion < impersonate.ConstrainedSince:
		l.warn(at, checkVerb, "the verb %q needs --emulated-version=%s or later", verb, impersonate.ConstrainedSince)
	case slices.Contains(known, verb):
	case !strings.HasPrefix(verb, impersonate.Verb) || !strings.Contains(verb, ":"):
		return false
	case strings.HasSuffix(verb, "*"):
		l.warn(at, checkVerb, "%q is no wildcard, and matches nothing: list the verbs", verb)
	default:
		l.warn(at, checkVerb, "unknown verb %q%s", verb, problem.Suggest(verb, known))
	}
	return true
}

// constrainedImpersonation lints a rule that grants a mode's verb. The rest of the rule is linted elsewhere.
func (l *linter) constrainedImpersonation(at engines.Source, rule *rbacv1.PolicyRule) {
	if l.EmulatedVersion < impersonate.ConstrainedSince {
		return
	}
	anyName := *rule
	anyName.ResourceNames = nil
	warned := escalation(rule) != ""
	for _, mode := range impersonate.Modes() {
		identities := mode.Identities()
		i := slices.IndexFunc(identities, func(resource string) bool {
			a := attributes.Attributes{Verb: mode.Verb(), ResourceRequest: true, APIGroup: authenticationv1.GroupName, Resource: resource}
			return policyrule.Allows(&anyName, &a) || slices.Contains(rule.Verbs, a.Verb) && policyrule.Lists(rule.APIGroups, a.APIGroup) &&
				slices.ContainsFunc(rule.Resources, func(r string) bool { return strings.HasPrefix(r, resource+"/") })
		})
		switch {
		case i < 0 && slices.Contains(rule.Verbs, mode.Verb()):
			l.warn(at, checkResource, "%q grants nothing here: it is for %s in the API group %s", mode.Verb(), strings.Join(identities, ", "), authenticationv1.GroupName)
		// A uid or an extra is of no use without a user.
		case i >= 0 && i < 2 && !warned:
			warned = true
			l.warn(at, checkEscalation, "whoever may %s %s can gain more access than this role gives, as far as their impersonate-on verbs reach", mode.Verb(), identities[i])
		}
	}
}
