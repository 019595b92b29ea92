// Package grpccheck is Envoy's ext_authz Check over gRPC. It reads a CheckRequest
// and writes a CheckResponse by field number.
package grpccheck

import (
	"context"
	"errors"
	"slices"
	"sync"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
)

var errMalformed = errors.New("the check is not a well-formed CheckRequest")

// Checker answers checks.
type Checker struct {
	Core frontend.Core
	// DynamicMetadata is for a proxy that cannot ask for it.
	DynamicMetadata bool
	// ReuseMemory is for a Core none of whose parts keeps an answer, a request or its list of headers past the check.
	ReuseMemory bool
}

// workspace is the memory that a check needs until it is answered.
type workspace struct {
	decide.Workspace
	question decide.Question
	// headers has room for those of a browser's request behind Envoy.
	headers [32]attributes.Header
}

// workspaces are still in the processor's cache when they are used again, which new memory is not.
var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// Check answers every request, however malformed, and returns no error.
func (c Checker) Check(ctx context.Context, request *authv3.CheckRequest) (*authv3.CheckResponse, error) {
	return c.checkMessage(ctx, request, nil)
}

// checkMessage goes through the wire form, which keeps one reading of a request, and one of a result.
func (c Checker) checkMessage(ctx context.Context, request *authv3.CheckRequest, unread error) (*authv3.CheckResponse, error) {
	encoded, err := proto.Marshal(request)
	if err != nil {
		unread = errMalformed
	}
	response := new(authv3.CheckResponse)
	return response, proto.Unmarshal(c.CheckEncoded(ctx, encoded, unread), response)
}

// CheckEncoded takes ownership of the encoded CheckRequest, and returns the encoded
// response. unread, if set, is why there is no request.
func (c Checker) CheckEncoded(ctx context.Context, encoded []byte, unread error) []byte {
	space := workspaces.Get().(*workspace) //nolint:errcheck // The pool holds nothing else.
	q := &space.question
	q.Workspace, q.Request.Headers = &space.Workspace, space.headers[:0]
	answer := frontend.Ask(ctx, c.Core, q, func(decider *decide.Decider) *decide.Answer {
		if unread == nil && Decode(encoded, &q.Request) != nil {
			unread = errMalformed
		}
		if unread != nil {
			return frontend.Reject(decider, q, unread)
		}
		q.Request.BodyKnown = frontend.HasWholeBody(&q.Request, decider != nil && decider.WholeBodies)
		return decider.Decide(ctx, q)
	})
	response := c.encode(ctx, answer)
	if c.ReuseMemory {
		*space = workspace{} // It would keep the check, and the caller's credentials.
		workspaces.Put(space)
	}
	return response
}

func (c Checker) encode(ctx context.Context, answer *decide.Answer) []byte {
	var response Response
	if answer.Passes() {
		response.Set, response.Remove = answer.BackendHeaders()
		response.Set = frontend.WithStreamDuration(response.Set, answer)
	} else {
		headers, body := answer.Refusal()
		response.Refusal = &Refusal{Status: decide.ClientStatus(answer), Headers: headers, Body: body}
	}
	if c.DynamicMetadata || wantsMetadata(ctx) {
		response.Metadata = frontend.MetadataOf(answer)
	}
	return response.Encode()
}

// MetadataOption is gRPC metadata by which a call asks for our dynamic metadata, with the value "true".
// That costs about 15% more CPU time.
const MetadataOption = "x-authz-metadata"

func wantsMetadata(ctx context.Context) bool {
	return slices.Contains(metadata.ValueFromIncomingContext(ctx, MetadataOption), "true")
}
