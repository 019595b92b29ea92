package decide

import (
	"context"
	"net/http"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
)

// ReviewReader reads the object of a call to the review API. It is called once, when the caller may ask.
// Its status is that of its error.
type ReviewReader func(kind schema.GroupVersionKind, namespace string) (asked runtime.Object, status int, err error)

// reviewCall keeps the object, so that a Candidate can answer it too.
type reviewCall struct {
	read  ReviewReader
	asked runtime.Object
}

// Review answers a call to the review API with an object, which is nil if the call is refused. Any caller
// may review itself. Asking about others takes a caller whom the policy lets create that kind of review.
func (d *Decider) Review(ctx context.Context, q *Question, read ReviewReader) (answer *Answer, object runtime.Object) {
	answer = d.run(q, func(e *evaluation) {
		e.Review = DiscoveryReview
		object = e.review(d.budgeted(ctx), &reviewCall{read: read})
	})
	return answer, object
}

// DiscoveryReview is the Review of a call that is to no kind of review.
const DiscoveryReview = "Discovery"

// refuseCall is for a malformed call that has a status of its own.
func (e *evaluation) refuseCall(status int, reason string) {
	if e.refuse(cause.Malformed, reason); status == http.StatusServiceUnavailable {
		e.Cause = cause.Unavailable
	}
	e.Status = status
}

// review returns the object to answer with, or nil after refusing the request.
func (e *evaluation) review(ctx context.Context, call *reviewCall) runtime.Object {
	second := e.forCandidate()
	if !e.holdsRequest() || !e.identify(ctx, false) || !e.impersonateForReview(ctx) {
		return nil
	}
	answer := e.serveReview(ctx, call)
	listed := ""
	if rules, ok := answer.(*authorizationv1.SelfSubjectRulesReview); ok {
		listed = rules.Spec.Namespace
	}
	if answer == nil || second == nil || !e.concernsCandidate(listed) {
		return answer
	}
	return e.joinReviews(answer, second, second.review(ctx, call))
}

func (e *evaluation) serveReview(ctx context.Context, c *reviewCall) runtime.Object {
	e.Reviewer = e.User.Name
	call, err := attributes.Parse(e.Request.Method, e.Request.Target)
	if err != nil {
		e.refuse(cause.Malformed, err.Error())
		return nil
	}
	if call.Verb == "get" && !call.ResourceRequest {
		if document := e.decider.discovery().Document(call.Path); document != nil {
			e.Status = http.StatusOK
			return document
		}
	}
	kind, ok := review.KindAt(&call)
	if ok {
		e.Review = kind.Kind
	}
	switch {
	case !ok:
		e.refuseCall(http.StatusNotFound, "the server could not find the requested resource")
		return nil
	case call.Verb != "create":
		e.refuseCall(http.StatusMethodNotAllowed, "a review can only be created, with POST")
		return nil
	case !strings.HasPrefix(kind.Kind, "Self") && !e.authorize(ctx, []attributes.Attributes{call}, 1):
		return nil
	}

	e.Attributes, e.Decision = nil, engines.Decision{}
	if c.asked == nil {
		asked, status, err := c.read(kind, call.Namespace)
		if err != nil {
			e.refuseCall(status, err.Error())
			return nil
		}
		c.asked = asked
	}
	answer := c.asked.DeepCopyObject()
	e.fillReview(ctx, answer)
	return answer
}

func (e *evaluation) fillReview(ctx context.Context, object runtime.Object) {
	switch o := object.(type) {
	case *authorizationv1.SubjectAccessReview:
		o.Status = e.reviewAccess(ctx, &o.Spec)
	case *authorizationv1.LocalSubjectAccessReview:
		o.Status = e.reviewAccess(ctx, &o.Spec)
	case *authorizationv1.SelfSubjectAccessReview:
		spec := sar.Spec(&attributes.Attributes{User: e.User})
		spec.ResourceAttributes, spec.NonResourceAttributes = o.Spec.ResourceAttributes, o.Spec.NonResourceAttributes
		o.Status = e.reviewAccess(ctx, &spec)
	case *authorizationv1.SelfSubjectRulesReview:
		rules, err := engines.Rules{Incomplete: true}, error(nil)
		if resolver, ok := e.decider.Authorizer.(engines.RuleResolver); ok {
			rules, err = resolver.RulesFor(ctx, e.User, o.Spec.Namespace)
		}
		o.Status, e.Status = sar.RulesStatus(rules, err), http.StatusOK
	case *authenticationv1.SelfSubjectReview:
		info := authenticationv1.UserInfo{Username: e.User.Name, UID: e.User.UID, Groups: e.User.Groups, Extra: map[string]authenticationv1.ExtraValue{}}
		for key, values := range e.User.Extra {
			info.Extra[key] = values
		}
		o.Status.UserInfo, e.Status = info, http.StatusOK
	}
}

func (e *evaluation) reviewAccess(ctx context.Context, spec *authorizationv1.SubjectAccessReviewSpec) authorizationv1.SubjectAccessReviewStatus {
	question, notes := sar.Attributes(spec)
	// Whoever asks, such as a kube-apiserver, would not keep the caller to the team's namespaces afterwards.
	e.User, question.Review, question.WithoutTeams = question.User, true, impersonate.NamesIdentity(question.Verb)
	if e.authorize(ctx, []attributes.Attributes{question}, 1) {
		e.Status = http.StatusOK
	}
	if e.Err != nil {
		notes = append([]string{e.Err.Error()}, notes...)
	}
	return authorizationv1.SubjectAccessReviewStatus{
		Allowed:         e.Allowed(),
		Denied:          e.Decision.Verdict == engines.Deny,
		Reason:          e.Decision.Reason,
		EvaluationError: strings.Join(notes, "; "),
	}
}
