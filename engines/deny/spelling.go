package deny

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// speltAsInTheCondition returns the request as the condition's own strings would spell it, if that
// differs. The request as sent is tried too, so no exception gets wider.
func (r *readRule) speltAsInTheCondition(a *attributes.Attributes) []attributes.Attributes {
	form, differs := *a, false
	for _, value := range [...]*string{&form.Namespace, &form.Name, &form.Path, &form.Resource, &form.Subresource} {
		if *value == "" || slices.Contains(r.texts, *value) {
			continue
		}
		sent := *value
		*value = r.speltAs(sent)
		// A trailing slash or a custom method leaves it the same object.
		for _, text := range r.texts {
			if text != "" && (value == &form.Name && reachesName(text, a) || value == &form.Path && !strings.HasSuffix(text, "*") && reachesPath(text, sent)) {
				*value = text
			}
		}
		differs = differs || *value != sent
	}
	if !differs {
		return nil
	}
	return []attributes.Attributes{form}
}

// speltAs puts each part of a value that is one of the condition's strings in that string's case.
func (r *readRule) speltAs(value string) string {
	spelt := startedAs(r.texts, value)
	lower := strings.ToLower(spelt)
	if len(lower) != len(spelt) {
		return spelt
	}
	// A regular expression is no part of the value, but one without capitals is for lower case.
	if lower != spelt && r.matchesLowerCase {
		return lower
	}
	for _, text := range r.texts {
		part := strings.ToLower(text)
		if at := strings.LastIndex(lower, part); at > 0 && len(part) == len(text) && !slices.Contains(r.texts, spelt[at:at+len(part)]) {
			spelt = spelt[:at] + text + spelt[at+len(part):]
		}
	}
	return spelt
}

// startedAs starts the value with the longest of the texts that it starts with in any case, and prefers its own spelling.
func startedAs(texts []string, value string) string {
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
