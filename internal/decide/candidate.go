package decide

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
)

// What the log says about a request that is refused while a file is broken.
const (
	additionsWait       = "a reload has failed, so what the files have added since then waits"
	refusedByCandidate  = "refused by the newer files of a reload that failed on another file"
	teamsAdditionsWait  = "the team's folder has an error, so what its files have added since then waits"
	refusedByTeamsFiles = "refused by the team's newer files, beside another that has an error"
)

func (e *evaluation) explainWait() {
	if e.teamsHeld {
		e.explain(teamsAdditionsWait)
	} else {
		e.explain(additionsWait)
	}
}

// ofCandidate returns nil without one.
func (d Decider) ofCandidate() *Decider {
	c := d.Candidate
	if c == nil {
		return nil
	}
	if c.Authenticator != nil {
		d.Authenticator = c.Authenticator
	}
	if c.Authorizer != nil {
		d.Authorizer = c.Authorizer
	}
	if c.Router != nil {
		d.Router = c.Router
	}
	d.Candidate, d.second = nil, nil
	return &d
}

// forCandidate returns a copy of an undecided evaluation for the snapshot's Candidate to decide, or nil.
func (e *evaluation) forCandidate() *evaluation {
	if e.decider.second == nil {
		return nil
	}
	e.teamsHeld = len(e.decider.Candidate.Teams) > 0
	second := *e
	second.decider = e.decider.second
	return &second
}

// concernsCandidate tells whether the Candidate could answer otherwise. listed is the namespace of a review of rules.
func (e *evaluation) concernsCandidate(listed string) bool {
	broken := e.decider.Candidate.Teams
	if len(broken) == 0 || e.decider.TeamOf == nil || e.Filtered {
		return true
	}
	// A deny rule holds for its namespace in any letter case.
	isTheirs := func(a attributes.Attributes) bool {
		return slices.Contains(broken, e.decider.TeamOf(a.Namespace)) || slices.Contains(broken, e.decider.TeamOf(strings.ToLower(a.Namespace)))
	}
	return slices.Contains(broken, e.Plan.Team) || slices.Contains(broken, e.decider.TeamOf(listed)) || e.Attributes != nil && isTheirs(*e.Attributes) ||
		slices.ContainsFunc(e.Plan.Checks, isTheirs) || slices.ContainsFunc(e.ImpersonationChecks, isTheirs)
}

// join cuts an evaluation that passes down to what the candidate's lets pass too.
func (e *evaluation) join(second *evaluation) {
	first := *e
	if !second.Passes() || e.Allowed() && !second.Allowed() || second.Filtered && !e.Filtered {
		e.takeRefusal(second)
	}
	switch {
	case !second.Passes() || !e.isSameCaller(&first, second):
		return
	case !slices.Equal(sortedHeaders(first.Plan.SetHeaders), sortedHeaders(second.Plan.SetHeaders)):
		e.refuse(cause.ReloadFailed, "the headers that this route sets have changed, and the change has yet to load")
		e.explainWait()
		return
	case first.Plan.Audience != second.Plan.Audience && e.decider.Identities != nil:
		e.refuse(cause.ReloadFailed, "this route's audience has changed, and the change has yet to load")
		e.explainWait()
		return
	}
	e.User.Groups, e.User.Scopes = commonGroups(first.User.Groups, second.User.Groups), commonGroups(first.User.Scopes, second.User.Scopes)
	e.User.Extra = commonExtra(first.User.Extra, second.User.Extra)
	e.credentialEnds = engines.Earlier(first.credentialEnds, second.credentialEnds)
	e.asAsked(e.Plan.Checks)
	e.Plan.RemoveHeaders = slices.Concat(first.Plan.RemoveHeaders, second.Plan.RemoveHeaders)
	e.Plan.Lists = slices.Concat(first.Plan.Lists, second.Plan.Lists)
	e.UpToGrant, e.Stream = first.UpToGrant || second.UpToGrant, first.Stream || second.Stream
	e.keepsCredential = first.keepsCredential && second.keepsCredential
	e.otherCredential = first.otherCredential && second.otherCredential
	e.Until, e.StreamEnds = engines.Earlier(first.Until, second.Until), engines.Earlier(first.StreamEnds, second.StreamEnds)
}

// joinReviews is join for a call to the review API, which has an answer unless the call is refused.
func (e *evaluation) joinReviews(answer runtime.Object, second *evaluation, secondAnswer runtime.Object) runtime.Object {
	first := *e
	if secondAnswer == nil || e.Allowed() && !second.Allowed() {
		e.takeRefusal(second)
		answer = secondAnswer
	}
	if answer == nil || !e.isSameCaller(&first, second) {
		return nil
	}
	switch other := secondAnswer.(type) {
	case *authorizationv1.SelfSubjectRulesReview:
		if own, ok := answer.(*authorizationv1.SelfSubjectRulesReview); ok {
			own.Status.ResourceRules = sar.CommonRules(own.Status.ResourceRules, other.Status.ResourceRules)
			own.Status.NonResourceRules = sar.CommonRules(own.Status.NonResourceRules, other.Status.NonResourceRules)
			own.Status.Incomplete = true
		}
	case *authenticationv1.SelfSubjectReview:
		if own, ok := answer.(*authenticationv1.SelfSubjectReview); ok {
			own.Status.UserInfo.Groups = commonGroups(first.User.Groups, second.User.Groups)
		}
	}
	return answer
}

func (e *evaluation) takeRefusal(second *evaluation) {
	*e = *second
	if e.teamsHeld {
		e.explain(refusedByTeamsFiles)
	} else {
		e.explain(refusedByCandidate)
	}
}

// isSameCaller refuses the request unless both are for one user.
func (e *evaluation) isSameCaller(a, b *evaluation) bool {
	sameUser := func(a, b *attributes.User) bool { return a.Name == b.Name && a.UID == b.UID }
	if sameUser(&a.User, &b.User) && a.Reviewer == b.Reviewer && (a.Impersonator == nil || sameUser(a.Impersonator, b.Impersonator)) {
		return true
	}
	e.refuse(cause.ReloadFailed, "the credential now stands for another user")
	e.Status = http.StatusUnauthorized
	e.explainWait()
	return false
}

func commonGroups(some, others []string) []string {
	if slices.Equal(some, others) {
		return some
	}
	present := sets.New(others...)
	return slices.DeleteFunc(slices.Clone(some), func(group string) bool { return !present.Has(group) })
}

func commonExtra(some, others map[string][]string) map[string][]string {
	if maps.EqualFunc(some, others, slices.Equal) {
		return some
	}
	common := map[string][]string{}
	for key, values := range some {
		if shared := commonGroups(values, others[key]); len(shared) > 0 {
			common[key] = shared
		}
	}
	return common
}

func sortedHeaders(headers attributes.Headers) attributes.Headers {
	return slices.SortedStableFunc(slices.Values(headers), func(a, b attributes.Header) int { return strings.Compare(a.Name, b.Name) })
}
