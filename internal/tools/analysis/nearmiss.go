package analysis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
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
	rank    int
}

func (p *Policy) nearMisses(ctx context.Context, a *attributes.Attributes) []NearMiss {
	var misses []NearMiss
	includes := func(s Subject) bool { return s.Includes(&a.User) }
	for binding := range p.bindings() {
		if _, exists := p.rbac.Resolve(binding.Namespace, binding.RoleRef); !exists && (binding.Cluster || binding.Namespace == a.Namespace) &&
			slices.ContainsFunc(subjectsOf(binding.Subjects, binding.Namespace), includes) {
			message := fmt.Sprintf("it refers to the %s %q, which does not exist", binding.RoleRef.Kind, binding.RoleRef.Name)
			misses = append(misses, NearMiss{message, binding.Source(), binding.Source(), -2})
		}
	}
	for _, g := range p.granter.Grants() {
		if _, exists := p.granter.RolesOf(g); !exists && g.Covers(a) && slices.ContainsFunc(subjectsOf(g.Subjects, ""), includes) {
			misses = append(misses, NearMiss{fmt.Sprintf("it refers to the ClusterRole %q, which does not exist", g.ClusterRole), g.Source(), g.Source(), -2})
		}
	}
	for g := range p.granter.Matching(a) {
		if failure := g.Holds(ctx, a); failure != nil {
			message := "it grants this, but " + failure.Error()
			if _, outside := g.Check(a); outside == nil {
				message += ", in: " + policyrule.Expression(g.Condition)
			}
			misses = append(misses, NearMiss{message, g.Source(), g.Source(), -3})
		}
	}
	for g := range p.grants(func(s Subject) bool { return includes(s) || resembles(s, &a.User) }) {
		switch gaps := g.gaps(a); {
		case !includes(g.subject) && len(gaps) == 0:
			misses = append(misses, NearMiss{"it grants this, but to the similar " + g.subject.String(), g.via, g.via, -1})
		case includes(g.subject) && len(gaps) == 1:
			if miss, ok := g.missBy(gaps[0], a); ok {
				misses = append(misses, miss)
			}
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

// resembles finds a subject in the wrong case or of the wrong kind, and a
// ServiceAccount of the same name in another namespace. Names one letter apart
// are too often two different people.
func resembles(s Subject, user *attributes.User) bool {
	name := cmp.Or(s.User, strings.Join(s.Groups, ","))
	_, account, isAccount := builtin.SplitServiceAccount(s.User)
	return strings.EqualFold(name, user.Name) || isAccount && strings.HasPrefix(user.Name, "system:serviceaccount:") && strings.HasSuffix(user.Name, ":"+account) ||
		slices.ContainsFunc(user.Groups, func(group string) bool { return strings.EqualFold(name, group) })
}

func outsidePatterns(patterns []string, value string) string {
	switch {
	case value == "":
		return yamlList(patterns) + ", and this request has none"
	case policyrule.PatternsMatch(patterns, value):
		return fmt.Sprintf("%s, and no pattern matches %q, which has a dot segment", yamlList(patterns), value)
	}
	return yamlList(patterns)
}

// missBy returns false for a rule that is plainly about something else.
func (g *grant) missBy(kind gap, a *attributes.Attributes) (NearMiss, bool) {
	miss := NearMiss{Source: g.ruleAt, Binding: g.via, rank: int(kind)}
	lacks := func(what string, has []string) {
		miss.Message = fmt.Sprintf("it has %s, but not %s", yamlList(has), what)
	}
	if g.of != nil && (kind == wrongNamespace || kind == missingName && g.lacksNameOf(a)) {
		miss.Source, miss.Message = g.via, "it grants this, but only for the names "+outsidePatterns(g.of.Names, a.Name)
		if kind == wrongNamespace {
			miss.Message = "it grants this, but only in the namespaces " + outsidePatterns(g.of.Namespaces, a.Namespace)
		}
		return miss, true
	}
	switch kind {
	case wrongNamespace:
		miss.Source, miss.Message = g.via, "it grants this, but only in namespace "+g.namespace
		if g.namespace == "" {
			miss.Message = "it grants this, but only at the cluster scope"
		} else if !a.ResourceRequest {
			miss.Message = "it has this path, but only a ClusterRoleBinding can grant a path"
		}
	case missingVerb:
		if lacks("the verb "+a.Verb, g.rule.Verbs); a.Verb == "" {
			miss.Message = "it has " + yamlList(g.rule.Verbs) + ", and this request has no verb"
		}
	case missingSubresource:
		lacks(ResourceName("", a.Resource, a.Subresource), slices.DeleteFunc(slices.Clone(g.rule.Resources), func(r string) bool {
			return r != a.Resource && !strings.HasPrefix(r, a.Resource+"/")
		}))
	case missingName:
		if lacks(fmt.Sprintf("the name %q", a.Name), g.rule.ResourceNames); a.Name == "" {
			miss.Message = "it is limited to the names " + yamlList(g.rule.ResourceNames) + ", and this request has none"
		}
	case wrongAPIGroup:
		lacks(fmt.Sprintf("the API group %q", a.APIGroup), g.rule.APIGroups)
	case missingPath:
		lacks("the path "+a.Path, g.rule.NonResourceURLs)
		first, _, _ := strings.Cut(strings.TrimPrefix(a.Path, "/"), "/")
		return miss, slices.ContainsFunc(g.rule.NonResourceURLs, func(url string) bool { return strings.HasPrefix(url, "/"+first) })
	case missingResource:
		similar := problem.Nearest(a.Resource, g.rule.Resources)
		lacks(a.Resource, []string{similar})
		return miss, similar != ""
	}
	return miss, true
}
