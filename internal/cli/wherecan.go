package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/wherecan"
)

func whereCanCommand() *cobra.Command {
	var (
		o  offline
		as caller
		q  questionFlags
	)
	cmd := &cobra.Command{
		Use:     "where-can VERB RESOURCE[.GROUP][/NAME] --as USER",
		Short:   "List the namespaces in which a user may do something",
		Example: "  kube-extauthz where-can get secrets --as system:serviceaccount:ci:deployer --policy policy/",
		Args:    cobra.ExactArgs(2),
		PreRunE: o.requirePolicy,
		RunE: func(cmd *cobra.Command, args []string) error {
			if strings.HasPrefix(args[1], "/") {
				return errors.New("a path is in no namespace: ask can-i")
			}
			policy, user, err := as.load(cmd, &o)
			if err != nil {
				return err
			}
			a, err := q.question(cmd, policy, args)
			if err != nil {
				return err
			}
			a.User = user
			reach := wherecan.List(policy, a)
			return answer(cmd, o.format, reach, len(reach.Allowed) > 0, func(r *report) { r.reach(&reach) })
		},
	}
	as.addFlags(cmd.Flags())
	q.addSubresourceFlag(cmd)
	o.addFlags(cmd)
	o.addTeamFlag(cmd)
	as.addIdentityFlags(cmd.Flags())
	return cmd
}

func (r *report) reach(reach *wherecan.Reach) {
	rows := [][]string{{"NAMESPACE", "AS", "BY"}}
	for _, foothold := range reach.Allowed {
		rows = appendWithTerms(rows, foothold.Condition, scopeName(foothold.Namespace), foothold.Name, access.Place(foothold.Source))
	}
	if len(rows) == 1 {
		rows = [][]string{{"nowhere"}}
		if len(reach.Partial) > 0 {
			rows = [][]string{{"nowhere for every name"}}
		}
	}
	r.table("", rows)
	for i, foothold := range slices.Concat(reach.Partial, reach.Inactive) {
		r.paragraph(i == 0)
		r.linef("In %s there is %s, only %s", scopeName(foothold.Namespace), access.Place(foothold.Source), foothold.Condition)
	}
	for _, denial := range reach.Denied {
		r.linef("\n%s denies this in %s", access.Place(denial.Source), deniedNamespaces(&denial))
		r.denialCondition(&denial)
	}
	r.incomplete(reach.Incomplete)
}

// scopeName suits a column of namespaces, and scopeWords a sentence.
func scopeName(namespace string) string {
	if words := scopeWords(namespace); words != namespace {
		return "(" + words + ")"
	}
	return namespace
}

func scopeWords(namespace string) string {
	switch namespace {
	case access.Everywhere:
		return "all namespaces"
	case "":
		return "cluster scope"
	}
	return namespace
}

func deniedNamespaces(denial *access.Denial) string {
	if len(denial.Namespaces) == 0 {
		return "all namespaces"
	}
	return strings.Join(denial.Namespaces, ", ")
}
