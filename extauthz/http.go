package extauthz

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/peer"
)

type attributesKey struct{}

// Middleware passes the requests that the service allows on to next, with the
// headers that a backend behind Envoy would get, and with their attributes in
// the context. A stream's context ends when the stream must. Other requests get
// a Kubernetes Status, as from kube-apiserver.
func (s *Service) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result := s.Decide(r.Context(), directRequest(r))
		if !result.Passes() {
			result.writeRefusal(w, result.Status)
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

// directRequest describes a request that came to us and not through a proxy.
// The target is from the URL, which is what later handlers act on.
func directRequest(r *http.Request) attributes.Request {
	request := attributes.Request{Method: r.Method, Host: r.Host, Target: r.URL.RequestURI(), Headers: headersOf(r.Header)}
	// net/http takes out Transfer-Encoding, and HTTP/2 has none, but a Router must learn that there is a body.
	if request.BodyKnown = r.ContentLength == 0; !request.BodyKnown && r.Header.Get("Content-Length") == "" {
		request.Headers = append(request.Headers, attributes.Header{Name: "transfer-encoding", Value: "chunked"})
	}
	if host, _, err := net.SplitHostPort(r.RemoteAddr); err == nil { // A Unix socket has no address.
		request.SourceAddress = host
	}
	request.Principal, request.Certificate = peer.Describe(r.TLS)
	return request
}

func headersOf(header http.Header) attributes.Headers {
	headers := make(attributes.Headers, 0, len(header))
	for name, values := range header {
		name = strings.ToLower(name)
		for _, value := range values {
			headers = append(headers, attributes.Header{Name: name, Value: value})
		}
	}
	return headers
}

func (r *Result) writeRefusal(w http.ResponseWriter, status int) {
	headers, body := r.Refusal()
	for _, header := range headers {
		w.Header().Set(header.Name, header.Value)
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) //nolint:errcheck // A caller who has gone needs no answer.
}
