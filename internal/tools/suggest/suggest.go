// Package suggest writes the least roles and bindings that allow some questions.
package suggest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	grantengine "github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/replay"
)

// Suggestion collects questions, and writes the least RBAC that allows them, or Grants
// where no RoleBinding can be written. The zero value is empty.
type Suggestion struct {
	// AnyName leaves out resourceNames.
	AnyName bool
	// Group, if set, gets what all users asked for, in place of each user.
	Group string

	// Tag ends the objects' names, to tell them from those of another suggestion.
	Tag string

	// A log can hold a million distinct questions, so they are kept as positions in words.
	words     []string
	positions map[string]uint32
	needs     map[need]struct{}
}

// need is one question of one user. For a path, resource is the path and isPath is set.
type need struct {
	user, namespace, group, resource, verb, name uint32
	isPath                                       bool
}

func (s *Suggestion) intern(word string) uint32 {
	position, known := s.positions[word]
	if !known {
		position = uint32(len(s.words))
		s.positions[word], s.words = position, append(s.words, word)
	}
	return position
}

// Add takes a question. It returns false if nothing can grant just that: a "*" from
// the client would become a wildcard, and only a wildcard matches a method without a verb.
func (s *Suggestion) Add(a *attributes.Attributes) bool {
	if s.needs == nil {
		s.words, s.positions, s.needs = []string{""}, map[string]uint32{"": 0}, map[need]struct{}{}
	}
	resource, name := a.Path, a.Name
	if a.ResourceRequest {
		resource = access.ResourceName("", a.Resource, a.Subresource)
	}
	if a.Verb == "" || a.Verb == "*" || a.APIGroup == "*" || a.Resource == "*" || strings.Contains(a.Resource, "/") || strings.HasSuffix(a.Path, "*") ||
		resource == "" || strings.Contains(a.Namespace, "*") {
		return false
	}
	if s.AnyName && !impersonate.NamesIdentity(a.Verb) {
		name = ""
	}
	// A manifest can hold only UTF-8.
	for _, word := range []string{cmp.Or(s.Group, a.User.Name), a.Namespace, a.APIGroup, resource, a.Verb, name} {
		if !utf8.ValidString(word) {
			return false
		}
	}
	s.needs[need{
		s.intern(cmp.Or(s.Group, a.User.Name)), s.intern(a.Namespace), s.intern(a.APIGroup), s.intern(resource), s.intern(a.Verb), s.intern(name), !a.ResourceRequest,
	}] = struct{}{}
	return true
}

// Report counts the decisions that a suggestion draws on, and by reason those that it does not.
type Report struct {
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
// refuse and, with missingOnly, those that it allows already.
func (s *Suggestion) AddLog(ctx context.Context, log *decisionlog.Reader, t *access.Table, missingOnly bool) (Report, error) {
	report := Report{Skipped: map[string]int{}, Unrouted: map[string]int{}}
	for line := range log.Lines() {
		if line.Cause == cause.NoRoute && line.Route == "" {
			report.addUnrouted(line)
		} else if reason := s.addLine(ctx, line, t, missingOnly); reason != "" {
			report.Skipped[reason]++
		} else {
			report.Used++
		}
	}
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
	case line.Engine == grantengine.Name || strings.HasPrefix(line.Detail, grantengine.Name+" "):
		return upToAGrant
	case line.Review != "":
		return "were reviews, which anyone may be named in"
	case replay.WhyUnusable(line) != "":
		return replay.WhyUnusable(line)
	case len(questions) == 0:
		return "needed no grant"
	}

	// Of several alternatives, take the one that was logged as deciding, else the first.
	var wanted []attributes.Attributes
	deciding := line.Attributes(line.User())
	for group := range slices.Chunk(questions, max(line.Alternatives, 1)) {
		chosen := 0
		if len(group) > 1 {
			chosen = max(0, slices.IndexFunc(group, func(a attributes.Attributes) bool { return access.Describe(&a) == access.Describe(&deciding) }))
		}
		wanted = append(wanted, group[chosen])
	}
	// Leave to impersonate is the real caller's, and must not go to a whole group.
	if line.Impersonator != nil && line.Impersonator.Name != attributes.Anonymous && s.Group == "" {
		wanted = append(wanted, decisionlog.Questions(line.ImpersonationChecks, line.Impersonator.User())...)
	}

	verdicts, occasion := make([]engines.Verdict, len(wanted)), t.Occasion.OrThatOf(line)
	for i := range wanted {
		occasion.Stamp(&wanted[i])
		decision, _ := t.Authorizer.Authorize(ctx, &wanted[i])
		if verdicts[i] = decision.Verdict; decision.Verdict == engines.Deny {
			return deniedBy(decision.Engine)
		} else if (decision.Verdict != engines.Allow || decision.Engine == grantengine.Name) && t.HasTermsFor(&wanted[i]) {
			return upToAGrant
		}
	}
	for i := range wanted {
		if (!missingOnly || verdicts[i] != engines.Allow) && !s.Add(&wanted[i]) {
			if skipped = `had a "*" or another value that no rule can grant literally`; wanted[i].Verb == "" {
				skipped = "had a method without a verb, such as OPTIONS"
			}
		}
	}
	return skipped
}

// upToAGrant keeps access for an hour, or from one network, from being suggested for good.
const upToAGrant = "were up to a Grant, whose terms a role would lose"

func deniedBy(engine string) string {
	if engine == deny.Name || engine == authzconfig.TypeWebhook {
		return "were denied by a deny rule or a webhook"
	}
	return "were denied by " + access.DescribeEngine(engine)
}
