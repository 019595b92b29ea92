package deny

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

var (
	errHiddenName    = errors.New("the check does not say whom the caller would act as")
	errHiddenObjects = errors.New("it asks about one object, and the request is for many")

	readsName        = regexp.MustCompile(`\bname\b`)
	readsNamespace   = regexp.MustCompile(`\bnamespace\b`)
	matchesName      = regexp.MustCompile(`\bname\.matches\(`)
	matchesNamespace = regexp.MustCompile(`\bnamespace\.matches\(`)
	textInQuotes     = regexp.MustCompile(`"[^"]*"|'[^']*'`)
)

// conditionHolds evaluates the condition on each form that the rule reaches, since it may test the verb or the name.
func (r *readRule) conditionHolds(ctx context.Context, a *attributes.Attributes) (bool, error) {
	forms := r.forms(a)
	if forms != nil && a.Name == impersonate.Any {
		return false, errHiddenName
	}
	if matches, err := r.Condition.Matches(ctx, a); (matches || err != nil) && r.reachesAsAsked(a) {
		return matches, err
	}
	if forms == nil {
		if forms = r.withNamedVerbs(a); forms != nil && r.asksAboutWhatIsHidden(a) {
			return false, errHiddenObjects
		}
	}
	objects, err := r.objectsAmong(a)
	if err != nil {
		return false, err
	}
	for _, form := range slices.Concat(forms, objects, r.speltAsInTheCondition(a)) {
		if r.reachesAsAsked(&form) {
			if matches, err := r.Condition.Matches(ctx, &form); matches || err != nil {
				return matches, err
			}
		}
	}
	return false, nil
}

// wording is read from a condition once, so that no request has to search its text.
type wording struct {
	// texts are the strings that it compares with.
	texts                         []string
	readsName, readsNamespace     bool
	matchesName, matchesNamespace bool
	// matchesLowerCase tells that it has a regular expression, and no string with a capital.
	matchesLowerCase bool
}

func wordingOf(condition Condition) wording {
	text := policyrule.Expression(condition)
	w := wording{
		readsName: readsName.MatchString(text), readsNamespace: readsNamespace.MatchString(text),
		matchesName: matchesName.MatchString(text), matchesNamespace: matchesNamespace.MatchString(text),
	}
	for _, quoted := range textInQuotes.FindAllString(text, -1) {
		w.texts = append(w.texts, quoted[1:len(quoted)-1])
	}
	w.matchesLowerCase = strings.Contains(text, ".matches(") && !slices.ContainsFunc(w.texts, func(text string) bool { return text != strings.ToLower(text) })
	return w
}

// withNamedVerbs returns the request with each of the rule's verbs that it does as much as.
// It returns nil if the rule names the request's own verb, so that the condition was written for it.
func (r *Rule) withNamedVerbs(a *attributes.Attributes) (forms []attributes.Attributes) {
	for i := range r.Rules {
		rule := &r.Rules[i]
		if !reachesObject(rule, a) {
			continue
		}
		if slices.ContainsFunc(rule.Verbs, func(verb string) bool { return namesVerb(verb, a) }) {
			return nil
		}
		form := *a
		for _, form.Verb = range rule.Verbs {
			if doesAsMuchAs(form.Verb, a) {
				forms = append(forms, form)
			}
		}
	}
	return forms
}

func (r *readRule) asksAboutWhatIsHidden(a *attributes.Attributes) bool {
	return a.ResourceRequest && a.Name == "" && (r.readsName || a.Namespace == "" && r.readsNamespace)
}

// maxObjects bounds how often a condition is evaluated for one request.
const maxObjects = 256

// objectsAmong is for a rule with the verb "*", and a request for many objects. It returns
// the request with each of the condition's strings for the name or namespace that it lacks.
func (r *readRule) objectsAmong(a *attributes.Attributes) (objects []attributes.Attributes, err error) {
	if a.Verb != "list" && a.Verb != "watch" && a.Verb != "deletecollection" || !r.asksAboutWhatIsHidden(a) ||
		!slices.ContainsFunc(r.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Verbs, "*") && reachesObject(&rule, a) }) {
		return nil, nil
	}
	names, namespaces := []string{""}, []string{a.Namespace}
	if r.readsName {
		names = append(names, r.texts...)
	}
	if a.Namespace == "" && r.readsNamespace && !isClusterScoped(a.APIGroup, a.Resource) {
		namespaces = append(namespaces, r.texts...)
	}
	if len(names)*len(namespaces) > maxObjects || r.matchesName || len(namespaces) > 1 && r.matchesNamespace {
		return nil, errHiddenObjects
	}
	object := *a
	for _, object.Namespace = range namespaces {
		for _, object.Name = range names {
			objects = append(objects, object)
		}
	}
	return objects, nil
}
