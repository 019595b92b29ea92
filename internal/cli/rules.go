package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/holdings"
)

// listRules is can-i --list. For one namespace, its JSON is a rules review's status, with what that cannot hold beside it.
func listRules(cmd *cobra.Command, format string, policy *access.Table, user attributes.User, q *questionFlags) error {
	all := holdings.Of(policy, user)
	if q.allNamespaces {
		return answer(cmd, format, all, true, func(r *report) { r.holdings(&all) })
	}
	rules, err := holdings.RulesIn(cmd.Context(), policy, user, q.namespace)
	if err != nil {
		cmd.PrintErrln("warning: the list may be incomplete: " + quote.Printable(err.Error()))
	}
	if policy.IsPrivileged(&user) {
		cmd.PrintErrln("warning: this user is in a privileged group, and may do everything")
	}
	result := struct {
		authorizationv1.SubjectRulesReviewStatus
		Conditional []holdings.Holding `json:"conditional,omitempty"`
	}{sar.RulesStatus(rules, err), all.ConditionalIn(q.namespace)}
	return answer(cmd, format, result, true, func(r *report) {
		r.table("", ruleRows(rules))
		for i := range result.Conditional {
			r.linef("")
			r.holding("", &result.Conditional[i])
		}
	})
}

func (r *report) holding(indent string, h *holdings.Holding) {
	line := "By " + access.Place(h.Source) + ", as " + h.Name
	if only := h.Only(); only != "" {
		line += ", only " + only
	}
	if h.WithSubresources && len(h.Resource) > 0 {
		line += ", with all subresources"
	}
	r.linef("%s%s:", indent, line)
	r.table(indent+"  ", ruleRows(engines.Rules{Resource: h.Resource, NonResource: h.NonResource}))
	if h.Impersonation != "" {
		r.linef("%s  Impersonation holds only %s.", indent, h.Impersonation)
	}
}

func (r *report) holdings(all *holdings.Holdings) {
	r.linef("%s, in %s", all.User, strings.Join(all.Groups, ", "))
	switch {
	case len(all.Scopes) > 0:
	case len(all.Withheld) > 0:
		r.linef("\nDeny rules take away all that is granted.")
	case len(all.Inactive) > 0:
		r.linef("\nNothing that is granted is in force.")
	default:
		r.linef("\nNothing is granted.")
	}
	for _, scope := range all.Scopes {
		r.linef("\nIn %s", scopeWords(scope.Namespace))
		for i := range scope.Holdings {
			r.holding("  ", &scope.Holdings[i])
		}
	}
	r.unheld("Not in force:", all.Inactive)
	r.unheld("Taken away by a deny rule:", all.Withheld)
	for _, denial := range all.Denied {
		r.linef("\n%s denies, in %s:", access.Place(denial.Source), deniedNamespaces(&denial))
		for _, rule := range denial.Rules {
			r.linef("  %s", rule)
		}
		r.denialCondition(&denial)
	}
	r.incomplete(all.Caveats)
}

func (r *report) unheld(title string, scopes []holdings.Scope) {
	if len(scopes) > 0 {
		r.linef("\n%s", title)
	}
	for _, scope := range scopes {
		for _, h := range scope.Holdings {
			line := access.Place(h.Source) + ", in " + scopeWords(scope.Namespace) + ", as " + h.Name
			r.linef("  %s", strings.TrimSuffix(line+", "+h.Only(), ", "))
		}
	}
}

// ruleRows has kubectl's columns, with a row for each resource or path.
func ruleRows(rules engines.Rules) [][]string {
	bracket := func(values ...string) string { return "[" + strings.Join(values, " ") + "]" }
	verbs := map[[3]string][]string{}
	for _, rule := range rules.Resource {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				key := [3]string{access.ResourceName(group, resource, ""), bracket(), bracket(rule.ResourceNames...)}
				verbs[key] = append(verbs[key], rule.Verbs...)
			}
		}
	}
	for _, rule := range rules.NonResource {
		for _, path := range rule.NonResourceURLs {
			key := [3]string{"", bracket(path), bracket()}
			verbs[key] = append(verbs[key], rule.Verbs...)
		}
	}
	rows := [][]string{{"Resources", "Non-Resource URLs", "Resource Names", "Verbs"}}
	for _, key := range slices.SortedFunc(maps.Keys(verbs), func(a, b [3]string) int {
		// Paths, which have no resource, come last.
		return cmp.Or(cmp.Compare(min(len(b[0]), 1), min(len(a[0]), 1)), slices.Compare(a[:], b[:]))
	}) {
		rows = append(rows, append(key[:], bracket(slices.Compact(slices.Sorted(slices.Values(verbs[key])))...)))
	}
	return rows
}
