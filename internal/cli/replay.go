package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/replay"
)

func replayCommand() *cobra.Command {
	var o offline
	cmd := &cobra.Command{
		Use:   "replay LOG",
		Short: "List the recorded decisions that this policy would change",
		Long: "List the recorded decisions that this policy would change. LOG is a decision log or a Kubernetes audit log, or - for standard input.\n" +
			"With --routes each request is routed afresh; without, its recorded checks are asked again.\n" +
			"Each is decided at its recorded time and from its recorded address, unless --at or --client-address says otherwise.",
		Example: "  kube-extauthz replay decisions.jsonl --policy candidate/",
		Args:    cobra.ExactArgs(1),
		PreRunE: o.requirePolicy,
		RunE: func(cmd *cobra.Command, args []string) error {
			policy, err := o.loadForLog(cmd)
			if err != nil {
				return err
			}
			var result *replay.Report
			if err := readLog(cmd, args[0], func(log *decisionlog.Reader) (err error) {
				result, err = replay.Log(cmd.Context(), policy, log)
				return err
			}); err != nil {
				return err
			}
			return answer(cmd, o.format, result, len(result.Changes) == 0, func(r *report) { r.replay(result) })
		},
	}
	o.addFlags(cmd)
	return cmd
}

func (r *report) replay(result *replay.Report) {
	rows := [][]string{{"NOW", "COUNT", "USER", "QUESTION", "FIRST DECISION"}}
	for _, change := range result.Changes {
		now := "refused"
		if change.NowAllowed {
			now = "allowed"
		}
		rows = append(rows, []string{now, strconv.Itoa(change.Count), change.User, change.Question, change.FirstID})
	}
	if len(rows) > 1 {
		r.table("", append(rows, nil))
	}
	if result.Unlisted > 0 {
		r.linef("%d more changed decisions are not listed.", result.Unlisted)
	}
	r.linef("Replayed %s: %d now allowed, %d now refused.", plural(result.Replayed, "decision"), result.NowAllowed, result.NowRefused)
	if result.Skipped > 0 {
		r.linef("Skipped %d that policy did not make, or of which the log holds too little.", result.Skipped)
	}
}
