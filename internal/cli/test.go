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
		Use:     "test PATH...",
		Short:   "Check a policy against tables of expected answers",
		Example: "  kube-extauthz test tests/ --policy policy/ --routes routes.yaml",
		Args:    cobra.MinimumNArgs(1),
		PreRunE: o.requirePolicy,
		RunE: func(cmd *cobra.Command, args []string) error {
			expectations, problems := policytest.Load(args, o.pipes(cmd))
			policy, err := o.load(cmd)
			if len(problems) > 0 {
				err = errors.Join(err, problems)
			}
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
			return answer(cmd, o.format, result, len(result.Failures) == 0, func(r *report) { r.tests(result) })
		},
	}
	o.addFlags(cmd)
	return cmd
}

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
