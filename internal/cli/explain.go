package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/explain"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
)

type explainOptions struct {
	offline
	as                  caller
	host, body, id, log string
	headers, scopes     []string
	context             map[string]string
}

func explainCommand() *cobra.Command {
	var o explainOptions
	cmd := &cobra.Command{
		Use:   "explain {METHOD TARGET --as USER | --id DECISION --log FILE}",
		Short: "Say why a request is allowed or refused, and what would allow it",
		Example: "  kube-extauthz explain GET /api/v1/namespaces/prod/pods --as developer --as-group developers --policy policy/\n" +
			"  kube-extauthz explain --id 49910a9ca9ddb816c8c100bc2fd7c487 --log decisions.jsonl --policy policy/",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 && o.id == "" {
				o.id, args = args[0], nil
			}
			if recorded := o.id != ""; recorded != (o.log != "") || recorded && len(args) > 0 || !recorded && len(args) != 2 {
				return errors.New("expected METHOD TARGET --as USER, or --id DECISION --log FILE")
			}
			return nil
		},
		PreRunE: o.requirePolicy,
		RunE: func(cmd *cobra.Command, args []string) error {
			var e *explain.Explanation
			var err error
			if o.id != "" {
				e, err = o.explainRecorded(cmd)
			} else {
				e, err = o.explainRequest(cmd, args[0], args[1])
			}
			if err != nil {
				return err
			}
			if e.Allowed && o.as.name != "" {
				noteKeyless(cmd, o.as.name)
			}
			return answer(cmd, o.format, e, e.Allowed, func(r *report) { r.explanation(e) })
		},
	}
	flags := cmd.Flags()
	o.as.addFlags(flags)
	flags.StringArrayVarP(&o.headers, "header", "H", nil, "a request header, as `'name: value'`; repeatable")
	flags.StringArrayVar(&o.scopes, "as-scope", nil, "an OAuth `SCOPE` of that user's token; repeatable")
	flags.StringVar(&o.host, "host", "", "the request's host")
	flags.StringVar(&o.body, "body", "", "the request's body, if the proxy sends bodies with its checks")
	addContextFlag(flags, &o.context)
	flags.StringVar(&o.id, "id", "", "explain this recorded `DECISION`")
	flags.StringVar(&o.log, "log", "", "the decision log or audit log that has it, a `FILE` or - for standard input")
	o.addFlags(cmd)
	o.addTeamFlag(cmd)
	o.as.addIdentityFlags(flags)
	return cmd
}

func (o *explainOptions) explainRequest(cmd *cobra.Command, method, target string) (*explain.Explanation, error) {
	policy, user, err := o.as.load(cmd, &o.offline)
	if err != nil {
		return nil, err
	}
	user.Scopes = slices.Concat(user.Scopes, o.scopes)
	request := attributes.Request{Method: method, Host: o.host, Target: target, Context: o.context, Body: o.body}
	if request.Headers, err = parseHeaders(o.headers); err != nil {
		return nil, err
	}
	if _, count := request.Headers.Get("authorization"); count > 0 {
		cmd.PrintErrln("warning: the Authorization header does not choose the user here: to ask about a token, give --token")
	}
	return explain.Answer(cmd.Context(), policy, trial.New(policy).Request(cmd.Context(), user, request)), nil
}

func (o *explainOptions) explainRecorded(cmd *cobra.Command) (e *explain.Explanation, err error) {
	policy, err := o.loadForLog(cmd)
	if err != nil {
		return nil, err
	}
	warnOfOtherTeams(cmd, policy)
	err = readLog(cmd, o.log, func(log *decisionlog.Reader) error {
		id := explain.ID(o.id)
		for line := range log.Lines() {
			if line.ID == o.id || line.ID == id {
				e = explain.Checks(cmd.Context(), policy, line)
				return nil
			}
		}
		return cmp.Or(log.Err(), fmt.Errorf("no decision has the id %q", o.id))
	})
	return e, err
}

func outcome(status int) string {
	if status == http.StatusOK {
		return "allowed"
	}
	return fmt.Sprintf("refused: %d %s", status, http.StatusText(status))
}

func (r *report) explanation(e *explain.Explanation) {
	var rows [][]string
	row := func(key, value string) {
		if value != "" {
			rows = append(rows, []string{key, value})
		}
	}
	row("Request", strings.TrimSpace(e.Method+" "+e.Host+e.Path))
	if e.User != "" {
		row("User", fmt.Sprintf("%s, in %s", e.User, strings.Join(e.Groups, ", ")))
	}
	if !e.At.IsZero() {
		from := "an unknown address"
		if e.ClientAddress.IsValid() {
			from = e.ClientAddress.String()
		}
		row("Asked", "at "+e.At.Format(time.RFC3339)+", from "+from)
	}
	row("Route", cmp.Or(strings.TrimPrefix(access.Place(e.RouteSource), "Route "), e.Route))
	row("Team", e.Team)
	if then := e.Recorded; then != nil {
		// An API server's event has no revision.
		row("Recorded", strings.TrimSuffix(fmt.Sprintf("%s, at %s by revision %s", outcome(then.Status), then.Time, then.Revision), " by revision "))
		row("Recorded error", then.Error)
		if then.EndsStream != "" {
			row("Ended", "the open stream that decision "+then.EndsStream+" had admitted")
		}
		if then.Filtered {
			row("", "the module passed it, and filtered its list")
		}
		if !then.Only {
			row("Note", "what follows is by the policy given here, for the user, groups, time and address as recorded")
		}
	}
	row("Answer", outcome(e.Status))
	if then := e.Recorded; then != nil && then.StatusNow != 0 {
		row("Asked now", outcome(then.StatusNow))
	}
	row("Stream ends", e.StreamEnds)
	if e.DryRun && !e.Allowed {
		row("Dry run", "the request passes all the same")
	}
	if e.Filter != "" {
		row("Filtered", "in the module the request passes, and the list has only the items that allow "+e.Filter)
	}
	row("Scopes", strings.Join(e.Scopes, " "))
	if len(e.Checks) == 0 {
		row("Reason", e.Reason)
	}
	row("Hint", e.Hint)
	r.table("", rows)

	for i := range e.Checks {
		lead := "Check"
		if e.Alternatives > 1 && i%e.Alternatives > 0 {
			lead = "Or"
		}
		r.linef("\n%s: %s", lead, e.Checks[i].Question)
		r.check(&e.Checks[i])
	}
	if e.GrantTeam != "" {
		r.linef("\nThe smallest grant that would allow it, for the folder of the team %s:\n", e.GrantTeam)
	} else if e.Grant != "" {
		r.linef("\nThe smallest grant that would allow it:\n")
	}
	r.block("", e.Grant)
}

func (r *report) check(check *explain.CheckExplanation) {
	verdicts := map[string]string{"Allow": "allows", "Deny": "denies", "NoOpinion": "no opinion"}
	var rows [][]string
	for _, engine := range check.Engines {
		why := engine.Reason
		if engine.Source.Object != "" {
			why = access.Place(engine.Source)
			if engine.Verdict == "Deny" {
				why += ": " + engine.Reason
			}
		}
		rows = append(rows, []string{engine.Engine, verdicts[engine.Verdict], strings.TrimSpace(why + " " + engine.Error)})
	}
	r.table("  ", rows)
	if check.Rule != nil {
		r.linef("  The rule is in %s:\n    %s", access.Place(check.Rule.Source), check.Rule.Text)
		if check.Rule.Condition != "" {
			r.linef("  It holds only %s", check.Rule.Condition)
		}
	}
	if denial := check.Denial; denial != nil {
		for _, subject := range denial.Except {
			r.linef("  except for %s", subject)
		}
		r.denialCondition(denial)
	}
	if len(check.NearMisses) > 0 {
		r.linef("  Nearest misses:")
	} else if last := len(check.Engines) - 1; last >= 0 && check.Engines[last].Verdict == "NoOpinion" {
		r.linef(`  Nothing grants this, so it is refused. "can-i --list" shows what the user has.`)
	}
	for _, miss := range check.NearMisses {
		r.linef("    %s: %s", access.Place(miss.Source), miss.Message)
		if miss.Binding != miss.Source {
			r.linef("      bound by %s", access.Place(miss.Binding))
		}
	}
}
