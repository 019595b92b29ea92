package extauthz

import (
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
)

// What the log says about a request that is refused while a file is broken.
const (
	additionsWait      = "a reload has failed, so what the files have added since then waits"
	refusedByCandidate = "refused by the newer files of a reload that failed on another file"
)

// asCandidate returns nil without one.
func (s Snapshot) asCandidate() *Snapshot {
	c := s.Candidate
	if c == nil {
		return nil
	}
	if c.Authenticator != nil {
		s.Authenticator = c.Authenticator
	}
	if c.Authorizer != nil {
		s.Authorizer = c.Authorizer
	}
	if c.Router != nil {
		s.Router = c.Router
	}
	s.Candidate, s.second = nil, nil
	return &s
}

// forCandidate returns a copy of an undecided result for the snapshot's Candidate to decide, or nil.
func (r *Result) forCandidate() *Result {
	if r.snapshot.second == nil {
		return nil
	}
	second := *r
	second.snapshot = r.snapshot.second
	return &second
}

// join cuts a result that passes down to what the candidate's result lets pass too.
func (r *Result) join(second *Result) {
	first := *r
	if !second.Passes() || r.Allowed() && !second.Allowed() {
		r.takeRefusal(second)
	}
	switch {
	case !second.Passes() || !r.isSameCaller(&first, second):
		return
	case !slices.Equal(sortedHeaders(first.Plan.SetHeaders), sortedHeaders(second.Plan.SetHeaders)):
		r.refuse(http.StatusForbidden, "the headers that this route sets have changed, and the change has yet to load")
		r.explain(additionsWait)
		return
	}
	r.User.Groups = commonGroups(first.User.Groups, second.User.Groups)
	r.asAsked(r.Plan.Checks)
	r.Plan.RemoveHeaders = slices.Concat(first.Plan.RemoveHeaders, second.Plan.RemoveHeaders)
	r.keepsCredential = first.keepsCredential && second.keepsCredential
	r.otherCredential = first.otherCredential && second.otherCredential
	r.StreamEnds = engines.Earlier(first.StreamEnds, second.StreamEnds)
}

// joinReviews is join for a call to the review API, which has an answer unless the call is refused.
func (r *Result) joinReviews(answer runtime.Object, second *Result, secondAnswer runtime.Object) runtime.Object {
	first := *r
	if secondAnswer == nil || r.Allowed() && !second.Allowed() {
		r.takeRefusal(second)
		answer = secondAnswer
	}
	if answer == nil || !r.isSameCaller(&first, second) {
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

func (r *Result) takeRefusal(second *Result) {
	*r = *second
	r.explain(refusedByCandidate)
}

// isSameCaller refuses the request unless both results are for one user.
func (r *Result) isSameCaller(a, b *Result) bool {
	sameUser := func(a, b *attributes.User) bool { return a.Name == b.Name && a.UID == b.UID }
	if sameUser(&a.User, &b.User) && a.Reviewer == b.Reviewer && (a.Impersonator == nil || sameUser(a.Impersonator, b.Impersonator)) {
		return true
	}
	r.refuse(http.StatusUnauthorized, "the credential now stands for another user")
	r.explain(additionsWait)
	return false
}

func commonGroups(some, others []string) []string {
	if slices.Equal(some, others) {
		return some
	}
	present := sets.New(others...)
	return slices.DeleteFunc(slices.Clone(some), func(group string) bool { return !present.Has(group) })
}

func sortedHeaders(headers attributes.Headers) attributes.Headers {
	return slices.SortedStableFunc(slices.Values(headers), func(a, b attributes.Header) int { return strings.Compare(a.Name, b.Name) })
}
