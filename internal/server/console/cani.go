package console

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/explain"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/hint"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
)

// canIQuery has the arguments of can-i.
type canIQuery struct {
	accessQuery
	// Properties are each written as for --property.
	Properties []string `json:"properties"`
}

// canI asks the engines. The other questions read the table, which lists a condition and does not evaluate it.
func canI(ctx context.Context, policy *access.Table, q *canIQuery) (answer trialAnswer, err error) {
	a, err := q.question()
	if err != nil {
		return answer, err
	}
	if a.User, err = memberOf(q.Subject); err != nil {
		return answer, err
	}
	for _, line := range q.Properties {
		name, value, paired := strings.Cut(line, "=")
		name = strings.TrimSpace(name)
		if !paired || name == "" || slices.ContainsFunc(a.Properties, func(p attributes.Property) bool { return p.Name == name }) {
			return answer, fmt.Errorf("write the property %q as NAME=JSON, with each name once", name)
		}
		property, err := access.ParseProperty(name, strings.TrimSpace(value))
		if err != nil {
			return answer, err
		}
		a.Properties = append(a.Properties, property)
	}
	var slips paged
	slips.hint(hint.Learn(policy).Hint(&a), hint.UnnamedNamespace(policy.Namespaces(), a.Namespace))
	slips.hint(hint.Subject(policy, q.Subject)...)
	result := trial.New(policy).Checks(ctx, a.User, []attributes.Attributes{a}, 1)
	return trialAnswer{Explanation: explain.Answer(ctx, policy, result), Hints: slips.Hints, Other: access.Other}, nil
}
