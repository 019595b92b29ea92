package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/suggest"
)

func suggestCommand() *cobra.Command {
	var (
		o           offline
		suggestion  suggest.Suggestion
		missingOnly bool
	)
	cmd := &cobra.Command{
		Use:   "suggest LOG",
		Short: "Write least-privilege roles and bindings for recorded traffic",
		Long: "Write roles and bindings that grant each user what a log shows it asking for, and nothing else.\n" +
			"For a namespace that no RoleBinding can be in, it writes a Grant.\n" +
			"LOG is a decision log or a Kubernetes audit log, or - for standard input.\n" +
			"Read the result before you use it: it grants what anyone signed in has tried.",
		Example: "  kube-extauthz suggest decisions.jsonl > suggested.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.requirePolicy(cmd, nil); err != nil && missingOnly {
				return err
			}
			policy, err := o.loadForLog(cmd)
			if err != nil {
				return err
			}
			var counts suggest.Report
			if err := readLog(cmd, args[0], func(log *decisionlog.Reader) (err error) {
				counts, err = suggestion.AddLog(cmd.Context(), log, policy, missingOnly)
				return err
			}); err != nil {
				return err
			}
			cmd.PrintErrf("Used %s.\n", plural(counts.Used, "decision"))
			for _, reason := range slices.Sorted(maps.Keys(counts.Skipped)) {
				cmd.PrintErrf("Left out %d that %s.\n", counts.Skipped[reason], reason)
			}
			printUnrouted(cmd, &counts)
			if counts.Used == 0 && suggestion.Empty() {
				return fmt.Errorf("%s: it holds no request that a role can be suggested for", args[0])
			}
			if o.format == formatJSON {
				return suggestion.WriteJSON(cmd.OutOrStdout())
			}
			return suggestion.Write(cmd.OutOrStdout())
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&suggestion.AnyName, "any-name", false, "grant on every object of a resource, not just on the names seen")
	cmd.Flags().StringVar(&suggestion.Group, "group", "", "grant to this `GROUP`, in place of each user, what all of them asked for")
	cmd.Flags().BoolVar(&missingOnly, "missing-only", false, "leave out what --policy allows already")
	flagvalue.Choice(cmd.Flags(), &o.format, "output", "o", "the output format", "yaml", formatJSON)
	o.addPolicyFlags(cmd.Flags())
	o.addTeamFlag(cmd)
	return cmd
}

func printUnrouted(cmd *cobra.Command, counts *suggest.Report) {
	if len(counts.Unrouted) == 0 {
		return
	}
	var rows [][]string
	for _, request := range slices.Sorted(maps.Keys(counts.Unrouted)) {
		rows = append(rows, []string{request, plural(counts.Unrouted[request], "time")})
	}
	if counts.Unlisted > 0 {
		rows = append(rows, []string{"others", plural(counts.Unlisted, "time")})
	}
	var text report
	text.linef("warning: these requests matched no route, so no grant allows them. Add routes, or enforcing will break them:")
	text.table("  ", rows)
	cmd.PrintErr(text.String())
}
