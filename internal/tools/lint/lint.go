// Package lint finds what is wrong or risky in a policy.
package lint

import (
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/hint"
)

// The kinds of advice that Run gives, beyond the problems of loading.
const (
	checkWildcard   = "wildcard"
	checkEscalation = "escalation"
	checkEveryone   = "everyone"
	checkVerb       = "unknown-verb"
	checkResource   = "unknown-resource"
	checkRoute      = "unsatisfiable-route"
	checkNoEffect   = "no-effect"
	checkSpelling   = "spelling"
	checkExpiry     = "expiry"
)

// Checks returns the names of the checks that can be turned off.
func Checks() []string {
	return []string{checkWildcard, checkEscalation, checkEveryone, checkVerb, checkResource, checkRoute, checkNoEffect, checkSpelling, checkExpiry}
}

type linter struct {
	*access.Table
	ignored []string
	// routeVerbs are by the team whose routes ask for them.
	routeVerbs map[string]sets.Set[string]
	problems   problem.List
}

// Run returns the problems of loading, and advice on a policy that loads.
// Kubernetes' own roles and bindings draw none, but for one that is too wide here.
// With one team's folder, the advice is about that alone.
func Run(t *access.Table, ignored []string) problem.List {
	l := &linter{Table: t, ignored: ignored, routeVerbs: routeVerbs(t.Routes), problems: slices.Clone(t.Problems)}
	// A misspelling often explains an error.
	l.adopt(checkSpelling, "", t.Advice.Spelling)
	for _, status := range t.Teams.All() {
		if status.Folder != nil {
			l.adopt(checkSpelling, status.Name, status.Folder.Spelling)
		}
	}
	l.adopt(checkExpiry, "", t.Advice.Expiry)
	if t.Err() != nil {
		return l.problems.Sorted()
	}
	for _, role := range t.Roles() {
		if role.File != "" && !access.IsStockRole(role) && len(role.Aggregates) == 0 {
			l.rules(role.Source(), role.Rules)
		}
	}
	for _, row := range t.Rows() {
		if row.Binding != nil {
			l.binding(row)
		} else if row.Grant != nil {
			l.grant(row)
		}
	}
	for _, row := range t.Listed() {
		if row.Source.File != "" {
			l.everyone(row.Source, row.Subjects[0])
			if slices.Equal(row.Rules.Roles[0].Rules[0].Resources, []string{"*"}) {
				l.warn(row.Source, checkWildcard, "it covers every resource, those added later too")
			}
		}
	}
	l.denials()
	l.routes()
	l.withoutNamespace()
	l.resourcePaths()
	l.placeholders()
	l.properties()
	return l.problems.Sorted()
}

func (l *linter) warn(at engines.Source, check, format string, args ...any) {
	l.advise(problem.Position{File: at.File, Line: at.Line, Column: 1}, at.Team, check, at.Object+": "+fmt.Sprintf(format, args...))
}

// canMeet tells whether two pieces of policy can have a part in one request, as those of two teams cannot. The empty team is the platform.
func canMeet(team, other string) bool { return team == "" || other == "" || team == other }

// routesAsk tells whether a route that the source can meet asks for the verb.
func (l *linter) routesAsk(at engines.Source, verb string) bool {
	for team, verbs := range l.routeVerbs {
		if canMeet(at.Team, team) && verbs.Has(verb) {
			return true
		}
	}
	return false
}

func (l *linter) adopt(check, team string, advice problem.List) {
	for _, p := range advice {
		l.advise(p.Position, team, check, p.Message)
	}
}

func (l *linter) advise(at problem.Position, team, check, text string) {
	if !slices.Contains(l.ignored, check) && (l.OnlyTeam == "" || team == l.OnlyTeam && at.File != "") {
		l.problems = append(l.problems, problem.Problem{Position: at, Message: text + " [" + check + "]", Warning: true, Team: team})
	}
}

func (l *linter) grant(row *access.Row) {
	g := row.Grant
	l.expired(g.Source(), g.Expires, "grants")
	l.rules(g.Source(), g.Rules)
	if g.ClusterRole == "cluster-admin" {
		l.warn(g.Source(), checkWildcard, "cluster-admin allows everything")
	}
	for _, subject := range row.Subjects {
		// "Only your own" is written as a Grant to everyone who is signed in, with a condition.
		if g.Condition == nil || !slices.Contains(subject.Groups, attributes.AllAuthenticated) {
			l.everyone(g.Source(), subject)
		}
	}
}

func (l *linter) expired(at engines.Source, expires time.Time, does string) {
	if !expires.IsZero() && !l.Occasion.Time().Before(expires) {
		l.warn(at, checkExpiry, "it expired at %s, and %s nothing now: remove it", expires.UTC().Format(time.RFC3339), does)
	}
}

func (l *linter) rules(at engines.Source, rules []rbac.Rule) {
	for i := range rules {
		rule := &rules[i].PolicyRule
		at.Line = rules[i].Line
		var wild []string
		for key, values := range access.RuleFields(rule) {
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
		if a, err := access.ParseQuestion(verb, object, subresource, ""); err == nil && policyrule.Allows(&anyName, &a) {
			return way
		}
	}
	return ""
}

func (l *linter) denials() {
	discovery := review.NewDiscovery(l.Authorizer)
	for _, rule := range l.DenyRows {
		l.expired(rule.Source(), rule.Expires, "denies")
		l.deniedNamespaces(rule.Rule)
		for i := range rule.Rules {
			l.verbs(rule.Source(), &rule.Rules[i])
			for _, resource := range rule.Rules[i].Resources {
				// One of the rule's groups is enough for a resource to be in.
				hints := make([]string, len(rule.Rules[i].APIGroups))
				for j, group := range rule.Rules[i].APIGroups {
					hints[j] = hint.Resource(discovery, group, resource)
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
func routeVerbs(m *routes.Map) map[string]sets.Set[string] {
	verbs := map[string]sets.Set[string]{}
	for _, route := range routes.Of(m) {
		for _, requirement := range route.Asked() {
			verb, fixed := requirement.Verb.Fixed()
			if !fixed {
				verb = "*"
			}
			if team := route.Source.Team; verbs[team] == nil && verb != "" {
				verbs[team] = sets.New(verb)
			} else if verb != "" {
				verbs[team].Insert(verb)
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
		if verb != "*" && !slices.Contains(known, verb) && !l.routesAsk(at, verb) && !l.newVerb(at, verb, known) && !l.routesAsk(at, "*") {
			l.warn(at, checkVerb, "unknown verb %q%s", verb, problem.Suggest(verb, known))
		}
	}
}

func (l *linter) binding(row *access.Row) {
	binding, roles := row.Binding, row.Rules.Roles
	stock := strings.HasPrefix(binding.Name, "system:") && binding.Name == binding.RoleRef.Name && len(roles) == 1 && access.IsStockRole(roles[0])
	anyAPI := attributes.Attributes{Verb: "get", Path: "/api/" + access.Other}
	for _, subject := range row.Subjects {
		switch member := subject.Member(); {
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

func (l *linter) everyone(at engines.Source, subject access.Subject) {
	switch {
	case subject.User == attributes.Anonymous || slices.Contains(subject.Groups, attributes.AllUnauthenticated):
		l.warn(at, checkEveryone, "it grants to callers without a credential")
	case subject.User == "" && slices.Contains(subject.Groups, attributes.AllAuthenticated):
		l.warn(at, checkEveryone, "it grants to every signed-in user")
	case subject.User == "" && slices.Contains(subject.Groups, access.AccountsGroup):
		l.warn(at, checkEveryone, "it grants to every ServiceAccount")
	}
}
