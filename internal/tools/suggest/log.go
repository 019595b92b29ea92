package suggest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/replay"
)

// Report counts the decisions that a suggestion draws on, and by reason those that it does not.
type Report struct {
	// Used counts those that were used in whole.
	Used    int
	Skipped map[string]int
	// Unrouted counts the requests that matched no route, by method, host and path.
	// Unlisted counts those beyond what it can hold.
	Unrouted map[string]int
	Unlisted int
}

// maxUnrouted bounds the different requests that a report lists: a scanner tries a great many.
const maxUnrouted = 1000

func (r *Report) addUnrouted(line *decisionlog.Line) {
	request := line.Method + " " + line.Host + line.Path
	for _, name := range slices.Sorted(maps.Keys(line.Values)) {
		if name != routes.Absent {
			request += strings.TrimSuffix(" with "+name+"="+strings.Join(line.Values[name], ","), "=")
		}
	}
	if len(r.Unrouted) < maxUnrouted || r.Unrouted[request] > 0 {
		r.Unrouted[request]++
	} else {
		r.Unlisted++
	}
}

// AddLog takes the questions of a log. It leaves out those that the table's deny rules
// refuse and, with missingOnly, those that it allows already. With one team's folder, it takes only what would load there.
func (s *Suggestion) AddLog(ctx context.Context, log *decisionlog.Reader, t *access.Table, missingOnly bool) (Report, error) {
	report := Report{Skipped: map[string]int{}, Unrouted: map[string]int{}}
	for line := range log.Lines() {
		switch {
		case line.Cause != cause.NoRoute || line.Review != "":
			report.Skipped[s.addLine(ctx, line, t, missingOnly)]++
		case t.Routes.MissingMark(line.Host, line.Values) != "":
			report.Skipped["were for a team's host, without the proxy's mark for that team"]++
		case line.Route == "":
			report.addUnrouted(line)
		default:
			report.Skipped["were refused by their route, whatever is granted"]++
		}
	}
	report.Used = report.Skipped[""]
	// Where the log shows Grants at work and the policy has none, nothing tells which questions are theirs.
	if report.Skipped[upToAGrant]+report.Skipped[perhapsUpToAGrant] > 0 && len(t.Grants) == 0 {
		maps.DeleteFunc(s.needs, func(_ need, sure bool) bool { return !sure })
		report.Skipped[perhapsUpToAGrant] += report.Skipped[notAllAsked]
	} else {
		report.Used += report.Skipped[notAllAsked]
	}
	maps.DeleteFunc(report.Skipped, func(reason string, count int) bool { return reason == "" || reason == notAllAsked || count == 0 })
	return report, log.Err()
}

// addLine returns why the line was not used, or not in full.
func (s *Suggestion) addLine(ctx context.Context, line *decisionlog.Line, t *access.Table, missingOnly bool) (skipped string) {
	questions := line.Questions()
	switch {
	case line.Name == "":
		return replay.WhyUnusable(line)
	case line.Name == attributes.Anonymous || slices.Contains(line.Groups, attributes.AllUnauthenticated):
		return "were anonymous"
	case line.Undecided() || line.Truncated:
		return replay.WhyUnusable(line)
	case !line.Allowed && line.Engine != "":
		return deniedBy(line.Engine)
	case line.Filtered || line.Cause == cause.UnreadableAnswer:
		return "got a filtered list, which needs no more"
	case line.WasUpToGrant():
		return upToAGrant
	case line.Review != "":
		return "were reviews, which anyone may be named in"
	case replay.WhyUnusable(line) != "":
		return replay.WhyUnusable(line)
	case len(questions) == 0:
		return "needed no grant"
	}
	return s.addWanted(ctx, line, wantedBy(t, line, questions, s.Group == ""), t, missingOnly)
}

// wanted is a question that a request needs a yes to.
type wanted struct {
	attributes.Attributes
	// A line names the engine of only one check. An older server's does not say whether
	// a Grant had a part in the others: those that something allowed, and those after a refused one.
	allowedUnseen, neverAsked bool
}

func wantedBy(t *access.Table, line *decisionlog.Line, questions []attributes.Attributes, withImpersonation bool) (all []wanted) {
	older := line.UpToGrant == nil && line.Cluster == nil
	deciding, pastDeciding := line.Attributes(line.User()), false
	for group := range slices.Chunk(questions, max(line.Alternatives, 1)) {
		// Of several alternatives, take the one that was logged as deciding, else the first.
		i := 0
		if len(questions) > 1 {
			i = slices.IndexFunc(group, func(a attributes.Attributes) bool { return access.Describe(&a) == access.Describe(&deciding) })
		}
		asked := line.Allowed || !pastDeciding
		all = append(all, wanted{group[max(i, 0)], older && i < 0 && asked, older && i < 0 && !asked})
		pastDeciding = pastDeciding || i >= 0
	}
	// Leave to impersonate is the real caller's, and must not go to a whole group.
	if line.Impersonator != nil && line.Impersonator.Name != attributes.Anonymous && withImpersonation {
		checks := decisionlog.Questions(line.ImpersonationChecks, line.Impersonator.User())
		decide.ConfineImpersonation(t.TeamOf, checks, &decide.Plan{Checks: questions, Team: t.Routes.TeamAt(line.Host)})
		for _, a := range checks {
			all = append(all, wanted{Attributes: a, allowedUnseen: older})
		}
	}
	return all
}

func (s *Suggestion) addWanted(ctx context.Context, line *decisionlog.Line, all []wanted, t *access.Table, missingOnly bool) (skipped string) {
	allowed, occasion := make([]bool, len(all)), t.Occasion.OrThatOf(line)
	for i := range all {
		a := &all[i].Attributes
		occasion.Stamp(a)
		decision, _ := t.Authorizer.Authorize(ctx, a)
		allowed[i] = decision.Verdict == engines.Allow
		switch {
		case decision.Verdict == engines.Deny:
			return deniedBy(decision.Engine)
		case decision.Engine == grant.Name || !allowed[i] && t.HasTermsFor(a):
			return upToAGrant
		case all[i].allowedUnseen && !allowed[i]:
			return perhapsUpToAGrant
		}
	}
	for i := range all {
		w := &all[i]
		if t.OnlyTeam != "" && t.Grantor(s.widened(w.Attributes)) != t.OnlyTeam {
			skipped = "needed what the team " + t.OnlyTeam + " may not grant"
			continue
		}
		sure := allowed[i] || !w.neverAsked
		switch added := missingOnly && allowed[i] || s.add(&w.Attributes, sure); {
		case !added && w.Verb == "":
			skipped = "had a method without a verb, such as OPTIONS"
		case !added:
			skipped = `had a "*" or another value that no rule can grant literally`
		case !sure:
			skipped = cmp.Or(skipped, notAllAsked)
		}
	}
	return skipped
}

const (
	// upToAGrant keeps access for an hour, or from one network, from being suggested for good.
	upToAGrant        = "were up to a Grant, whose terms a role would lose"
	perhapsUpToAGrant = "may have been up to a Grant: an older server logged them, so give its --policy"
	// notAllAsked is settled once the whole log is read.
	notAllAsked = "had checks that were never asked"
)

func deniedBy(engine string) string {
	if engine == deny.Name || engine == authzconfig.TypeWebhook {
		return "were denied by a deny rule or a webhook"
	}
	return "were denied by " + access.DescribeEngine(engine)
}
