package cli

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/policytest"
)

func testCommand() *cobra.Command {
	var o offline
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Check a policy against tables of expected answers",
		Long: "Check a policy against tables of expected answers.\n\n" +
			"With --team, the tests in that team's folder run too. With --teams and no PATH, those in every team's folder do.",
		Example: "  kube-extauthz test tests/ --policy policy/ --routes routes.yaml\n" +
			"  kube-extauthz test --policy platform/ --team payments=authz/",
		PreRunE: o.requirePolicy,
		RunE: func(cmd *cobra.Command, args []string) error {
			policy, expectations, err := loadWithTests(cmd, &o, args)
			if err != nil {
				return err
			}
			var ran atomic.Int64
			done := showProgress(cmd, func() string { return fmt.Sprintf("testing: %d of %d", ran.Load(), len(expectations)) })
			result := policytest.Run(cmd.Context(), policy, expectations, &ran)
			done()
			for _, warning := range result.Warnings {
				cmd.PrintErrln(quote.Printable(warning.String()))
			}
			noteKeyless(cmd, policytest.AllowedUsers(expectations)...)
			return answer(cmd, o.format, result, len(result.Failures) == 0, func(r *report) { r.tests(result) })
		},
	}
	o.addFlags(cmd)
	o.addTeamFlag(cmd)
	return cmd
}

// loadWithTests reads a team's tests only once its folder has loaded, and so is known to have no link that leaves it.
func loadWithTests(cmd *cobra.Command, o *offline, paths []string) (*access.Table, []policytest.Expectation, error) {
	if len(paths) == 0 && !o.options.Teams.Enabled() {
		return nil, nil, errNoTests
	}
	var folders []string
	policy, err := o.loadForLog(cmd)
	switch {
	case err != nil:
	case o.foundNothing(policy):
		err = errNoPolicy
	case policy.OnlyTeam != "" || len(paths) == 0:
		folders, err = foldersIn(policy), o.requireTeamsPolicy(policy)
	}
	expectations, problems := policytest.Load(paths, folders, o.pipes(cmd))
	if len(problems) > 0 {
		err = errors.Join(err, problems)
	}
	if err == nil && len(expectations) == 0 {
		err = errNoTests
	}
	return policy, expectations, err
}

var errNoTests = errors.New("no tests to run: give a PATH, or keep them in a team's folder")

func (r *report) tests(result *policytest.Report) {
	for _, failure := range result.Failures {
		r.linef("FAIL %s: %s: expected %s", failure.At.String(), failure.Name, failure.Expected)
		var why report
		why.explanation(failure.Explanation)
		r.block("    ", why.String()+"\n")
	}
	if len(result.Untouched) > 0 {
		r.linef("No test touched:")
	}
	for _, source := range result.Untouched {
		r.linef("  %s", access.Place(source))
	}
	r.linef("%d passed, %d failed", result.Passed, len(result.Failures))
}
