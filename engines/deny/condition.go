package deny

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

var (
	errHiddenName    = errors.New("the check does not say whom the caller would act as")
	errHiddenObjects = errors.New("it asks about one object, and the request is for many")

	readsName      = regexp.MustCompile(`\bname\b`)
	readsNamespace = regexp.MustCompile(`\bnamespace\b`)
)

// conditionHolds evaluates the condition on each form that the rule reaches, since it may test the verb or the name.
func (r *Rule) conditionHolds(ctx context.Context, a *attributes.Attributes) (bool, error) {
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
	for _, form := range forms {
		if r.reachesAsAsked(&form) {
			if matches, err := r.Condition.Matches(ctx, &form); matches || err != nil {
				return matches, err
			}
		}
	}
	return false, nil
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

func (r *Rule) asksAboutWhatIsHidden(a *attributes.Attributes) bool {
	text := policyrule.Expression(r.Condition)
	return a.ResourceRequest && a.Name == "" && (readsName.MatchString(text) || a.Namespace == "" && readsNamespace.MatchString(text))
}
