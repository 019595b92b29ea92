package extauthz

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
)

type attributesKey struct{}

// Middleware passes the requests that the service allows on to next, with the
// headers that a backend behind Envoy would get, and with their attributes in
// the context. A stream's context ends when the stream must. Other requests get
// a Kubernetes Status, as from kube-apiserver.
func (s *Service) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result := s.Decide(r.Context(), frontend.DirectRequest(r))
		if !result.Passes() {
			frontend.WriteRefusal(w, result, result.Status)
			return
		}
		granted := attributes.Attributes{User: result.User}
		if result.Attributes != nil {
			granted = *result.Attributes
		}
		ctx := context.WithValue(r.Context(), attributesKey{}, granted)
		if !result.StreamEnds.IsZero() {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, result.StreamEnds.Sub(result.Time))
			defer cancel()
		}
		r = r.Clone(ctx)
		set, remove := result.BackendHeaders()
		for name := range r.Header {
			_, isRemoved := slices.BinarySearch(remove, strings.ToLower(name))
			if _, lines := set.Get(strings.ToLower(name)); isRemoved || lines > 0 {
				delete(r.Header, name)
			}
		}
		for _, header := range set {
			r.Header.Set(header.Name, header.Value)
		}
		next.ServeHTTP(w, r)
	})
}

// AttributesFrom returns the user and the attributes that Middleware allowed.
func AttributesFrom(ctx context.Context) (attributes.Attributes, bool) {
	a, ok := ctx.Value(attributesKey{}).(attributes.Attributes)
	return a, ok
}
