package frontend

import (
	"net"
	"net/http"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/peer"
)

// DirectRequest describes a request that came to us and not through a proxy.
// The target is from the URL, which is what later handlers act on.
func DirectRequest(r *http.Request) attributes.Request {
	request := attributes.Request{Method: r.Method, Host: r.Host, Target: r.URL.RequestURI(), Headers: HeadersOf(r.Header)}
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

// HeadersOf puts the names in lower case.
func HeadersOf(header http.Header) attributes.Headers {
	headers := make(attributes.Headers, 0, len(header))
	for name, values := range header {
		name = strings.ToLower(name)
		for _, value := range values {
			headers = append(headers, attributes.Header{Name: name, Value: value})
		}
	}
	return headers
}

// WriteRefusal sends an answer that does not pass.
func WriteRefusal(w http.ResponseWriter, answer *decide.Answer, status int) {
	headers, body := answer.Refusal()
	for _, header := range headers {
		w.Header().Set(header.Name, header.Value)
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) //nolint:errcheck // A caller who has gone needs no answer.
}
