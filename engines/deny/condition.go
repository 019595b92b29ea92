package deny

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

var (
	errHiddenName    = errors.New("the check does not say whom the caller would act as")
	errHiddenObjects = errors.New("it asks about one object, and the request is for many")

	readsName      = regexp.MustCompile(`\bname\b`)
	readsNamespace = regexp.MustCompile(`\bnamespace\b`)
	textInQuotes   = regexp.MustCompile(`"[^"]*"|'[^']*'`)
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
	for _, form := range append(forms, r.speltAsInTheCondition(a)...) {
		if r.reachesAsAsked(&form) {
			if matches, err := r.Condition.Matches(ctx, &form); matches || err != nil {
				return matches, err
			}
		}
	}
	return false, nil
}

// textsIn returns the strings that a condition compares with.
func textsIn(condition Condition) (texts []string) {
	for _, quoted := range textInQuotes.FindAllString(policyrule.Expression(condition), -1) {
		texts = append(texts, quoted[1:len(quoted)-1])
	}
	return texts
}

// speltAsInTheCondition returns the request as it would be with its namespace, name or path in the case of the
// condition's own strings, if that differs. The request as sent is tried too, so no exception gets wider.
func (r *readRule) speltAsInTheCondition(a *attributes.Attributes) []attributes.Attributes {
	namespace, name, path := speltAs(r.texts, a.Namespace), speltAs(r.texts, a.Name), speltAs(r.texts, a.Path)
	if namespace == a.Namespace && name == a.Name && path == a.Path {
		return nil
	}
	form := *a
	form.Namespace, form.Name, form.Path = namespace, name, path
	return []attributes.Attributes{form}
}

// speltAs starts the value with the longest of the texts that it starts with in any case, and prefers its own spelling.
func speltAs(texts []string, value string) string {
	spelt, longest := value, 0
	for _, text := range texts {
		if strings.HasPrefix(value, text) && len(text) >= longest {
			spelt, longest = value, len(text)
		} else if rest, ok := policyrule.CutPrefixFold(value, text); ok && len(text) > longest {
			spelt, longest = text+rest, len(text)
		}
	}
	return spelt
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
