package objects

import (
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

// Slip is a word of a deny rule that no request has. It is an error, unless a route asks for that very word.
type Slip struct {
	problem.Problem
	// Key is the field of a rule that the Word is in, such as "verbs".
	Key, Word string
	// OfPaths tells that the rule is for paths, and ByGrammar that only Kubernetes' URL grammar keeps requests from having that one.
	OfPaths, ByGrammar bool
}

// A correction returns what a word that no request has was meant to be, if that is plain, and the fix.
// Both are empty for a sound word.
type correction func(word string) (meant, fix string)

// findSlips passes over a word if the list also has what it was meant to be, since nothing then gets through.
func findSlips(words []string, parent At, key string, correct correction) (slips []Slip) {
	for i := range words {
		meant, fix := retyped(words[i])
		if fix == "" {
			meant, fix = correct(words[i])
		}
		if fix == "" || meant != noWord && slices.Contains(words, meant) || key != "resourceNames" && slices.Contains(words, "*") {
			continue
		}
		found, _ := parent.Key(key).Item(i).problemf("%s: %q would deny nothing: %s", key, words[i], fix)
		slips = append(slips, Slip{Problem: found, Key: key, Word: words[i], ByGrammar: fix == readAsResource})
	}
	return slips
}

// noWord is what a correction means if it cannot tell. The empty word is the core group.
const noWord = "\x00"

func retyped(word string) (meant, fix string) {
	if plain := document.Retyped(word); plain != word {
		return plain, "it " + document.Misspelling(word)
	}
	return "", ""
}

// findSlips looks at the parts of a rule that loaded without an error.
func (d *DenyRule) findSlips(spec At) {
	d.Slips = findSlips(d.Namespaces, spec, "namespaces", correctNamespace)
	for i := range d.Rules {
		rule := &d.Rules[i]
		find := func(words []string, key string, correct correction) {
			for _, slip := range findSlips(words, spec.Key("rules").Item(i), key, correct) {
				slip.OfPaths = len(rule.NonResourceURLs) > 0
				d.Slips = append(d.Slips, slip)
			}
		}
		find(rule.Verbs, "verbs", func(verb string) (string, string) { return correctVerb(rule, verb) })
		find(rule.APIGroups, "apiGroups", correctGroup)
		find(rule.Resources, "resources", func(resource string) (string, string) { return d.correctResource(rule, resource) })
		find(rule.ResourceNames, "resourceNames", func(name string) (string, string) { return correctName(rule, name) })
		find(rule.NonResourceURLs, "nonResourceURLs", d.correctPath)
	}
}

// reachesNamespaces is false if the rule is for some namespaces, and the resource is in none.
func (d *DenyRule) reachesNamespaces(rule *rbacv1.PolicyRule, resource string) bool {
	alone := deny.Rule{Namespaces: d.Namespaces, Rules: []rbacv1.PolicyRule{*rule}}
	base, _, _ := strings.Cut(resource, "/")
	return slices.ContainsFunc(rule.APIGroups, func(group string) bool {
		return alone.Reaches(&attributes.Attributes{ResourceRequest: true, Verb: rule.Verbs[0], APIGroup: group, Resource: base, Subresource: "*"})
	})
}

var (
	systemGroup = regexp.MustCompile(`^system:((un)?authenticated|masters|nodes|serviceaccounts(:[^:]+)?)$`)
	systemUser  = regexp.MustCompile(`^system:(anonymous|node:.+|serviceaccount:[^:]+:[^:]+)$`)
)

// refuseNobody refuses those who are nobody, and a rule that spares all whom it names.
func (d *DenyRule) refuseNobody(list At) {
	for i, subject := range d.Subjects {
		meant, fix := correctSubject(subject)
		if fix != "" && (meant == subject || !slices.Contains(d.Subjects, meant)) {
			list.Item(i).errorf("the %s %q is nobody: %s", subject.Kind, subject.Name, fix)
		}
	}
	if !slices.ContainsFunc(d.Subjects, func(s rbacv1.Subject) bool { return !d.spares(s) }) {
		list.errorf("exceptSubjects takes in every subject, so the rule would deny nothing")
	}
}

func correctSubject(subject rbacv1.Subject) (meant rbacv1.Subject, fix string) {
	meant = subject
	lower := strings.ToLower(subject.Name)
	nearest := problem.Nearest(subject.Name, []string{attributes.AllAuthenticated, attributes.AllUnauthenticated, "system:serviceaccounts"})
	switch namespace, ofAccounts := strings.CutPrefix(subject.Name, "system:serviceaccount:"); {
	case strings.Contains(subject.Name, "*"):
		return meant, "subjects have no patterns: name each one, or a group, or use a condition"
	case severalNames.MatchString(subject.Name):
		return meant, "make each a subject of its own"
	case document.Retyped(subject.Name) != subject.Name:
		meant.Name, fix = retyped(subject.Name)
	case subject.Kind == rbacv1.UserKind && systemGroup.MatchString(lower):
		meant.Kind, fix = rbacv1.GroupKind, `write "kind: Group"`
	case subject.Kind == rbacv1.GroupKind && systemUser.MatchString(lower):
		meant.Kind, fix = rbacv1.UserKind, `write "kind: User"`
	case ofAccounts && !strings.Contains(namespace, ":"):
		meant.Kind, meant.Name = rbacv1.GroupKind, "system:serviceaccounts:"+namespace
		fix = "for all of a namespace's ServiceAccounts, name the Group " + meant.Name
	case subject.Kind == rbacv1.GroupKind && nearest != "" && !systemGroup.MatchString(subject.Name):
		meant.Name, fix = nearest, "write "+nearest
	}
	return meant, fix
}

// spares tells whether every caller whom the subject takes in is excepted.
func (d *DenyRule) spares(subject rbacv1.Subject) bool {
	var groups []string
	switch {
	case subject.Kind == rbacv1.ServiceAccountKind:
		groups = builtin.WithStanding(builtin.ServiceAccount(subject.Namespace, subject.Name)).Groups
	case subject.Name == attributes.Anonymous || subject.Name == attributes.AllUnauthenticated:
		groups = []string{attributes.AllUnauthenticated}
	default:
		groups = []string{attributes.AllAuthenticated}
	}
	return slices.ContainsFunc(d.ExceptSubjects, func(except rbacv1.Subject) bool {
		return except == subject || except.Kind == rbacv1.GroupKind && slices.Contains(groups, except.Name)
	})
}
