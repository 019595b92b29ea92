package explain

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/replay"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
)

// Recorded is what the server answered at the time, perhaps under another policy.
type Recorded struct {
	ID       string `json:"id"`
	Time     string `json:"time"`
	Status   int    `json:"status"`
	Reason   string `json:"reason,omitempty"`
	Revision string `json:"revision"`
	Error    string `json:"error,omitempty"`
	DryRun   bool   `json:"dryRun,omitempty"`
	Filtered bool   `json:"filtered,omitempty"`
	// EndsStream is the ID of the decision that admitted a stream, if this one ended it.
	EndsStream string `json:"endsStream,omitempty"`
	// Only tells that the request could not be decided again, so the explanation repeats this answer.
	Only bool `json:"only,omitempty"`
	// Partly tells that the answer may hang on something that the log lacks. The explanation's Hint says what.
	Partly bool `json:"partly,omitempty"`
	// StatusNow is set if the same user would get another answer at the present time, as after a Grant's end.
	StatusNow int `json:"statusNow,omitempty"`
}

var decisionID = regexp.MustCompile(`\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b`)

// ID finds a decision's id in what was pasted, such as "decision id: 4991…" or a whole header.
func ID(pasted string) string {
	return cmp.Or(decisionID.FindString(strings.ToLower(pasted)), strings.TrimSpace(pasted))
}

// Line explains a recorded decision by a server's whole configuration, which may not be the one that made it.
// The user, the groups, the time and the address are the recorded ones: the log keeps no credential to check again.
func Line(ctx context.Context, t *access.Table, line *decisionlog.Line) *Explanation {
	return explainLine(ctx, t, line, decideAgain)
}

// Checks is Line for a policy that may come without the server's route map. As a replay does, it then asks the recorded checks.
func Checks(ctx context.Context, t *access.Table, line *decisionlog.Line) *Explanation {
	if replay.HasRoutesFor(t, line) || line.Route == "" {
		return Line(ctx, t, line)
	}
	e := explainLine(ctx, t, line, askAgain)
	if !e.Recorded.Only && !e.Recorded.Partly {
		e.Recorded.Partly, e.Hint = true, "these are the checks that the route "+line.Route+" made at the time: give --routes to route the request again"
	}
	return e
}

// decider returns nil if the line does not tell the answer.
type decider func(context.Context, *access.Table, *decisionlog.Line) *decide.Answer

func askAgain(ctx context.Context, t *access.Table, line *decisionlog.Line) *decide.Answer {
	return replay.Line(ctx, trial.New(t), line)
}

func explainLine(ctx context.Context, t *access.Table, line *decisionlog.Line, again decider) *Explanation {
	then := &Recorded{
		ID: line.ID, Time: line.Time, Status: line.Status, Reason: line.Reason, Revision: line.Revision,
		Error: strings.TrimSpace(line.Error + "\n" + line.Detail), DryRun: line.DryRun, Filtered: line.Filtered, EndsStream: line.EndsStream,
	}
	var e *Explanation
	if result := again(ctx, t, line); result != nil {
		e = replayed(ctx, t, line, result, then)
		if t.DependsOnOccasion() && t.Occasion.At.IsZero() && !then.Partly {
			present := t.On(t.Occasion.Or(access.Occasion{At: time.Now()}))
			if now := again(ctx, present, line); now != nil && now.Status != e.Status {
				then.StatusNow = now.Status
			}
		}
	} else {
		then.Only = true
		e = &Explanation{
			User: line.Name, Groups: line.Groups, Route: line.Route, Allowed: line.Allowed, Status: line.Status, Reason: line.Reason, DryRun: line.DryRun,
			Hint: whyNotReplayed(line) + ", so the answer is the recorded one, and was not decided again", Revision: t.Revision, Checks: []CheckExplanation{},
		}
	}
	e.Method, e.Host, e.Path, e.StreamEnds, e.Recorded = line.Method, line.Host, line.Path, line.StreamEnds, then
	if asked := line.Values[decisionlog.AskedRequest]; line.Review == decisionlog.AuthZENEvaluation && len(asked) == 3 {
		e.Method, e.Host, e.Path, e.Route = asked[0], asked[1], asked[2], strings.Join(line.Values[decisionlog.AskedRoute], "")
		e.Hint = strings.TrimSuffix("an application only asked about this request, by AuthZEN; "+e.Hint, "; ")
	}
	return e
}

func replayed(ctx context.Context, t *access.Table, line *decisionlog.Line, result *decide.Answer, then *Recorded) *Explanation {
	e := Answer(ctx, t, result)
	onlyImpersonation := len(line.ImpersonationChecks) > 0 && result.Attributes != nil && strings.HasPrefix(result.Attributes.Verb, impersonate.Verb)
	// A replay puts these as a request's checks, but no dry run applies to them.
	e.DryRun = e.DryRun && !onlyImpersonation && line.Review == ""
	switch {
	case onlyImpersonation && e.Allowed:
		then.Partly, e.Hint = true, "only the impersonation was decided again: the request itself may still be refused"
	case !e.Allowed && mayLackSelector(t, line, &result.Plan):
		then.Partly, e.Hint = true, "the log shows no selector, but the route may have ignored one at the time: with one, the request may be allowed"
	case !t.Routes.Maps(line.Host) && line.Route != "":
		e.Hint = "the route " + line.Route + " took this request, but this server has no route map for it, so the URL is read as Kubernetes reads it"
	}
	return e
}

// decideAgain returns what a server with this policy would answer, or nil if the line does not tell.
func decideAgain(ctx context.Context, t *access.Table, line *decisionlog.Line) *decide.Answer {
	if line.Review != "" || line.Cluster != nil {
		return askAgain(ctx, t, line)
	}
	for _, table := range t.InForce() {
		if table.Revision != line.Revision && hangsOnWhatIsNotLogged(table.Routes, line) {
			return nil
		}
	}
	if !t.Routes.Maps(line.Host) && wasRouted(line) {
		if line = withoutRoutes(line); line == nil {
			return nil
		}
	}
	return askAgain(ctx, t, line)
}

func whyNotReplayed(line *decisionlog.Line) string {
	switch {
	case line.Truncated:
		return "the log cut this line short"
	case line.Cause == cause.UnreadableAnswer:
		return "the log keeps no answer of a backend"
	case line.Name == "" && line.Status == http.StatusUnauthorized:
		return "the log keeps no credential"
	case line.Name == "" || line.Status == http.StatusBadRequest || line.Cause == cause.ImpersonationBarred:
		return "the request was refused before the policy was asked"
	}
	return "the log does not hold what this policy would need"
}
