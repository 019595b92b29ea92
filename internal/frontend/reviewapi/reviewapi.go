// Package reviewapi serves Kubernetes' review API at its usual paths.
package reviewapi

import (
	"errors"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
)

// weight is how many bytes of memory one of a review can become, as it is decoded and sent back.
const weight = 8

// Handler answers reviews, and enough discovery for kubectl auth.
func Handler(core frontend.Core, inFlight *frontend.InFlight) http.Handler {
	codec := review.NewCodec()
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		held := frontend.Lease{From: inFlight}
		defer held.Release()
		var object runtime.Object
		var askedAs schema.GroupVersionKind
		var q decide.Question
		answer := frontend.Ask(request.Context(), core, &q, func(decider *decide.Decider) (answer *decide.Answer) {
			q.Request = frontend.DirectRequest(request)
			leased, err := held.TakeHTTP(request, weight)
			if err != nil {
				answer = frontend.Reject(decider, &q, err)
				answer.Review = decide.DiscoveryReview
				return answer
			}
			answer, object = decider.Review(request.Context(), &q, func(kind schema.GroupVersionKind, namespace string) (runtime.Object, int, error) {
				asked, status, err := codec.Read(leased, kind, namespace)
				if askedAs = kind; errors.Is(err, frontend.ErrOverloaded) {
					return nil, http.StatusServiceUnavailable, frontend.ErrOverloaded
				}
				return asked, status, err
			})
			return answer
		})
		if object == nil || answer.Cause == cause.Internal {
			frontend.WriteRefusal(w, answer, answer.Status)
			return
		}
		w.Header().Set(decide.IDHeader, answer.ID)
		if !askedAs.Empty() {
			object = codec.InVersion(object, askedAs)
		}
		codec.Write(w, request, object)
	})
}
