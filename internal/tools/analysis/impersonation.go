package analysis

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// replayImpersonation sends the recorded impersonation through the pipeline again, since another way than the
// recorded one may now allow it. It is not needed where the old verb was, and is, the only way.
func (d *Decider) replayImpersonation(ctx context.Context, line *decisionlog.Line) (result *extauthz.Result, needed bool) {
	if len(line.ImpersonationChecks) == 0 {
		return nil, false
	}
	caller := line.User()
	if line.Impersonator != nil {
		caller = line.Impersonator.User()
	}
	recorded := decisionlog.Questions(line.ImpersonationChecks, caller)
	wanted := impersonate.Wanted(&caller, recorded)
	if recorded[0].Verb == impersonate.Verb && len(impersonate.Ways(d.policy.EmulatedVersion, caller, wanted)) == 1 {
		return nil, false
	}
	asCaller := func(request attributes.Request, plan decide.Plan) *extauthz.Result {
		request.Headers = slices.Concat(request.Headers, impersonationHeaders(&wanted))
		return d.decide(ctx, caller, &givenPlan{plan: plan}, request)
	}
	direct := *line
	direct.Impersonator, direct.ImpersonationChecks = nil, nil
	if line.RefusedImpersonation() {
		direct.Check = decisionlog.Check{} // That was the impersonation's, and not the request's.
	}

	if line.Review == "" && (line.Impersonator != nil || len(line.Checks) > 0) {
		if result = d.Replay(ctx, &direct); result == nil || result.Status == http.StatusBadRequest {
			return result, true
		}
		if line.Cluster != nil && result.Allowed() {
			result.Plan.Checks = result.Plan.Checks[:1] // An API server constrains impersonation by the first alone.
		}
		return asCaller(result.Request, result.Plan), true
	}
	// What is left is a call to the review API, or a refusal that was logged without the request's checks.
	var plan decide.Plan
	if line.Review != "" {
		plan, _ = decide.KubernetesPlan(line.Method, line.Path)
	}
	result = asCaller(attributes.Request{Target: "/"}, plan)
	switch {
	case result.Impersonator == nil && line.Review == "":
		return nil, true // A constrained grant might allow it, but the line does not say for what.
	case result.Impersonator == nil:
		return result, true
	case line.Impersonator == nil:
		return d.Checks(ctx, caller, result.ImpersonationChecks, 1), true
	}
	return d.Replay(ctx, &direct), true
}

func impersonationHeaders(user *attributes.User) (headers attributes.Headers) {
	add := func(what string, values ...string) {
		for _, value := range values {
			headers = append(headers, attributes.Header{Name: "impersonate-" + what, Value: value})
		}
	}
	add("user", user.Name)
	add("group", user.Groups...)
	if user.UID != "" {
		add("uid", user.UID)
	}
	for key, values := range user.Extra {
		// All of it is escaped, since a header's name loses its case.
		add("extra-"+strings.ReplaceAll(fmt.Sprintf(" % x", key), " ", "%"), values...)
	}
	return headers
}

// identitiesOf returns the resources that a mode's verb is asked about, all in authentication.k8s.io.
func identitiesOf(mode impersonate.Mode) []string {
	switch mode {
	case impersonate.UserInfo:
		return []string{"users", "groups", "uids", "userextras"}
	case impersonate.ServiceAccount:
		return []string{"serviceaccounts"}
	}
	return []string{"nodes"}
}

// newVerbs returns the verbs that Kubernetes 1.36 builds on those of requests.
func newVerbs(requestVerbs []string) []string {
	var verbs []string
	for _, mode := range impersonate.Modes() {
		verbs = append(verbs, mode.Verb())
		for _, verb := range requestVerbs {
			verbs = append(verbs, mode.On(verb))
		}
	}
	// A cluster asks about these when a driver writes a ResourceClaim's status.
	for _, prefix := range []string{resourcev1.VerbPrefixAssociatedNode, resourcev1.VerbPrefixArbitraryNode} {
		verbs = append(verbs, prefix+"update", prefix+"patch")
	}
	return verbs
}

// newVerb lints a verb that is one of newVerbs, or a slip for one. It returns false for any other.
func (l *linter) newVerb(at engines.Source, verb string, requestVerbs []string) bool {
	if _, inner, ok := impersonate.SplitOn(verb); ok && (l.routeVerbs[inner] || l.routeVerbs["*"] && inner != "*") {
		requestVerbs = append(slices.Clip(requestVerbs), inner)
	}
	known := newVerbs(requestVerbs)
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
		identities := identitiesOf(mode)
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

// learnImpersonation adds the words of constrained impersonation, where the release has it.
func (v *vocabulary) learnImpersonation() {
	if v.EmulatedVersion < impersonate.ConstrainedSince {
		return
	}
	for _, known := range []words{v.verbs, v.pathVerbs} {
		var plain []string
		for verb := range known {
			if verb != "*" && !strings.HasPrefix(verb, impersonate.Verb) {
				plain = append(plain, verb)
			}
		}
		known.add(newVerbs(plain)...)
	}
	for _, mode := range impersonate.Modes() {
		v.learn(&rbacv1.PolicyRule{APIGroups: []string{authenticationv1.GroupName}, Resources: identitiesOf(mode)})
	}
}

// constrainedProbes returns a grant for each part of a wildcard that a deny rule on "impersonate" reaches
// under another verb, resource or name than it has written. Like other probes, they only say what to ask.
func (p *Policy) constrainedProbes(denial []rbacv1.PolicyRule, wanted func(Subject) bool) []*grant {
	if p.EmulatedVersion < impersonate.ConstrainedSince {
		return nil
	}
	names := []string{other}
	concerned := false
	for _, rule := range denial {
		if slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb == "*" || impersonate.NamesIdentity(verb) }) {
			concerned = true
			for _, name := range rule.ResourceNames {
				names = append(names, strings.TrimPrefix(name, nodePrefix))
			}
		}
	}
	if !concerned {
		return nil
	}
	inGroup := func(rule *rbacv1.PolicyRule) bool {
		return policyrule.Lists(rule.APIGroups, authenticationv1.GroupName)
	}
	roleInGroup := oncePerRole(func(binding *rbac.Binding) bool {
		roles, _ := p.rbac.Resolve(binding.Namespace, binding.RoleRef)
		return slices.ContainsFunc(roles, func(role *rbac.Role) bool {
			return slices.ContainsFunc(role.Rules, func(rule rbac.Rule) bool { return inGroup(&rule.PolicyRule) })
		})
	})
	var probes []*grant
	candidates := slices.Collect(p.probes(func(binding *rbac.Binding, s Subject) bool { return wanted(s) && roleInGroup(binding) }))
	candidates = slices.AppendSeq(candidates, func(yield func(*grant) bool) { p.yieldGrants(p.granter.Grants(), wanted, yield) })
	for _, g := range candidates {
		if !inGroup(g.rule) {
			continue
		}
		for _, mode := range impersonate.Modes() {
			if policyrule.Lists(g.rule.Verbs, mode.Verb()) {
				probe := *g
				probe.rule = &rbacv1.PolicyRule{
					Verbs: []string{mode.Verb()}, APIGroups: []string{authenticationv1.GroupName}, Resources: identitiesOf(mode),
					ResourceNames: slices.Concat(names, g.rule.ResourceNames),
				}
				if mode == impersonate.AssociatedNode {
					probe.rule.ResourceNames = []string{impersonate.Any}
				}
				probes = append(probes, &probe)
			}
		}
	}
	return probes
}
