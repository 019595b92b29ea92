package deny

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// readRule is a Rule as it is enforced. A part that would match nothing as it is
// written stands for everything, so that a slip denies too much and never too little.
type readRule struct {
	Rule
	denied, excepted []policyrule.Subject
	// everyone is set if some of the subjects cannot be read.
	everyone bool
	faults   []error
	// texts are the strings in its condition.
	texts []string
}

func read(written *Rule) *readRule {
	r := &readRule{Rule: *written, texts: textsIn(written.Condition)}
	r.denied, r.excepted = r.subjects(r.Subjects), r.subjects(r.ExceptSubjects)
	r.everyone = r.unless(len(r.Subjects) > 0, "it has no Subjects") || len(r.denied) < len(r.Subjects)

	if r.unless(!slices.ContainsFunc(r.Namespaces, policyrule.MisplacesStar), `a namespace may have "*" only at its end`) {
		r.Namespaces = nil
	}
	if r.unless(r.Expires.IsZero() || r.Expires.After(r.NotBefore), "Expires is not after NotBefore") {
		r.NotBefore, r.Expires = time.Time{}, time.Time{}
	}
	matchesNoAddress := func(p netip.Prefix) bool { return !p.IsValid() || p.Addr().Is4In6() }
	if r.unless(!slices.ContainsFunc(r.SourceRanges, matchesNoAddress), "a source range is invalid, or is IPv4 written as IPv6") {
		r.SourceRanges = nil
	}
	all := []string{"*"}
	everything := rbacv1.PolicyRule{Verbs: all, APIGroups: all, Resources: all, NonResourceURLs: all}
	if r.Rules = slices.Clone(r.Rules); r.unless(len(r.Rules) > 0, "it has no Rules") {
		r.Rules = []rbacv1.PolicyRule{everything}
	}
	for i := range r.Rules {
		rule := &r.Rules[i]
		if r.unless(len(rule.Verbs) > 0, "a rule has no Verbs") {
			rule.Verbs = all
		}
		if r.unless(len(rule.Resources)+len(rule.NonResourceURLs) > 0, "a rule has neither Resources nor NonResourceURLs") {
			rule.Resources, rule.NonResourceURLs = all, all
		}
		if r.unless(len(rule.Resources) == 0 || len(rule.APIGroups) > 0, `a rule has no APIGroups: the core group is ""`) {
			rule.APIGroups = all
		}
		if r.unless(!slices.ContainsFunc(rule.NonResourceURLs, matchesNoPath), `a path must start with "/", and may have "*" only at its end`) {
			rule.NonResourceURLs = all
		}
	}
	return r
}

func matchesNoPath(pattern string) bool {
	return pattern != "*" && !strings.HasPrefix(pattern, "/") || strings.Contains(strings.TrimRight(pattern, "*"), "*")
}

// unless notes the fault, and returns true, if the part is not sound.
func (r *readRule) unless(sound bool, fault string) bool {
	if !sound {
		r.faults = append(r.faults, errors.New(r.Source().Object+": "+fault))
	}
	return !sound
}

// subjects leaves out those that are nobody.
func (r *readRule) subjects(list []rbacv1.Subject) []policyrule.Subject {
	var subjects []policyrule.Subject
	for i, written := range list {
		if subject, ok := policyrule.SubjectOf(&list[i], ""); ok && written.Name != "*" {
			subjects = append(subjects, subject)
			continue
		}
		r.faults = append(r.faults, fmt.Errorf(`%s: the subject %s %q is nobody: write a User, a Group, or a ServiceAccount with its Namespace, by a name other than "*"`,
			r.Source().Object, written.Kind, written.Name))
	}
	return subjects
}
