package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

const maxNearMisses = 5

// NearMiss is a grant that one change would make fit.
type NearMiss struct {
	Message string `json:"message"`
	// Source is what to change: the binding for a namespace, subject or role, else the rule.
	Source engines.Source `json:"source"`
	// Binding is how the user comes by that rule.
	Binding engines.Source `json:"binding"`
	rank    gap
}

// gap is a way in which a rule falls short of a question. The nearest misses come first.
type gap uint8

const (
	unmetTerms gap = iota
	missingRole
	similarSubject
	wrongNamespace
	missingVerb
	missingSubresource
	missingName
	wrongAPIGroup
	missingPath
	missingResource
)

func nearMisses(ctx context.Context, t *access.Table, a *attributes.Attributes) []NearMiss {
	var misses []NearMiss
	withTeams := *a
	withTeams.WithoutTeams = false
	for _, row := range t.Rows() {
		ofRow := func(rank gap, message string) {
			misses = append(misses, NearMiss{message, row.Source, row.Source, rank})
		}
		switch similar := slices.IndexFunc(row.Subjects, func(s access.Subject) bool { return resembles(s, &a.User) }); {
		case row.IsNodes():
		case !slices.ContainsFunc(row.Subjects, func(s access.Subject) bool { return s.Includes(&a.User) }):
			if similar >= 0 && row.Covers(a) {
				ofRow(similarSubject, "it grants this, but to the similar "+row.Subjects[similar].String()+alsoLapsed(row, a))
			}
		case row.Rules.Missing && row.InScope(a):
			kind, name, _ := strings.Cut(row.Rules.Name, " ")
			ofRow(missingRole, fmt.Sprintf("it refers to the %s %q, which does not exist", kind, name)+alsoLapsed(row, a))
		case a.WithoutTeams && row.Team() != "" && row.Covers(&withTeams):
			ofRow(unmetTerms, "it grants this, but only "+access.WithinTeam(row.Team())+alsoLapsed(row, a))
		case row.Grant != nil && row.Covers(a):
			if failure := row.Grant.Holds(ctx, a); failure != nil {
				ofRow(unmetTerms, "it grants this, but "+failure.Error()+inCondition(row, a))
			}
		default:
			misses = append(misses, missesByRule(row, a)...)
		}
	}
	slices.SortStableFunc(misses, func(a, b NearMiss) int { return cmp.Compare(a.rank, b.rank) })
	var distinct []NearMiss
	for _, miss := range misses {
		if len(distinct) < maxNearMisses && !slices.ContainsFunc(distinct, func(m NearMiss) bool { return m.Source == miss.Source }) {
			distinct = append(distinct, miss)
		}
	}
	return distinct
}

// alsoLapsed keeps a Grant that has ended from looking one change away.
func alsoLapsed(row *access.Row, a *attributes.Attributes) string {
	if failure := row.Lapsed(a); failure != nil {
		return "; also, " + failure.Error()
	}
	return ""
}

func inCondition(row *access.Row, a *attributes.Attributes) string {
	if _, outside := row.Grant.Check(a); outside != nil {
		return ""
	}
	return ", in: " + policyrule.Expression(row.Grant.Condition)
}

func missesByRule(row *access.Row, a *attributes.Attributes) (misses []NearMiss) {
	for rule, role := range row.Rules.All() {
		if gaps := gapsOf(row, &rule.PolicyRule, a); len(gaps) == 1 {
			miss, ok := missBy(gaps[0], row, &rule.PolicyRule, a)
			if miss.Source.Object == "" {
				miss.Source = row.SourceOf(rule, role)
			}
			miss.Message += alsoLapsed(row, a)
			if ok {
				misses = append(misses, miss)
			}
		}
	}
	return misses
}

// gapsOf returns none if the rule covers the question.
func gapsOf(row *access.Row, rule *rbacv1.PolicyRule, a *attributes.Attributes) (gaps []gap) {
	add := func(found bool, kind gap) {
		if found {
			gaps = append(gaps, kind)
		}
	}
	add(!row.InNamespaceOf(a), wrongNamespace)
	add(!row.HasNameOf(a) || a.ResourceRequest && len(rule.ResourceNames) > 0 && !slices.Contains(rule.ResourceNames, a.Name), missingName)
	add(!policyrule.Lists(rule.Verbs, a.Verb), missingVerb)
	if !a.ResourceRequest {
		add(!policyrule.ListsPath(rule.NonResourceURLs, a.Path), missingPath)
		add(len(rule.NonResourceURLs) == 0, missingResource)
		return gaps
	}
	add(!policyrule.Lists(rule.APIGroups, a.APIGroup), wrongAPIGroup)
	if row.Rules.WithSubresources {
		add(!policyrule.Lists(rule.Resources, a.Resource), missingResource)
	} else if !policyrule.ListsResource(rule.Resources, a.Resource, a.Subresource) {
		related := slices.ContainsFunc(rule.Resources, func(r string) bool { return r == a.Resource || strings.HasPrefix(r, a.Resource+"/") })
		add(related, missingSubresource)
		add(!related, missingResource)
	}
	return gaps
}

// resembles finds a subject in the wrong case or of the wrong kind, and a
// ServiceAccount of the same name in another namespace. Names one letter apart
// are too often two different people.
func resembles(s access.Subject, user *attributes.User) bool {
	name := cmp.Or(s.User, strings.Join(s.Groups, ","))
	_, account, isAccount := builtin.SplitServiceAccount(s.User)
	return strings.EqualFold(name, user.Name) || isAccount && strings.HasPrefix(user.Name, "system:serviceaccount:") && strings.HasSuffix(user.Name, ":"+account) ||
		slices.ContainsFunc(user.Groups, func(group string) bool { return strings.EqualFold(name, group) })
}

func outsidePatterns(patterns []string, value string) string {
	switch {
	case value == "":
		return access.YAMLList(patterns) + ", and this request has none"
	case policyrule.PatternsMatch(patterns, value):
		return fmt.Sprintf("%s, and no pattern matches %q, which has a dot segment", access.YAMLList(patterns), value)
	}
	return access.YAMLList(patterns)
}

// missBy returns false for a rule that is plainly about something else. It leaves Source empty where that is the rule.
func missBy(kind gap, row *access.Row, rule *rbacv1.PolicyRule, a *attributes.Attributes) (NearMiss, bool) {
	miss := NearMiss{Binding: row.Source, rank: kind}
	lacks := func(what string, has []string) {
		miss.Message = fmt.Sprintf("it has %s, but not %s", access.YAMLList(has), what)
	}
	if row.Grant != nil && (kind == wrongNamespace || kind == missingName && !row.HasNameOf(a)) {
		miss.Source, miss.Message = row.Source, "it grants this, but only for the names "+outsidePatterns(row.Names, a.Name)
		if kind == wrongNamespace {
			miss.Message = "it grants this, but only in the namespaces " + outsidePatterns(row.Namespaces, a.Namespace)
		}
		return miss, true
	}
	switch kind {
	case wrongNamespace:
		miss.Source, miss.Message = row.Source, "it grants this, but only in namespace "+row.Namespaces[0]
		if row.Namespaces[0] == "" {
			miss.Message = "it grants this, but only at the cluster scope"
		} else if !a.ResourceRequest {
			miss.Message = "it has this path, but only a ClusterRoleBinding can grant a path"
		}
	case missingVerb:
		if lacks("the verb "+a.Verb, rule.Verbs); a.Verb == "" {
			miss.Message = "it has " + access.YAMLList(rule.Verbs) + ", and this request has no verb"
		}
	case missingSubresource:
		lacks(access.ResourceName("", a.Resource, a.Subresource), slices.DeleteFunc(slices.Clone(rule.Resources), func(r string) bool {
			return r != a.Resource && !strings.HasPrefix(r, a.Resource+"/")
		}))
	case missingName:
		if lacks(fmt.Sprintf("the name %q", a.Name), rule.ResourceNames); a.Name == "" {
			miss.Message = "it is limited to the names " + access.YAMLList(rule.ResourceNames) + ", and this request has none"
		}
	case wrongAPIGroup:
		lacks(fmt.Sprintf("the API group %q", a.APIGroup), rule.APIGroups)
	case missingPath:
		lacks("the path "+a.Path, rule.NonResourceURLs)
		first, _, _ := strings.Cut(strings.TrimPrefix(a.Path, "/"), "/")
		return miss, slices.ContainsFunc(rule.NonResourceURLs, func(url string) bool { return strings.HasPrefix(url, "/"+first) })
	case missingResource:
		similar := problem.Nearest(a.Resource, rule.Resources)
		lacks(a.Resource, []string{similar})
		return miss, similar != ""
	}
	return miss, true
}
