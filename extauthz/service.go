// Package extauthz decides requests inside a Go program: as Envoy's ext_authz service, over HTTP,
// as Kubernetes' review API, as middleware, or behind a front end of your own.
package extauthz

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/grpccheck"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/httpcheck"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/reviewapi"
)

// Service decides requests by the snapshot last published. Until there is one
// it answers 503. It is safe for concurrent use.
type Service struct {
	// Observe, if set before first use, is called once with every result,
	// before the answer is sent, and with the call's context. It must not block, and may keep the result.
	Observe func(context.Context, *Result)
	// MaxBytesInFlight, if set before first use, bounds the requests that each server from NewGRPCServer,
	// each HTTPCheckHandler and each ReviewHandler holds at once. Past it they answer 503. Large
	// requests may take only half of it, and a check can have 16 MiB. Zero is the server's 80 MiB.
	MaxBytesInFlight int64
	// DynamicMetadata, if set before first use, is returned to every gRPC check, and not only to one that asks.
	DynamicMetadata bool
	// Now, if set before first use, gives each result's Time in place of the clock. Grants and deny rules expire by it.
	Now func() time.Time

	current atomic.Pointer[decide.Decider]
}

// Publish makes a snapshot decide all requests from now on.
func (s *Service) Publish(snapshot Snapshot) error {
	decider, err := decide.New(snapshot)
	if err == nil {
		s.current.Store(decider)
	}
	return err
}

// Decide runs one request through the pipeline, for a front end of your own. If the result
// Passes, apply its BackendHeaders and forward the request. Otherwise answer with its Status
// and Refusal. Decide changes nothing in the request, and keeps only a copy.
func (s *Service) Decide(ctx context.Context, request attributes.Request) *Result {
	request.Headers = decide.InLowerCase(slices.Clone(request.Headers))
	request.Context, request.Metadata = maps.Clone(request.Context), slices.Clone(request.Metadata)
	q := &decide.Question{Request: request}
	return frontend.Ask(ctx, core{s}, q, func(decider *decide.Decider) *Result { return decider.Decide(ctx, q) })
}

// Check is Envoy's ext_authz call, for a gRPC server of your own. It answers
// every request, however malformed, and returns no error.
func (s *Service) Check(ctx context.Context, request *authv3.CheckRequest) (*authv3.CheckResponse, error) {
	return grpccheck.Checker{Core: core{s}, DynamicMetadata: s.DynamicMetadata}.Check(ctx, request)
}

// NewGRPCServer returns a gRPC server with the Check service on it. It is
// cheaper than registering Check yourself, as it decodes only what it needs,
// and safer: a message that protobuf would reject, such as one with invalid
// UTF-8, gets a denial and does not fail the call.
//
// A unary interceptor is given a *CheckRequest and gets back a *CheckResponse, as on any
// server. A check that cannot be read reaches it as an empty request, and is refused.
func (s *Service) NewGRPCServer(options ...grpc.ServerOption) *grpc.Server {
	return grpccheck.Checker{Core: core{s}, DynamicMetadata: s.DynamicMetadata}.NewServer(frontend.NewInFlight(s.MaxBytesInFlight), options...)
}

// HTTPCheckHandler answers a proxy's checks over HTTP. It must have its
// listener to itself: clients choose the path, and any 200 is an allow.
// pathPrefix is Envoy's path_prefix, if it has one.
func (s *Service) HTTPCheckHandler(mode HTTPMode, pathPrefix string) http.Handler {
	return httpcheck.Handler(core{s}, frontend.NewInFlight(s.MaxBytesInFlight), mode, pathPrefix)
}

// ReviewHandler serves Kubernetes' review API at its usual paths, with enough
// discovery for kubectl auth. Any caller may review itself. Asking about
// others takes a caller whom the policy lets create that kind of review.
func (s *Service) ReviewHandler() http.Handler {
	return reviewapi.Handler(core{s}, frontend.NewInFlight(s.MaxBytesInFlight))
}

// core is a Service as its front ends see it.
type core struct{ service *Service }

func (c core) Current() (*decide.Decider, time.Time) {
	if c.service.Now != nil {
		return c.service.current.Load(), c.service.Now()
	}
	return c.service.current.Load(), time.Now()
}

func (c core) Report(ctx context.Context, result *Result) {
	if c.service.Observe != nil {
		c.service.Observe(ctx, result)
	}
}
