package grpccheck

import (
	"context"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
)

// NewServer returns a gRPC server with the Check service on it.
func (c Checker) NewServer(inFlight *frontend.InFlight, options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(grpcproto.Name)}),
	}, options...)...)
	description := authv3.Authorization_ServiceDesc
	description.Methods = []grpc.MethodDesc{{MethodName: "Check", Handler: (&checkHandler{c, inFlight}).handle}}
	server.RegisterService(&description, c)
	return server
}

// checkHandler answers the checks of one gRPC server.
type checkHandler struct {
	Checker
	inFlight *frontend.InFlight
}

func (h *checkHandler) handle(_ any, ctx context.Context, receive func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC's signature.
	growStack(0)
	held := frontend.Lease{From: h.inFlight}
	defer held.Release()
	request, unread, err := receiveWithin(ctx, &held, receive)
	if err != nil {
		return nil, err
	}
	if intercept == nil {
		return new(rawMessage(h.CheckEncoded(ctx, request, unread))), nil
	}
	message := new(authv3.CheckRequest)
	if proto.Unmarshal(request, message) != nil {
		message, unread = new(authv3.CheckRequest), errMalformed
	}
	info := &grpc.UnaryServerInfo{Server: h.Checker, FullMethod: authv3.Authorization_Check_FullMethodName}
	return intercept(ctx, message, info, func(ctx context.Context, passed any) (any, error) {
		message, _ := passed.(*authv3.CheckRequest) // Anything else holds no request, and is refused.
		return h.checkMessage(ctx, message, unread)
	})
}

// growStack gives a new goroutine a check's whole stack at once. Left to itself, the
// runtime would double it two or three times, and copy ever more frames as it does.
//
//go:noinline
func growStack(unused int) byte {
	if unused == 0 {
		return 0
	}
	var room [7 << 10]byte
	return room[unused]
}

// rawMessage is an encoded protobuf message.
type rawMessage []byte

// codec passes raw messages through, and leaves all others to the stock codec.
type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if message, ok := v.(*rawMessage); ok {
		return mem.BufferSlice{mem.SliceBuffer(*message)}, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if request, ok := v.(*rawMessage); ok {
		*request = owned(data)
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}
