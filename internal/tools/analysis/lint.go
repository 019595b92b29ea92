package analysis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	grantengine "github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// The kinds of advice that Lint gives, beyond the problems of loading.
const (
	checkWildcard   = "wildcard"
	checkEscalation = "escalation"
	checkEveryone   = "everyone"
	checkVerb       = "unknown-verb"
	checkResource   = "unknown-resource"
	checkRoute      = "unsatisfiable-route"
	checkSpelling   = "spelling"
	checkExpiry     = "expiry"
)

// LintChecks returns the names of the checks that can be turned off.
func LintChecks() []string {
	return []string{checkWildcard, checkEscalation, checkEveryone, checkVerb, checkResource, checkRoute, checkSpelling, checkExpiry}
}

type linter struct {
	*Policy
	ignored    []string
	routeVerbs words
	problems   problem.List
}

// Lint returns the problems of loading, and advice on a policy that loads.
// Kubernetes' own roles and bindings draw none, but for one that is too wide here.
func (p *Policy) Lint(ignored []string) problem.List {
	l := &linter{Policy: p, ignored: ignored, routeVerbs: routeVerbs(p.Routes), problems: slices.Clone(p.Problems)}
	// A misspelling often explains an error.
	l.adopt(checkSpelling, p.Advice.Spelling)
	l.adopt(checkExpiry, p.Advice.Expiry)
	if p.Err() != nil {
		return l.problems.Sorted()
	}
	if p.rbac != nil {
		for _, role := range p.rbac.Policy().Roles {
			if role.File != "" && !isStockRole(role) && len(role.Aggregates) == 0 {
				l.rules(role.Source(), role.Rules)
			}
		}
		for binding := range p.bindings() {
			l.binding(binding)
		}
	}
	for _, g := range p.otherGrants() {
		if g.via.File != "" {
			l.everyone(g.via, g.subject)
			if slices.Equal(g.rule.Resources, []string{"*"}) {
				l.warn(g.via, checkWildcard, "it covers every resource, those added later too")
			}
		}
	}
	for _, g := range p.granter.Grants() {
		l.grant(g)
	}
	l.denials()
	l.routes()
	l.placeholders()
	return l.problems.Sorted()
}

func (l *linter) warn(at engines.Source, check, format string, args ...any) {
	if !slices.Contains(l.ignored, check) {
		l.problems.Warnf(problem.Position{File: at.File, Line: at.Line, Column: 1}, "%s: %s [%s]", at.Object, fmt.Sprintf(format, args...), check)
	}
}

func (l *linter) adopt(check string, advice problem.List) {
	if !slices.Contains(l.ignored, check) {
		for _, p := range advice {
			l.problems.Warnf(p.Position, "%s [%s]", p.Message, check)
		}
	}
}

func isStockRole(role *rbac.Role) bool {
	return role.Labels["kubernetes.io/bootstrapping"] == "rbac-defaults" ||
		(strings.HasPrefix(role.Name, "system:") || role.Name == "extension-apiserver-authentication-reader") && strings.HasPrefix(role.Namespace, "kube-")
}

func (l *linter) grant(g *grantengine.Grant) {
	l.expired(g.Source(), g.Expires, "grants")
	l.rules(g.Source(), g.Rules)
	if g.ClusterRole == "cluster-admin" {
		l.warn(g.Source(), checkWildcard, "cluster-admin allows everything")
	}
	for _, subject := range subjectsOf(g.Subjects, "") {
		// "Only your own" is written as a Grant to everyone who is signed in, with a condition.
		if g.Condition == nil || !slices.Contains(subject.Groups, attributes.AllAuthenticated) {
			l.everyone(g.Source(), subject)
		}
	}
}

func (l *linter) expired(at engines.Source, expires time.Time, does string) {
	if !expires.IsZero() && !l.Occasion.orNow().At.Before(expires) {
		l.warn(at, checkExpiry, "it expired at %s, and %s nothing now: remove it", expires.UTC().Format(time.RFC3339), does)
	}
}

func (l *linter) rules(at engines.Source, rules []rbac.Rule) {
	for i := range rules {
		rule := &rules[i].PolicyRule
		at.Line = rules[i].Line
		var wild []string
		for key, values := range ruleFields(rule) {
			if key != "resourceNames" && slices.Contains(values, "*") {
				wild = append(wild, key)
			}
		}
		if len(wild) > 0 {
			l.warn(at, checkWildcard, `"*" in %s also grants whatever is added later`, strings.Join(wild, " and "))
		}
		if i := slices.IndexFunc(rule.Resources, func(r string) bool { return strings.HasSuffix(r, "/*") }); i >= 0 {
			l.warn(at, checkWildcard, "%q is no wildcard, and grants nothing: list the subresources", rule.Resources[i])
		}
		if way := escalation(rule); way != "" {
			l.warn(at, checkEscalation, "whoever may %s can gain more access than this role gives", way)
		}
		l.constrainedImpersonation(at, rule)
		l.verbs(at, rule)
	}
}

// escalation returns the first thing that the rule allows by which one can take on others' rights.
func escalation(rule *rbacv1.PolicyRule) string {
	anyName := *rule
	anyName.ResourceNames = nil
	for _, way := range []string{
		"impersonate users", "impersonate groups", "impersonate serviceaccounts", "create serviceaccounts/token", "get nodes/proxy", "create nodes/proxy",
		"escalate roles." + rbacv1.GroupName, "escalate clusterroles." + rbacv1.GroupName, "bind roles." + rbacv1.GroupName, "bind clusterroles." + rbacv1.GroupName,
		"approve signers.certificates.k8s.io",
	} {
		verb, object, _ := strings.Cut(way, " ")
		object, subresource, _ := strings.Cut(object, "/")
		if a, err := ParseQuestion(verb, object, subresource, ""); err == nil && policyrule.Allows(&anyName, &a) {
			return way
		}
	}
	return ""
}

func (l *linter) denials() {
	discovery := review.NewDiscovery(l.Authorizer)
	for _, rule := range l.denyRules {
		l.expired(rule.Source(), rule.Expires, "denies")
		l.deniedNamespaces(rule)
		for i := range rule.Rules {
			l.verbs(rule.Source(), &rule.Rules[i])
			for _, resource := range rule.Rules[i].Resources {
				// One of the rule's groups is enough for a resource to be in.
				hints := make([]string, len(rule.Rules[i].APIGroups))
				for j, group := range rule.Rules[i].APIGroups {
					hints[j] = hint(discovery, group, resource)
				}
				if !slices.Contains(hints, "") {
					l.warn(rule.Source(), checkResource, "%s", hints[0])
				}
			}
		}
	}
}

// deniedNamespaces doubts what the loader cannot refuse, since "acme.*" may be meant for "acme.eu".
func (l *linter) deniedNamespaces(rule *deny.Rule) {
	for _, namespace := range rule.Namespaces {
		if start, ok := strings.CutSuffix(namespace, ".*"); ok {
			l.warn(rule.Source(), checkSpelling, "%q is no regular expression, and needs the dot: for any rest, write %q", namespace, start+"*")
		}
	}
}

// routeVerbs returns the verbs that routes ask for. A "*" among them means that one is taken from the request.
func routeVerbs(m *routes.Map) words {
	verbs := words{}
	for _, route := range routesOf(m) {
		for _, requirement := range route.Requirements {
			verb, fixed := requirement.Verb.Fixed()
			if !fixed {
				verb = "*"
			}
			if verb != "" {
				verbs.add(verb)
			}
		}
	}
	return verbs
}

func (l *linter) verbs(at engines.Source, rule *rbacv1.PolicyRule) {
	known := strings.Fields("get list watch create update patch delete deletecollection proxy impersonate bind escalate use approve sign attest")
	if len(rule.NonResourceURLs) > 0 {
		known = strings.Fields("get head post put patch delete options connect trace")
	}
	for _, verb := range rule.Verbs {
		if verb != "*" && !slices.Contains(known, verb) && !l.routeVerbs[verb] && !l.newVerb(at, verb, known) && !l.routeVerbs["*"] {
			l.warn(at, checkVerb, "unknown verb %q%s", verb, problem.Suggest(verb, known))
		}
	}
}

func (l *linter) binding(binding *rbac.Binding) {
	roles, _ := l.rbac.Resolve(binding.Namespace, binding.RoleRef)
	stock := strings.HasPrefix(binding.Name, "system:") && binding.Name == binding.RoleRef.Name && len(roles) == 1 && isStockRole(roles[0])
	anyAPI := attributes.Attributes{Verb: "get", Path: "/api/" + other}
	for _, subject := range subjectsOf(binding.Subjects, binding.Namespace) {
		switch member := subject.member(); {
		case binding.File == "" || l.IsPrivileged(&member):
		case !stock:
			l.everyone(binding.Source(), subject)
			if binding.RoleRef.Kind == "ClusterRole" && binding.RoleRef.Name == "cluster-admin" {
				l.warn(binding.Source(), checkWildcard, "cluster-admin allows everything")
			}
		case slices.Contains(subject.Groups, attributes.AllAuthenticated) &&
			slices.ContainsFunc(roles[0].Rules, func(r rbac.Rule) bool { return policyrule.Allows(&r.PolicyRule, &anyAPI) }):
			l.warn(binding.Source(), checkEveryone, "it lets every signed-in user read /api/*, which is discovery in Kubernetes but data in an ordinary service")
		}
	}
}

func (l *linter) everyone(at engines.Source, subject Subject) {
	switch {
	case subject.User == attributes.Anonymous || slices.Contains(subject.Groups, attributes.AllUnauthenticated):
		l.warn(at, checkEveryone, "it grants to callers without a credential")
	case subject.User == "" && slices.Contains(subject.Groups, attributes.AllAuthenticated):
		l.warn(at, checkEveryone, "it grants to every signed-in user")
	case subject.User == "" && slices.Contains(subject.Groups, accountsGroup):
		l.warn(at, checkEveryone, "it grants to every ServiceAccount")
	}
}
