package extauthz

import (
	"context"
	"errors"
	"net/http"
	"slices"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/kube-extauthz/kube-extauthz/internal/format/check"
)

var errMalformed = errors.New("the check is not a well-formed CheckRequest")

// Check is Envoy's ext_authz call, for a gRPC server of your own. It answers
// every request, however malformed, and returns no error.
func (s *Service) Check(ctx context.Context, request *authv3.CheckRequest) (*authv3.CheckResponse, error) {
	return s.checkMessage(ctx, request, nil)
}

// checkMessage goes through the wire form, which keeps one reading of a request, and one of a result.
func (s *Service) checkMessage(ctx context.Context, request *authv3.CheckRequest, unread error) (*authv3.CheckResponse, error) {
	encoded, err := proto.Marshal(request)
	if err != nil {
		unread = errMalformed
	}
	response := new(authv3.CheckResponse)
	return response, proto.Unmarshal(s.checkEncoded(ctx, encoded, unread), response)
}

// checkEncoded takes ownership of the encoded CheckRequest, and returns the encoded
// response. unread, if set, is why there is no request.
func (s *Service) checkEncoded(ctx context.Context, encoded []byte, unread error) []byte {
	result := s.run(ctx, func(r *Result) {
		if unread == nil && check.Decode(encoded, &r.Request) != nil {
			unread = errMalformed
		}
		if unread != nil {
			r.refuseUnread(http.StatusBadRequest, unread)
			return
		}
		r.Request.BodyKnown = hasWholeBody(&r.Request, r.snapshot.WholeBodies)
		r.decide(ctx)
	})

	var response check.Response
	if result.Passes() {
		response.Set, response.Remove = result.BackendHeaders()
		response.Set = result.withStreamDuration(response.Set)
	} else {
		headers, body := result.Refusal()
		response.Refusal = &check.Refusal{Status: result.Status, Headers: headers, Body: body}
	}
	if wantsMetadata(ctx) {
		response.Metadata = &check.Metadata{
			ID: result.ID, Engine: result.Decision.Engine, Route: result.Plan.Route, User: &result.User, Attributes: echoed(result.Attributes),
		}
	}
	return response.Encode()
}

// metadataOption is gRPC metadata by which a proxy that does not read our dynamic metadata
// declines it, with the value "false". At saturation it is a tenth of the CPU time that a check adds.
const metadataOption = "x-authz-metadata"

func wantsMetadata(ctx context.Context) bool {
	return !slices.Contains(metadata.ValueFromIncomingContext(ctx, metadataOption), "false")
}
