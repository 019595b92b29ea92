package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/analysis"
)

func canICommand() *cobra.Command {
	var (
		o           offline
		as          impersonation
		q           questionFlags
		list, quiet bool
	)
	cmd := &cobra.Command{
		Use:   "can-i {VERB RESOURCE[.GROUP][/NAME] | VERB /PATH | --list} --as USER",
		Short: "Ask whether a user may do something, as kubectl auth can-i does",
		Example: "  kube-extauthz can-i create deployments.apps -n dev --as developer --as-group developers --policy policy/\n" +
			"  kube-extauthz can-i --list -n dev --as system:serviceaccount:dev:web --policy policy/",
		Args: func(_ *cobra.Command, args []string) error {
			if list && len(args) > 0 || !list && len(args) != 2 {
				return errors.New("expected VERB RESOURCE[.GROUP][/NAME], VERB /PATH, or --list")
			}
			return nil
		},
		PreRunE: o.requirePolicy,
		RunE: func(cmd *cobra.Command, args []string) error {
			user, err := as.user()
			if err != nil {
				return err
			}
			policy, err := o.load(cmd.Context())
			if err != nil {
				return err
			}
			if quiet {
				cmd.SetOut(io.Discard)
			}
			if list {
				return listRules(cmd, o.format, policy, user, q.namespace)
			}
			a, err := q.question(cmd, policy, args)
			if err != nil {
				return err
			}
			a.User = user
			o.occasion.Stamp(&a)
			return canI(cmd, o.format, policy, &a)
		},
	}
	as.addFlags(cmd.Flags())
	q.addFlags(cmd)
	cmd.Flags().BoolVar(&list, "list", false, "list all that the user may do")
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, "answer by the exit code alone")
	o.addFlags(cmd)
	return cmd
}

func canI(cmd *cobra.Command, format string, policy *analysis.Policy, a *attributes.Attributes) error {
	decision, err := policy.Authorizer.Authorize(cmd.Context(), a)
	allowed := decision.Verdict == engines.Allow
	if err != nil && !allowed {
		return fmt.Errorf("no answer: %w", err)
	}
	result := struct {
		Allowed bool           `json:"allowed"`
		Denied  bool           `json:"denied,omitempty"`
		Engine  string         `json:"engine,omitempty"`
		Reason  string         `json:"reason,omitempty"`
		Source  engines.Source `json:"source,omitzero"`
		Detail  string         `json:"detail,omitempty"`
	}{allowed, decision.Verdict == engines.Deny, decision.Engine, decision.Reason, decision.Source, decision.Detail}
	return answer(cmd, format, result, allowed, func(r *report) {
		switch {
		case allowed:
			r.linef("yes")
		case decision.Reason == "" && decision.Detail != "":
			r.linef("no - %s", decision.Detail)
		case decision.Reason == "":
			r.linef("no")
		default:
			r.linef("no - %s", strings.ReplaceAll(decision.Reason, "\n", "; "))
		}
	})
}

func listRules(cmd *cobra.Command, format string, policy *analysis.Policy, user attributes.User, namespace string) error {
	rules, err := policy.Engines.RulesFor(cmd.Context(), user, namespace)
	if err != nil {
		cmd.PrintErrln("warning: the list may be incomplete: " + printable(err.Error()))
	}
	if policy.IsPrivileged(&user) {
		cmd.PrintErrln("warning: this user is in a privileged group, and may do everything")
	}
	result := struct {
		authorizationv1.SubjectRulesReviewStatus
		Conditional []analysis.ConditionalRules `json:"conditional,omitempty"`
	}{sar.RulesStatus(rules, err), policy.ConditionalRulesFor(&user, namespace)}
	return answer(cmd, format, result, true, func(r *report) {
		r.table("", ruleRows(rules))
		for _, conditional := range result.Conditional {
			var rules engines.Rules
			for _, rule := range conditional.Rules {
				rules.Resource = append(rules.Resource, authorizationv1.ResourceRule{Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames})
				rules.NonResource = append(rules.NonResource, authorizationv1.NonResourceRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
			}
			r.linef("\nBy %s, only %s:", analysis.Place(conditional.Source), conditional.Condition)
			r.table("  ", ruleRows(rules))
		}
	})
}

// ruleRows has kubectl's columns, with a row for each resource or path.
func ruleRows(rules engines.Rules) [][]string {
	bracket := func(values ...string) string { return "[" + strings.Join(values, " ") + "]" }
	verbs := map[[3]string][]string{}
	for _, rule := range rules.Resource {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				key := [3]string{analysis.ResourceName(group, resource, ""), bracket(), bracket(rule.ResourceNames...)}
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
