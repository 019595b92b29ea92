package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/whocan"
)

func whoCanCommand() *cobra.Command {
	var o offline
	var q questionFlags
	cmd := &cobra.Command{
		Use:     "who-can {VERB RESOURCE[.GROUP][/NAME] | VERB /PATH}",
		Short:   "List every subject that may do something",
		Example: "  kube-extauthz who-can get secrets/web-tls -n dev --policy policy/",
		Args:    cobra.ExactArgs(2),
		PreRunE: o.requirePolicy,
		RunE: func(cmd *cobra.Command, args []string) error {
			policy, err := o.load(cmd)
			if err != nil {
				return err
			}
			a, err := q.question(cmd, policy, args)
			if err != nil {
				return err
			}
			audience := whocan.List(policy, a)
			return answer(cmd, o.format, audience, len(audience.Allowed) > 0, func(r *report) { r.audience(&audience) })
		},
	}
	q.addFlags(cmd)
	o.addFlags(cmd)
	o.addTeamFlag(cmd)
	return cmd
}

func (r *report) audience(audience *whocan.Audience) {
	rows := [][]string{{"SUBJECT", "ENGINE", "BY"}}
	for _, holder := range audience.Allowed {
		rows = appendWithTerms(rows, holder.Condition, holder.Name, holder.Engine, access.Place(holder.Source))
	}
	if len(rows) == 1 {
		rows = [][]string{{"nobody"}}
		if len(audience.Partial) > 0 {
			rows = [][]string{{"nobody for every object"}}
		}
	}
	r.table("", rows)
	for i, holder := range slices.Concat(audience.Partial, audience.Inactive) {
		r.paragraph(i == 0)
		r.linef("%s has %s, only %s", holder.Name, access.Place(holder.Source), holder.Condition)
	}

	join := func(subjects []access.Subject) string {
		names := make([]string, len(subjects))
		for i, subject := range subjects {
			names[i] = subject.String()
		}
		return strings.Join(names, ", ")
	}
	for _, denial := range audience.Denied {
		r.linef("\n%s denies this to %s", access.Place(denial.Source), join(denial.Subjects))
		if len(denial.Except) > 0 {
			r.linef("  except %s", join(denial.Except))
		}
		r.denialCondition(&denial)
	}
	r.incomplete(audience.Incomplete)
}

// appendWithTerms gives the table a heading for terms only if some row has any.
func appendWithTerms(rows [][]string, terms string, cells ...string) [][]string {
	if terms != "" {
		rows[0] = append(rows[0][:len(cells)], "ONLY")
	}
	return append(rows, append(cells, terms))
}

func (r *report) denialCondition(denial *access.Denial) {
	if denial.InForce != "" {
		r.linef("  %s", denial.InForce)
	}
	if denial.Condition != "" {
		r.linef("  when %s", denial.Condition)
	}
}

func (r *report) incomplete(reasons []string) {
	for _, reason := range reasons {
		r.linef("\nThe list is incomplete: %s.", reason)
	}
}
