package module

import (
	"net/http"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/peer"
)

// Incoming is a request as Envoy shows it. Its text and its list are Envoy's memory, and last only for the call.
type Incoming struct {
	// Headers include the pseudo-headers.
	Headers attributes.Headers
	// Ended tells that nothing follows the headers.
	Ended bool
	// Peer is the address and port of the connection's other end. It is empty unless that can be the client.
	Peer string
	// Principal and CertificateDigest are from the TLS handshake. The digest is SHA-256, in hex.
	Principal, CertificateDigest string
	// Claims are those that jwt_authn has verified, in JSON.
	Claims string
	// Route may be nil.
	Route *RouteConfig
}

// copier puts all of a request's text in one allocation.
type copier struct{ text strings.Builder }

func (c *copier) copy(text string) string {
	start := c.text.Len()
	c.text.WriteString(text)
	return c.text.String()[start:]
}

// read fills a question with copies. Its Headers may be an empty list with room.
func (in *Incoming) read(q *decide.Question, claimsKey string) {
	// One more than the most is enough to refuse the request.
	headers := in.Headers[:min(len(in.Headers), decide.MaxHeaders+1)]
	size := len(in.Peer) + len(in.Principal)
	for _, header := range headers {
		size += len(header.Name) + len(header.Value)
	}
	var c copier
	c.text.Grow(size)

	r := &q.Request
	hasLength, upgrades := false, false
	for _, header := range headers {
		name, value := c.copy(header.Name), c.copy(header.Value)
		r.Headers = append(r.Headers, attributes.Header{Name: name, Value: value})
		switch name {
		case ":method":
			r.Method = value
		case ":path":
			r.Target = value
		case ":authority":
			r.Host = value
		case "content-length":
			hasLength = true
		case "upgrade":
			upgrades = true
		}
	}
	// What follows an upgrade is no body, and never ends.
	r.BodyKnown, q.BodyFollows = in.Ended, !in.Ended && !upgrades && r.Method != http.MethodConnect
	if q.BodyFollows && !hasLength {
		// Envoy takes this header out, and HTTP/2 has none, but a Router must learn that there is a body.
		r.Headers = append(r.Headers, attributes.Header{Name: "transfer-encoding", Value: "chunked"})
	}

	r.SourceAddress, r.Principal = c.copy(withoutPort(in.Peer)), c.copy(in.Principal)
	if in.CertificateDigest != "" {
		r.Certificate = peer.Forwarded(r.Headers, in.CertificateDigest)
		r.CertificateWithheld = r.Certificate == ""
	}
	if in.Claims != "" {
		r.Metadata = claimsAsMetadata(claimsKey, in.Claims)
	}
	if in.Route != nil {
		r.Context = in.Route.Context
	}
}

func withoutPort(address string) string {
	return strings.Trim(address[:max(strings.LastIndexByte(address, ':'), 0)], "[]")
}

// claimsAsMetadata returns what ext_authz would have sent. Text that is no JSON becomes a null, which is refused.
func claimsAsMetadata(key, claims string) []byte {
	payload := new(structpb.Value)
	if payload.UnmarshalJSON([]byte(claims)) != nil {
		payload = structpb.NewNullValue()
	}
	encoded, _ := proto.Marshal(&corev3.Metadata{ //nolint:errcheck // Without it, the request has no claims.
		FilterMetadata: map[string]*structpb.Struct{"envoy.filters.http.jwt_authn": {Fields: map[string]*structpb.Value{key: payload}}},
	})
	return encoded
}
