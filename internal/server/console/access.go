package console

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/hint"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/holdings"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/matrix"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/wherecan"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/whocan"
)

// A holder is one line on the page, and a holding a table of rules.
const (
	holdersInPage  = 100
	holdingsInPage = 20
)

// accessQuery has the arguments of who-can, where-can and can-i --list -A.
type accessQuery struct {
	Verb        string `json:"verb"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource"`
	Namespace   string `json:"namespace"`
	access.Subject
	First int `json:"first"`
}

// paged is what the console adds to a command's answer. Deny rules and caveats bear on every page, so each has them all.
type paged struct {
	Page     matrix.Page `json:"page"`
	Question string      `json:"question,omitempty"`
	// Hints name what looks like a slip in the question.
	Hints    []string `json:"hints,omitempty"`
	Revision string   `json:"revision"`
}

func (p *paged) hint(hints ...string) {
	forThePage := strings.NewReplacer("use --subresource=", "set Subresource to ", `"explain METHOD TARGET"`, `"Try a request"`)
	for _, hint := range hints {
		if hint != "" {
			p.Hints = append(p.Hints, forThePage.Replace(hint))
		}
	}
}

func (q *accessQuery) question() (attributes.Attributes, error) {
	if q.Verb == "" {
		return attributes.Attributes{}, errors.New("give a verb, such as get")
	}
	return access.ParseQuestion(q.Verb, q.Resource, q.Subresource, q.Namespace)
}

// cut leaves of the lists what one page holds, as if they were one list.
func cut[T any](first, size int, lists ...*[]T) matrix.Page {
	page := matrix.Page{Size: size}
	for _, list := range lists {
		page.Total += len(*list)
	}
	if first > 0 && first < page.Total {
		page.First = first
	}
	start := page.First
	for _, list := range lists {
		length := len(*list)
		*list = (*list)[min(max(start, 0), length):min(max(start+size, 0), length)]
		start -= length
	}
	return page
}

type audiencePage struct {
	whocan.Audience
	paged
}

func whoCan(_ context.Context, policy *access.Table, q *accessQuery) (*audiencePage, error) {
	a, err := q.question()
	if err != nil {
		return nil, err
	}
	answer := &audiencePage{whocan.List(policy, a), paged{Question: access.Describe(&a), Revision: policy.Revision}}
	answer.Page = cut(q.First, holdersInPage, &answer.Allowed, &answer.Partial, &answer.Inactive)
	answer.hint(hint.Learn(policy).Hint(&a), hint.UnnamedNamespace(policy.Namespaces(), a.Namespace))
	return answer, nil
}

type reachPage struct {
	wherecan.Reach
	// Groups are all that the user was taken to be in.
	Groups []string `json:"groups"`
	paged
}

func whereCan(_ context.Context, policy *access.Table, q *accessQuery) (*reachPage, error) {
	a, err := q.question()
	if err != nil {
		return nil, err
	}
	if !a.ResourceRequest {
		return nil, errors.New("a path is in no namespace: ask who can, or try a request")
	}
	if a.User, err = memberOf(q.Subject); err != nil {
		return nil, err
	}
	answer := &reachPage{wherecan.List(policy, a), a.User.Groups, paged{Question: strings.TrimSuffix(access.Describe(&a), " at the cluster scope"), Revision: policy.Revision}}
	answer.Page = cut(q.First, holdersInPage, &answer.Allowed, &answer.Partial, &answer.Inactive)
	answer.hint(hint.Learn(policy).Hint(&a))
	answer.hint(hint.Subject(policy, q.Subject)...)
	return answer, nil
}

type holdingsPage struct {
	holdings.Holdings
	paged
}

func holdingsOf(_ context.Context, policy *access.Table, q *accessQuery) (*holdingsPage, error) {
	user, err := memberOf(q.Subject)
	if err != nil {
		return nil, err
	}
	answer := &holdingsPage{holdings.Of(policy, user), paged{Revision: policy.Revision}}
	answer.Page = cutScopes(q.First, &answer.Scopes, &answer.Withheld, &answer.Inactive)
	answer.hint(hint.Subject(policy, q.Subject)...)
	if len(answer.Hints) == 0 && len(q.Groups) == 0 && !hint.Names(policy, q.User) {
		answer.hint(fmt.Sprintf("nothing is granted to the name %q itself: give the user's groups too, or write a ServiceAccount as system:serviceaccount:NAMESPACE:NAME", q.User))
	}
	return answer, nil
}

// cutScopes is cut for the holdings of several lists of scopes. It drops the scopes that are on other pages.
func cutScopes(first int, kinds ...*[]holdings.Scope) matrix.Page {
	var lists []*[]holdings.Holding
	for _, scopes := range kinds {
		for i := range *scopes {
			lists = append(lists, &(*scopes)[i].Holdings)
		}
	}
	page := cut(first, holdingsInPage, lists...)
	for _, scopes := range kinds {
		*scopes = slices.DeleteFunc(*scopes, func(s holdings.Scope) bool { return len(s.Holdings) == 0 })
	}
	return page
}
