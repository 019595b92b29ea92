package extauthz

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
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
)

// reviewWeight is how many bytes of memory one of a review can become, as it is decoded and sent back.
const reviewWeight = 8

// ReviewHandler serves Kubernetes' review API at its usual paths, with enough
// discovery for kubectl auth. Any caller may review itself. Asking about
// others takes a caller whom the policy lets create that kind of review.
func (s *Service) ReviewHandler() http.Handler {
	codec, reviews := review.NewCodec(), s.newInFlight()
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var answer runtime.Object
		held := lease{from: reviews}
		defer held.release()
		call := reviewCall{codec: codec}
		result := s.run(request.Context(), func(r *Result) {
			r.Request, r.Review = directRequest(request), "Discovery"
			var err error
			if call.request, err = held.takeHTTP(request, reviewWeight); err != nil {
				r.refuseUnread(http.StatusBadRequest, err)
				return
			}
			answer = r.review(request.Context(), &call)
		})
		if answer == nil {
			result.writeRefusal(w, result.Status)
			return
		}
		w.Header().Set(decisionIDHeader, result.ID)
		if call.asked != nil {
			answer = codec.InVersion(answer, call.kind)
		}
		codec.Write(w, request, answer)
	})
}

// reviewCall is a call to the review API. Its body is read once the caller may ask.
type reviewCall struct {
	codec   *review.Codec
	request *http.Request
	kind    schema.GroupVersionKind
	asked   runtime.Object
}

// review returns the object to answer with, or nil after refusing the request.
func (r *Result) review(ctx context.Context, call *reviewCall) runtime.Object {
	second := r.forCandidate()
	if !r.holdsRequest() || !r.identify(ctx, false) || !r.impersonateForReview(ctx) {
		return nil
	}
	answer := r.serveReview(ctx, call)
	if answer == nil || second == nil {
		return answer
	}
	return r.joinReviews(answer, second, second.review(ctx, call))
}

func (r *Result) serveReview(ctx context.Context, c *reviewCall) runtime.Object {
	r.Reviewer = r.User.Name
	call, err := attributes.Parse(r.Request.Method, r.Request.Target)
	if err != nil {
		r.refuse(http.StatusBadRequest, err.Error())
		return nil
	}
	if call.Verb == "get" && !call.ResourceRequest {
		if document := r.snapshot.discovery().Document(call.Path); document != nil {
			r.Status = http.StatusOK
			return document
		}
	}
	kind, ok := review.KindAt(&call)
	if ok {
		r.Review = kind.Kind
	}
	switch {
	case !ok:
		r.refuse(http.StatusNotFound, "the server could not find the requested resource")
		return nil
	case call.Verb != "create":
		r.refuse(http.StatusMethodNotAllowed, "a review can only be created, with POST")
		return nil
	case !strings.HasPrefix(kind.Kind, "Self") && !r.authorize(ctx, []attributes.Attributes{call}, 1):
		return nil
	}

	r.Attributes, r.Decision = nil, engines.Decision{}
	if c.asked == nil {
		asked, status, err := c.codec.Read(c.request, kind, call.Namespace)
		if err != nil {
			r.refuseUnread(status, err)
			return nil
		}
		c.asked, c.kind = asked, kind
	}
	answer := c.asked.DeepCopyObject()
	r.fillReview(ctx, answer)
	return answer
}

func (r *Result) fillReview(ctx context.Context, object runtime.Object) {
	switch o := object.(type) {
	case *authorizationv1.SubjectAccessReview:
		o.Status = r.reviewAccess(ctx, &o.Spec)
	case *authorizationv1.LocalSubjectAccessReview:
		o.Status = r.reviewAccess(ctx, &o.Spec)
	case *authorizationv1.SelfSubjectAccessReview:
		spec := sar.Spec(&attributes.Attributes{User: r.User})
		spec.ResourceAttributes, spec.NonResourceAttributes = o.Spec.ResourceAttributes, o.Spec.NonResourceAttributes
		o.Status = r.reviewAccess(ctx, &spec)
	case *authorizationv1.SelfSubjectRulesReview:
		rules, err := engines.Rules{Incomplete: true}, error(nil)
		if resolver, ok := r.snapshot.Authorizer.(engines.RuleResolver); ok {
			rules, err = resolver.RulesFor(ctx, r.User, o.Spec.Namespace)
		}
		o.Status, r.Status = sar.RulesStatus(rules, err), http.StatusOK
	case *authenticationv1.SelfSubjectReview:
		info := authenticationv1.UserInfo{Username: r.User.Name, UID: r.User.UID, Groups: r.User.Groups, Extra: map[string]authenticationv1.ExtraValue{}}
		for key, values := range r.User.Extra {
			info.Extra[key] = values
		}
		o.Status.UserInfo, r.Status = info, http.StatusOK
	}
}

func (r *Result) reviewAccess(ctx context.Context, spec *authorizationv1.SubjectAccessReviewSpec) authorizationv1.SubjectAccessReviewStatus {
	question, notes := sar.Attributes(spec)
	r.User, question.Review = question.User, true
	if r.authorize(ctx, []attributes.Attributes{question}, 1) {
		r.Status = http.StatusOK
	}
	if r.Err != nil {
		notes = append([]string{r.Err.Error()}, notes...)
	}
	return authorizationv1.SubjectAccessReviewStatus{
		Allowed:         r.Allowed(),
		Denied:          r.Decision.Verdict == engines.Deny,
		Reason:          r.Decision.Reason,
		EvaluationError: strings.Join(notes, "; "),
	}
}
