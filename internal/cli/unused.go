package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/unused"
)

func unusedCommand() *cobra.Command {
	var o offline
	var withDefaults bool
	cmd := &cobra.Command{
		Use:   "unused LOG",
		Short: "List the bindings, Grants and rules that no recorded request needed",
		Long: "List the bindings, subjects, Grants, ABAC lines and rules that no recorded request needed.\n" +
			"LOG is a decision log or a Kubernetes audit log, or - for standard input.\n" +
			"All that it lists as unused can be removed together, and every recorded request keeps its answer.",
		Example: "  kube-extauthz unused decisions.jsonl --policy policy/\n" +
			"  cat audit*.log | kube-extauthz unused - --policy-kubeconfig ~/.kube/config --authorization-mode Node,RBAC",
		Args:    cobra.ExactArgs(1),
		PreRunE: o.requirePolicy,
		RunE: func(cmd *cobra.Command, args []string) error {
			policy, err := o.loadForLog(cmd)
			if err != nil {
				return err
			}
			var result *unused.Report
			if err := readLog(cmd, args[0], func(log *decisionlog.Reader) (err error) {
				result, err = unused.Find(cmd.Context(), policy, log, withDefaults)
				return err
			}); err != nil {
				return err
			}
			return answer(cmd, o.format, result, result.Empty(), func(r *report) { r.unused(result) })
		},
	}
	cmd.Flags().BoolVar(&withDefaults, "include-defaults", false, "also list Kubernetes' own bindings, such as system:discovery")
	o.addFlags(cmd)
	return cmd
}

func (r *report) unused(result *unused.Report) {
	r.coverage(result)
	r.unusedAccess("Unused:", result.Unused)
	r.unusedAccess("Unused by these subjects, though others need it:", result.UnusedSubjects)
	if len(result.UnusedRules) > 0 {
		r.linef("\nUnused rules:")
	}
	for _, role := range result.UnusedRules {
		if role.All {
			r.linef("  %s: all of its rules", access.Place(role.Source))
			continue
		}
		r.linef("  %s", access.Place(role.Source))
		for _, rule := range role.Rules {
			where := fmt.Sprintf("rules[%d]", rule.Index)
			if rule.Line > 0 {
				where = fmt.Sprintf("line %d", rule.Line)
			}
			r.linef("    %s: %s", where, rule.Text)
		}
	}
	if result.Empty() {
		r.linef("\nNothing is unused.")
	}
	r.unusedAccess("Used only for what something else allows too. Remove one at a time, and run this again:", result.Overlapping)
	r.unusedAccess("Not seen in use, but kept, since the log does not show all that a request needs:", result.Assumed)
}

// coverage comes first, since the lists mean little without it.
func (r *report) coverage(result *unused.Report) {
	if result.From.IsZero() {
		r.linef("The log has %s, and no times.", plural(result.Requests, "request"))
	} else {
		r.linef("The log has %s, from %s to %s (%s).", plural(result.Requests, "request"),
			result.From.Format(time.RFC3339), result.To.Format(time.RFC3339), roughly(result.To.Sub(result.From)))
	}
	for _, reason := range slices.Sorted(maps.Keys(result.Skipped)) {
		r.linef("Could not use %d more that %s.", result.Skipped[reason], reason)
	}
	if result.UnreadableLines > 0 {
		r.linef("Could not read %s.", plural(result.UnreadableLines, "line"))
	}
	if result.UnreadReviews > 0 {
		r.linef("Could not see what %s asked, so access that only a kubelet or another server checks may look unused. Log them at the level Request.",
			plural(result.UnreadReviews, "SubjectAccessReview"))
	}
	if result.NowRefused > 0 {
		r.linef(`This policy refuses %s that the log allowed: "replay" lists them.`, plural(result.NowRefused, "request"))
	}
	if result.Defaults > 0 {
		r.linef("Left out %d of Kubernetes' own bindings: --include-defaults takes them too.", result.Defaults)
	}
}

// roughly rounds down, so that it never overstates a period.
func roughly(period time.Duration) string {
	switch {
	case period >= 48*time.Hour:
		return plural(int(period.Hours()/24), "day")
	case period >= 2*time.Hour:
		return plural(int(period.Hours()), "hour")
	case period >= 2*time.Minute:
		return plural(int(period.Minutes()), "minute")
	}
	return plural(int(period.Seconds()), "second")
}

func (r *report) unusedAccess(title string, list []unused.Access) {
	if len(list) > 0 {
		r.linef("\n%s", title)
	}
	for _, one := range list {
		subjects := make([]string, len(one.Subjects))
		for i, subject := range one.Subjects {
			subjects[i] = subject.String()
		}
		if len(subjects) == 0 {
			subjects = []string{"nobody"}
		}
		r.linef("  %s\n    gives %s to %s", access.Place(one.Source), one.Grants, strings.Join(subjects, ", "))
		if one.Beside.Object != "" {
			r.linef("    overlaps %s", access.Place(one.Beside))
		}
	}
}
