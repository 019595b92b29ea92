package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
)

func canICommand() *cobra.Command {
	var (
		o           offline
		as          caller
		q           questionFlags
		list, quiet bool
		properties  []attributes.Property
	)
	cmd := &cobra.Command{
		Use:   "can-i {VERB RESOURCE[.GROUP][/NAME] | VERB /PATH | --list} --as USER",
		Short: "Ask whether a user may do something, as kubectl auth can-i does",
		Example: "  kube-extauthz can-i create deployments.apps -n dev --as developer --as-group developers --policy policy/\n" +
			"  kube-extauthz can-i --list -A --as system:serviceaccount:dev:web --policy policy/",
		Args: func(_ *cobra.Command, args []string) error {
			if list && len(args) > 0 || !list && len(args) != 2 {
				return errors.New("expected VERB RESOURCE[.GROUP][/NAME], VERB /PATH, or --list")
			}
			return nil
		},
		PreRunE: o.requirePolicy,
		RunE: func(cmd *cobra.Command, args []string) error {
			policy, user, err := as.load(cmd, &o)
			if err != nil {
				return err
			}
			if quiet {
				cmd.SetOut(io.Discard)
			}
			if list {
				return listRules(cmd, o.format, policy, user, &q)
			}
			a, err := q.question(cmd, policy, args)
			if err != nil {
				return err
			}
			a.User, a.Properties = user, properties
			o.occasion.Stamp(&a)
			return canI(cmd, o.format, policy, &a)
		},
	}
	as.addFlags(cmd.Flags())
	q.addFlags(cmd)
	cmd.Flags().Func("property", "a property of the check, as `NAME=JSON`, or NAME= for one that is absent; repeatable", func(text string) error {
		name, value, paired := strings.Cut(text, "=")
		if !paired || slices.ContainsFunc(properties, func(p attributes.Property) bool { return p.Name == name }) {
			return errors.New("expected NAME=JSON, with each name once")
		}
		property, err := access.ParseProperty(name, value)
		properties = append(properties, property)
		return err
	})
	cmd.Flags().BoolVar(&list, "list", false, "list all that the user may do in the namespace or, with -A, anywhere")
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, "answer by the exit code alone")
	o.addFlags(cmd)
	o.addTeamFlag(cmd)
	as.addIdentityFlags(cmd.Flags())
	return cmd
}

func canI(cmd *cobra.Command, format string, policy *access.Table, a *attributes.Attributes) error {
	decision, err := policy.Authorizer.Authorize(cmd.Context(), a)
	allowed := decision.Verdict == engines.Allow
	if err != nil && !allowed {
		return fmt.Errorf("no answer: %w", err)
	}
	var only string
	if team := policy.Owner(a.Namespace); allowed && team != "" && impersonate.NamesIdentity(a.Verb) {
		beyond := *a
		beyond.WithoutTeams = true
		if also, _ := policy.Authorizer.Authorize(cmd.Context(), &beyond); also.Verdict != engines.Allow {
			only = access.WithinTeam(team)
		}
	}
	result := struct {
		Allowed bool           `json:"allowed"`
		Denied  bool           `json:"denied,omitempty"`
		Engine  string         `json:"engine,omitempty"`
		Reason  string         `json:"reason,omitempty"`
		Source  engines.Source `json:"source,omitzero"`
		Detail  string         `json:"detail,omitempty"`
		Only    string         `json:"only,omitempty"`
	}{allowed, decision.Verdict == engines.Deny, decision.Engine, decision.Reason, decision.Source, decision.Detail, only}
	return answer(cmd, format, result, allowed, func(r *report) {
		switch {
		case only != "":
			r.linef("yes - only %s", only)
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
