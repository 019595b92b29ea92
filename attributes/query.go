package attributes

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/selectors"
)

// maxParameters is the lowest count at which common servers stop reading a query. Past it, they
// and we could disagree on whether there is a "watch" or a selector at all.
const maxParameters = 1000

// readCollectionQuery applies the query of a list or a deletecollection.
func (a *Attributes) readCollectionQuery(rawQuery string) error {
	query, err := readQuery(rawQuery)
	if err != nil {
		return err
	}
	var fieldErr, labelErr error
	a.FieldSelector, fieldErr = selectors.ParseFields(query.Get("fieldSelector"))
	a.LabelSelector, labelErr = selectors.ParseLabels(query.Get("labelSelector"))
	for _, err := range [...]error{fieldErr, labelErr} {
		if errors.Is(err, selectors.ErrTooLarge) {
			return err
		}
	}
	if a.Verb == "list" {
		a.readListOptions(query, fieldErr == nil && labelErr == nil && absentOrInteger(query, "limit") && absentOrInteger(query, "timeoutSeconds"))
	}
	return nil
}

// readQuery drops the parameters that do not parse, as kube-apiserver does. It is not
// url.ParseQuery, whose error does not tell a dropped parameter from a dropped query.
func readQuery(rawQuery string) (url.Values, error) {
	if strings.Count(rawQuery, "&") >= maxParameters {
		return nil, fmt.Errorf("the query has more than %d parameters", maxParameters)
	}
	query := url.Values{}
	for parameter := range strings.SplitSeq(rawQuery, "&") {
		rawKey, rawValue, _ := strings.Cut(parameter, "=")
		key, keyErr := url.QueryUnescape(rawKey)
		value, valueErr := url.QueryUnescape(rawValue)
		if keyErr == nil && valueErr == nil && !strings.Contains(parameter, ";") {
			query.Add(key, value)
		}
	}
	return query, nil
}

// readListOptions follows kube-apiserver, which takes a name from the selector only if all options
// are well formed, and has a second reading of "watch" for when they are not.
func (a *Attributes) readListOptions(query url.Values, wellFormed bool) {
	if watch, ok := query["watch"]; ok && watch[0] != "0" && strings.ToLower(watch[0]) != "false" && (!wellFormed || !strings.EqualFold(watch[0], "false")) {
		a.Verb = "watch"
	}
	if !wellFormed {
		return
	}
	for _, requirement := range a.FieldSelector {
		if requirement.Key == "metadata.name" && requirement.Operator == metav1.FieldSelectorOpIn {
			if name := requirement.Values[0]; len(content.IsPathSegmentName(name)) == 0 {
				a.Name = name
			}
			return
		}
	}
}

func absentOrInteger(query url.Values, key string) bool {
	values, ok := query[key]
	if !ok {
		return true
	}
	_, err := strconv.ParseInt(values[0], 10, 64)
	return err == nil
}
