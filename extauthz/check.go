package extauthz

import (
	"context"
	"errors"
	"net/http"
	"slices"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

var errMalformed = errors.New("the check is not a well-formed CheckRequest")

// Check is Envoy's ext_authz call, for a gRPC server of your own. It answers
// every request, however malformed, and returns no error.
func (s *Service) Check(ctx context.Context, request *authv3.CheckRequest) (*authv3.CheckResponse, error) {
	// Going through the wire form keeps one reading of a request, and one of a result.
	encoded, err := proto.Marshal(request)
	if err != nil {
		err = errMalformed
	}
	response := new(authv3.CheckResponse)
	return response, proto.Unmarshal(s.checkEncoded(ctx, encoded, err, nil), response)
}

// checkEncoded takes ownership of the encoded CheckRequest, and appends the response.
// unread, if set, is why there is no request.
func (s *Service) checkEncoded(ctx context.Context, encoded []byte, unread error, response []byte) []byte {
	space := s.takeWorkspace()
	defer s.releaseWorkspace(space)
	return s.run(ctx, &space.result, func(r *Result) {
		if unread == nil && decodeRequest(encoded, &r.Request, space.headers[:0]) != nil {
			unread = errMalformed
		}
		if unread != nil {
			r.refuseUnread(http.StatusBadRequest, unread)
			return
		}
		r.Request.BodyKnown = hasWholeBody(&r.Request, r.snapshot.WholeBodies)
		r.decide(ctx)
	}).appendResponse(response, wantsMetadata(ctx))
}

// metadataOption is gRPC metadata by which a proxy that does not read our dynamic metadata
// declines it, with the value "false". At saturation it is a tenth of the CPU time that a check adds.
const metadataOption = "x-authz-metadata"

func wantsMetadata(ctx context.Context) bool {
	return !slices.Contains(metadata.ValueFromIncomingContext(ctx, metadataOption), "false")
}

// NewGRPCServer returns a gRPC server with the Check service on it. It is
// cheaper than registering Check yourself, as it decodes only what it needs,
// and safer: a message that protobuf would reject, such as one with invalid
// UTF-8, gets a denial and does not fail the call.
func (s *Service) NewGRPCServer(options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(grpcproto.Name), &s.responses}),
	}, options...)...)
	description := authv3.Authorization_ServiceDesc
	description.Methods = []grpc.MethodDesc{{MethodName: "Check", Handler: (&checkHandler{s, inFlight{limit: s.MaxBytesInFlight}}).handle}}
	server.RegisterService(&description, s)
	return server
}

// checkHandler answers the checks of one gRPC server.
type checkHandler struct {
	*Service
	inFlight inFlight
}

func (h *checkHandler) handle(_ any, ctx context.Context, receive func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC's signature.
	held := lease{from: &h.inFlight}
	defer held.release()
	request, unread, err := held.receive(ctx, receive)
	if err != nil {
		return nil, err
	}
	if intercept == nil {
		response := h.responses.Get(0)
		*response = h.checkEncoded(ctx, request, unread, *response)
		return (*pooledMessage)(response), nil
	}
	// An interceptor may keep the response, so it gets no pooled one.
	answer := func(ctx context.Context, _ any) (any, error) {
		return new(rawMessage(h.checkEncoded(ctx, request, unread, nil))), nil
	}
	return intercept(ctx, new(request), &grpc.UnaryServerInfo{Server: h.Service, FullMethod: authv3.Authorization_Check_FullMethodName}, answer)
}

// rawMessage is an encoded protobuf message.
type rawMessage []byte

// pooledMessage is one that gRPC returns to the pool once it is sent.
type pooledMessage []byte

// codec passes raw messages through, and leaves other services' messages to the stock codec.
type codec struct {
	encoding.CodecV2
	responses *responsePool
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	switch message := v.(type) {
	case *pooledMessage:
		return mem.BufferSlice{mem.NewBuffer((*[]byte)(message), c.responses)}, nil
	case *rawMessage:
		return mem.BufferSlice{mem.SliceBuffer(*message)}, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if request, ok := v.(*rawMessage); ok {
		*request = data.Materialize() // A copy: data goes back to a pool, and caches keep strings of a request.
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}
