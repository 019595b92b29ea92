package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/lint"
)

func lintCommand() *cobra.Command {
	var o offline
	var ignored []string
	cmd := &cobra.Command{
		Use:   "lint [PATH...]",
		Short: "Report every error and warning in a policy",
		Long:  "Report every error and warning in a policy. Any of either gives the exit code 1. A PATH is the same as --policy PATH.",
		Example: "  kube-extauthz lint --policy policy/ --routes routes.yaml\n" +
			"  kube-extauthz lint --policy platform/ --team payments=authz/",
		RunE: func(cmd *cobra.Command, args []string) error {
			o.options.Policy.Paths = append(o.options.Policy.Paths, args...)
			if err := o.requirePolicy(cmd, nil); err != nil {
				return err
			}
			// A path that is not there is a mistake in the command, and no finding.
			for _, path := range o.options.Policy.Paths {
				if _, err := os.Stat(path); err != nil && path != files.Stdin {
					return err
				}
			}
			for _, check := range ignored {
				if !slices.Contains(lint.Checks(), check) {
					return fmt.Errorf("--ignore: unknown check %q%s", check, problem.Suggest(check, lint.Checks()))
				}
			}
			o.options.Advise = true
			policy, err := o.loadAsIs(cmd)
			if err != nil {
				return err
			}
			done := showProgress(cmd, func() string { return "checking the policy" })
			problems := append(problem.List{}, lint.Run(policy, ignored)...)
			done()
			errs := len(problems.Errors())
			result := struct {
				Problems problem.List `json:"problems"`
				Errors   int          `json:"errors"`
				Warnings int          `json:"warnings"`
				Objects  int          `json:"objects"`
				Skipped  int          `json:"skipped"`
				Revision string       `json:"revision,omitempty"`
			}{Problems: problems, Errors: errs, Warnings: len(problems) - errs, Objects: policy.Loaded, Skipped: policy.Skipped}
			// A server reads the other teams' folders too.
			if errs == 0 && policy.OnlyTeam == "" {
				result.Revision = policy.Revision
				defer cmd.PrintErrf("revision %s, which serve reports with the same files and flags\n", result.Revision)
			}
			// Standard output has only findings, for editors and grep.
			defer cmd.PrintErrf("%s and %s in %s; skipped %d of other kinds\n",
				plural(result.Errors, "error"), plural(result.Warnings, "warning"), plural(result.Objects, "object"), result.Skipped)
			err = answer(cmd, o.format, result, len(problems) == 0, func(r *report) {
				for _, p := range problems {
					r.linef("%s", strings.ReplaceAll(p.String(), "\n", " "))
				}
			})
			if errs == 0 && o.foundNothing(policy) {
				return errNoPolicy
			}
			if errs == 0 {
				return cmp.Or(o.requireTeamsPolicy(policy), err)
			}
			return err
		},
	}
	flagvalue.List(cmd.Flags(), &ignored, "ignore", "advice to leave out: "+strings.Join(lint.Checks(), ", "))
	o.addFlags(cmd)
	o.addTeamFlag(cmd)
	// So that the files which these name are checked too, and the revision is the server's.
	settings.AddIdentity(cmd.Flags(), &o.options.Identity)
	settings.AddAnswers(cmd.Flags(), &o.options)
	return cmd
}
